"""One search for what the labels' numbers mean."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..config.schema import Config
from ..datasets.convention import METRES, Convention
from ..datasets.dataset import Dataset
from ..datasets.description import Declared
from ..datasets.readings import UNIT_NAMES, Stated, in_words, turned
from . import label_cues as cues
from .finding import Finding, to_declare
from .point_fit import GOOD_FIT, PointFit, clearly_better, is_beyond_chance
from .sample import Sample

_FARTHEST_RETURN = 1500.0  # metres
_MOST_LABELS = 20_000  # for what they show alone


class Verdict(NamedTuple):
    findings: list[Finding]
    mended: Dataset  # the labels as they were meant


def search_conventions(dataset: Dataset, sample: Sample, config: Config | None) -> Verdict:
    some = dataset[:: len(dataset.boxes) // _MOST_LABELS + 1]
    some = some.filter(some.boxes[:, 3:6].min(axis=1) > 0)
    if len(some.boxes) == 0:
        return Verdict([], dataset)
    stated = Stated.of(some)
    expected = cues.by_up_axis(stated, cues.by_scale(stated))
    expected = cues.by_yaw_range(stated, cues.by_proportions(stated, expected))
    if len(sample.labels.boxes) >= 3:
        meant, evidence, about_points = _by_points(stated, sample, expected)
    else:
        (meant, evidence), about_points = _by_labels(stated, expected, config), {}

    changes, findings = meant.changes_from(stated.declared), []
    mended = Stated.of(dataset).read_as(meant) if changes else dataset
    if changes or about_points:
        findings.append(_finding(dataset, changes, about_points, evidence))
    if "origin" not in changes and (far := _world_frame(mended, sample, config)):
        findings.insert(0, to_declare("world_frame", dataset, *far))
        if stated.is_in_camera:
            findings[0] = findings[0]._replace(fix="Correct the calibration.", declare=None)
    return Verdict(findings, mended)


def _by_labels(stated: Stated, meant: Convention, config: Config | None) -> tuple[Convention, str]:
    evidence = "This is judged by the labels alone; with sweeps, `check` can tell more."
    if by_yaw := cues.by_motion(stated, meant) or cues.by_collisions(stated, meant):
        is_sideways = (by_yaw.yaw_zero_deg - meant.yaw_zero_deg) % 180 == 90
        is_sideways &= meant.sizes == cues.swapped(stated.declared).sizes
        meant = by_yaw
    elif is_sideways := meant.sizes == cues.swapped(stated.declared).sizes:
        meant = turned(meant, 90)
        evidence += " If the boxes lie across their objects in `view`, leave yaw_zero_deg out."
    if is_sideways:
        evidence = f"Objects are wider than long: their headings are 90 degrees off. {evidence}"
    return cues.by_level_ground(stated, meant, _ground_of(stated.dataset, config)), evidence


def _ground_of(dataset: Dataset, config: Config | None) -> float | None:
    """Return where a config's anchors for the commonest class stand."""
    name = dataset.class_names[np.bincount(dataset.name_codes).argmax()]
    if config is None or (index := config.class_indices([name])[0]) < 0:
        return None
    bottoms = config.anchor_sets[index].bottom_z
    return bottoms[0] if bottoms else None


def _by_points(
    labels: Stated, sample: Sample, expected: Convention
) -> tuple[Convention, str, dict[str, Any]]:
    stated = Stated.of(sample.labels)
    fit, meant, about_points = _best_in_any_units(stated, sample.sweeps, expected)
    if not stated.is_in_camera and fit(meant).fits.mean() < 1.5 * GOOD_FIT:
        meant = _or_shifted(fit, meant, expected)
    if meant != expected and cues.by_proportions(labels, meant) == cues.swapped(meant):
        meant = turned(cues.swapped(meant), 90)  # the same boxes, but longer than wide

    is_turned = bool({"yaw_zero_deg", "yaw_clockwise", "axes"} & {*meant.changes_from(expected)})
    by_motion = cues.by_motion(labels, meant)
    if by_motion in (meant, turned(meant, 180)):
        meant = by_motion or meant
    else:
        meant = fit.facing_forward(meant, 0 if is_turned else 5)
    before, after = (fit(own).fits for own in (stated.declared, meant))
    tried = f"{len(after)} boxes tried"
    if clearly_better(after, before):
        evidence = f"Read so, the {tried} fit their points by {after.mean():.2f}, "
        return meant, f"{evidence}and not {before.mean():.2f}.", about_points
    if meant.sizes == cues.swapped(stated.declared).sizes:
        return (
            meant,
            "Objects are wider than long: their headings are 90 degrees off.",
            about_points,
        )
    is_backwards = meant == turned(stated.declared, 180)
    return meant, "As they are, the objects face backwards." * is_backwards, about_points


def _best_in_any_units(
    stated: Stated, sweeps: list[Array], expected: Convention
) -> tuple[PointFit, Convention, dict[str, Any]]:
    """Try the likeliest units of labels and sweeps first, and stop at a good fit."""
    tried = []
    for point_units, factor, start in _scales(stated, sweeps, expected):
        scale = cues.middle_side(stated.boxes(start))
        fit = PointFit(stated, [points[:, :3] * factor for points in sweeps], scale)
        meant = fit.best(start)
        about_points = {} if factor == 1 else {"point_units": point_units}
        tried.append((fit(meant).fits, (fit, meant, about_points)))
        if tried[-1][0].mean() > 1.5 * GOOD_FIT:
            break
    fits, best = max(tried, key=lambda own: own[0].mean())
    return best if is_beyond_chance(fits) else tried[0][1]


def _scales(
    stated: Stated, sweeps: list[Array], expected: Convention
) -> Iterator[tuple[str, float, Convention]]:
    """Yield the sweeps' unit, the factor that brings them to metres, and a reading to try."""
    description = stated.dataset.description
    declared = (description.declared if description else Declared()).point_units
    radius = float(np.median([_radius(points[:: len(points) // 2000 + 1]) for points in sweeps]))
    likeliest = [declared, expected.units, "mm", "cm"]
    factors = {units: METRES[units] / METRES[declared] for units in likeliest}
    choices = [units for units in factors if radius * factors[units] < _FARTHEST_RETURN]
    if declared in choices:
        choices = [units for units in choices if units in likeliest[:2]]
    starts = [expected.changed(units=units) for units in METRES if units != expected.units]
    starts += [own.changed(half_sizes=not own.half_sizes) for own in (expected, *starts)]
    for units in choices or [declared]:
        yield units, factors[units], expected
    for units, start in itertools.product(choices, starts):
        away = np.median(np.linalg.norm(stated.boxes(start)[:, :3], axis=1))
        if 0.1 < away / (radius * factors[units] + 1e-9) < 3:
            yield units, factors[units], start


def _or_shifted(fit: PointFit, meant: Convention, expected: Convention) -> Convention:
    """Labels in a vehicle's or a map's frame fit no convention well, until they are moved."""
    shifted = fit.shifted(expected)
    if fit(shifted).fits.mean() > GOOD_FIT / 3:
        shifted = fit.shifted(fit.best(shifted).changed(z=expected.z))
    fits, others = fit(shifted).fits, fit(meant).fits
    is_better = fits.mean() > 1.4 * others.mean() and clearly_better(fits, others)
    return shifted if is_better and is_beyond_chance(0.7 * fits) else meant


def _radius(rows: Array) -> float:
    offsets = rows[:, :3] - np.median(rows[:, :3], axis=0)
    return float(np.quantile(np.linalg.norm(offsets, axis=1), 0.95))


def _finding(
    dataset: Dataset, changes: dict[str, Any], about_points: dict[str, Any], evidence: str
) -> Finding:
    clauses = [f"In the labels, {in_words(changes)}."] if changes else []
    clauses += [f"The sweeps are in {UNIT_NAMES[units]}." for units in about_points.values()]
    kind = "units" if "units" in changes or about_points else "convention"
    if math.hypot(*changes.get("origin", ())) > 100:
        kind, clauses = "world_frame", ["The labels are in a world frame.", *clauses]
    return to_declare(kind, dataset, " ".join([*clauses, evidence]).strip(), changes | about_points)


def _world_frame(
    dataset: Dataset, sample: Sample, config: Config | None
) -> tuple[str, dict[str, Any]] | None:
    """Return the problem and its lines, if the labels lie further off than any sensor sees."""
    boxes = dataset.boxes[:: len(dataset.boxes) // _MOST_LABELS + 1]
    away, middle = np.median(np.hypot(*boxes[:, :2].T)), np.median(boxes[:, :3], axis=0)
    if away < max(300, 60 * cues.middle_side(boxes)):
        return None
    gaps = [np.linalg.norm(np.median(own[:, :2], axis=0) - middle[:2]) for own in sample.sweeps]
    sweeps_too = bool(gaps and np.median(gaps) < away / 2)
    is_covered = config is not None and config.range.holds(boxes)[:, :2].all(axis=1).mean() > 0.9
    if is_covered and (sweeps_too or not gaps):
        return None
    origin = [round(float(value)) for value in middle]
    problem = (
        f"The labels{' and the sweeps' * sweeps_too} are in a world frame: they lie about "
        f"{away:,.0f} m from the origin. If the sensor moves, bring each frame into the sensor's "
        "own frame with its pose. If it stands still, declare its position, for which the labels' "
        "middle stands in below."
    )
    declared = dataset.description.declared if dataset.description else Declared()
    keys = ["origin", "point_origin"][: 1 + sweeps_too]
    return problem, {key: np.add(getattr(declared, key), origin).tolist() for key in keys}
