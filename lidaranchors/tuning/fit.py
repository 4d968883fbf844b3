"""Fits a config's anchors to a dataset."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..anchors.labels import in_range
from ..boxes.arrays import choose
from ..config.dump import plain_fields
from ..config.load import ConfigSource, load_config
from ..config.schema import Config
from ..config.sections import AnchorSet
from ..datasets.dataset import Dataset
from ..datasets.folders import with_progress
from ..datasets.uncalibrated import AnyFrames, as_dataset
from ..diagnosis.finding import Finding
from ..diagnosis.labels import check_labels
from .anchor_checks import FEW_LABELS
from .check import Check, all_findings, measure
from .draft import draft_config
from .search import Search
from .sizes import DISTANCES, sample
from .trial import SAMPLE, Trial, has_volume, with_sizes

SizeCount: TypeAlias = int | Literal["auto"] | None

_MOST_SIZES = 32
_BLOCKS, _ONE_IN = 25, 5  # neighbouring frames show the same objects, so hold out whole runs
_FEWEST_TO_FIT_ON = 10


@dataclass(frozen=True)
class Fit:
    """What `fit_anchors` gave.

    Attributes
    ----------
    config : Config
        The result.
    before, class_mean, after : Check
        On the held-out frames: the given config, or None; each class's mean size at its mean
        height; the result. Their findings come from all frames.
    is_held_out : bool
        False if there were too few frames to spare any.
    fitness : dict
        For each class, at the start and the end, on the frames fitted.
    curves : dict
        Fitness by number of sizes, where that was chosen.
    outside_config : dict of int
        How many labels bear each other name.
    notes : list of str
        Such as on classes with few labels.

    Examples
    --------
    >>> from lidaranchors import simulate_scene
    >>> start, end = fit_anchors(simulate_scene(0), "kitti").fitness["Car"]
    >>> end >= start
    True
    """

    config: Config
    before: Check | None
    class_mean: Check
    after: Check
    is_held_out: bool
    fitness: dict[str, tuple[float, float]]
    curves: dict[str, dict[int, float]]
    outside_config: dict[str, int]
    notes: list[str]

    @property
    def stages(self) -> dict[str, Check]:
        named = {"before": self.before, "class_mean": self.class_mean, "after": self.after}
        return {name: check for name, check in named.items() if check}

    def to_dict(self) -> dict[str, Any]:
        return {
            "config": plain_fields(self.config),
            **{name: check.to_dict() for name, check in self.stages.items()},
            **{
                key: getattr(self, key)
                for key in ("is_held_out", "fitness", "curves", "outside_config", "notes")
            },
        }


def fit_anchors(
    dataset: AnyFrames,
    config: ConfigSource | None = None,
    *,
    sizes: SizeCount | Mapping[str, SizeCount] = None,
    yaws: bool = False,
    cell: float | None = None,
    range: Sequence[float] | None = None,
    classes: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    fitness: str = "grid",
    distance: str = "iou",
    generations: int = 400,
    validation: AnyFrames | None = None,
    seed: int = 0,
) -> Fit:
    """Fit anchors to labels: k-means, then evolution. The result is never less fit than the start.

    A class with under ten labels gets their median or mean size.

    Parameters
    ----------
    dataset : Dataset or list of Frame
        The labels, with any sweeps.
    config : Config, preset name, path or mapping, optional
        Its grid, thresholds and anchor count stay. Without one, all is drawn from the labels.
    sizes : int, "auto", or a mapping of those by class
        How many each class gets; with no config, "auto".
    yaws : bool
        Fit them too.
    cell, range : float and six floats, optional
        With no config, in metres: a cell's side; x, y, z of the low corner and then of the high
        one.
    classes : list or mapping, optional
        With no config: the names to fit, or the labels to merge into each.
    fitness : str
        "grid" (recall at the threshold on the real grid, together with 3D IoU) or "ratio"
        (YOLOv5's).
    distance : str
        Of k-means: "iou" or "euclidean".
    generations : int
        Mutations to try for a class.
    validation : Dataset, optional
        Frames to measure on. By default a fifth is held out.
    seed : int
        The same one gives the same result.

    Returns
    -------
    Fit
        Whose `config` is the result.

    Examples
    --------
    >>> from lidaranchors import simulate_scene
    >>> fit_anchors(simulate_scene(0), classes=["Car"]).config.class_names
    ['Car']
    """
    dataset, rng = as_dataset(dataset), np.random.default_rng(seed)
    by_ratio = choose({"grid": False, "ratio": True}, fitness, "fitness")
    by_iou = choose(DISTANCES, distance, "distance")
    if cell is not None and (config is not None or not 0 < cell < math.inf):
        raise ValueError("cell must be above 0, and is only for a fit with no config")
    if config is not None and (range is not None or classes is not None):
        raise ValueError("range and classes are for a fit with no config, which has its own")
    start = (
        draft_config(dataset, cell, range, classes, rng) if config is None else load_config(config)
    )
    counts = _size_counts(start, sizes, "auto" if config is None else None)
    grid, indices = AnchorGrid(start), dataset.classes_in(start)
    if not (indices >= 0).any():
        names = ", ".join(dataset.counts()) or "none"
        raise ValueError(f"no label is of a class of the config; their names are: {names:.200}")

    held = np.zeros(len(dataset), bool) if validation else _frames_to_hold_out(dataset, indices)
    usable, is_held = has_volume(dataset.boxes), np.repeat(held, np.diff(dataset.starts))
    inside = in_range(start, dataset.boxes)
    fitted, means = start.anchor_sets, start.anchor_sets
    scores, curves, notes = {}, {}, []
    totals = np.bincount(indices[indices >= 0], minlength=len(start.classes))
    for name, set_indices, members in with_progress(list(_units(start)), "Fitting"):
        rows = usable & np.isin(indices, members)
        if not rows.any():
            notes.append(f"{name} has no labels, so its anchors stay as they were.")
            continue
        for narrower, caveat in ((inside, "outside the range"), (~is_held, "in held-out frames")):
            if (rows & narrower).sum() >= min(_FEWEST_TO_FIT_ON, rows.sum()):
                rows &= narrower
            elif rows.sum() >= FEW_LABELS:
                notes.append(f"{name} has so few labels that those {caveat} were used too.")
        boxes = dataset.boxes[_balanced(np.flatnonzero(rows), indices, rng)]
        search = Search(
            Trial(grid, set_indices, boxes, rng), by_ratio, by_iou, yaws, generations, rng
        )
        if len(boxes) < FEW_LABELS:
            sets, score, first = search.typical(counts.get(name))
        elif (count := counts.get(name)) == "auto":
            (sets, score, first), curves[name] = search.best_count(
                math.sqrt(totals[members].sum() / totals.max())
            )
        else:
            sets, score, first = search.best(count)
        scores[name] = first, score
        for set_index, entry in zip(set_indices, sets, strict=True):
            fitted[set_index] = entry
            mean_size = np.tile(
                dataset.boxes[rows, 3:6].mean(axis=0), (len(means[set_index].sizes), 1)
            )
            means[set_index] = with_sizes([means[set_index]], mean_size, boxes)[0]

    if validation:
        measured_on = as_dataset(validation)
    else:
        measured_on = dataset.select(held) if held.any() else dataset
    result = _with_sets(start, fitted)
    class_mean = measure(AnchorGrid(_with_sets(start, means)), measured_on)
    before, after = None, measure(AnchorGrid(result), measured_on)
    labels = check_labels(dataset, None if config is None else start)
    if config is not None:
        before = replace(measure(grid, measured_on), findings=all_findings(grid, None, labels))
    left = all_findings(after.grid, None, labels)
    after = replace(after, findings=[own for own in left if not _is_settled(own, totals, result)])
    if few := [
        f"{name} ({n})" for name, n in zip(start.classes, totals, strict=True) if 0 < n < FEW_LABELS
    ]:
        notes.append(f"Too few labels to fit more than a typical size: {', '.join(few)}.")
    is_held_out, outside = measured_on is not dataset, dataset.counts_outside(result)
    return Fit(result, before, class_mean, after, is_held_out, scores, curves, outside, notes)


def _is_settled(finding: Finding, totals: Array, config: Config) -> bool:
    """Tell whether a finding is about what the search has weighed, or rests on too few labels."""
    if finding.class_name is None or finding.kind in ("no_labels", "names", "few_labels"):
        return False
    labels = totals[config.class_names.index(finding.class_name)]
    return finding.kind in ("size", "height") or labels < 3 * FEW_LABELS


def _units(config: Config) -> Iterator[tuple[str, list[int], list[int]]]:
    """Yield what is fitted together: its name, its indices in `anchor_sets`, and its classes."""
    entries = list(config.classes.values())
    yield from ((name, [k], [k]) for k, name in enumerate(config.classes) if entries[k].sizes)
    if config.shared_anchors:
        bare = [k for k, entry in enumerate(entries) if not entry.sizes]
        set_indices = list(range(len(entries), len(config.anchor_sets)))
        yield "shared_anchors", set_indices, bare or list(range(len(entries)))


def _size_counts(config: Config, sizes: Any, default: SizeCount) -> dict[str, Any]:
    counts = {name: default for name, entry in config.classes.items() if entry.sizes}
    if not isinstance(sizes, Mapping):
        sizes = {} if sizes is None else dict.fromkeys(counts or config.classes, sizes)
    for (name, count), index in zip(sizes.items(), config.class_indices(sizes), strict=True):
        if index < 0 or config.class_names[index] not in counts:
            raise ValueError(f"sizes: {name!r} is not a class with anchors of its own")
        if count != "auto" and count not in range(1, _MOST_SIZES + 1):
            raise ValueError(f"sizes must be 'auto' or from 1 to {_MOST_SIZES}, not {count!r}")
        counts[config.class_names[index]] = count
    return counts


def _frames_to_hold_out(dataset: Dataset, classes: Array) -> Array:
    blocks = np.arange(len(dataset)) * min(_BLOCKS, len(dataset)) // len(dataset)
    held = blocks % _ONE_IN == _ONE_IN // 2
    spared = (classes >= 0) & np.repeat(held, np.diff(dataset.starts))
    return held & (spared.any() and (classes >= 0).sum() - spared.sum() >= _FEWEST_TO_FIT_ON)


def _balanced(rows: Array, classes: Array, rng: np.random.Generator) -> Array:
    """Sample rows so that no class drowns the others."""
    present = np.flatnonzero(np.bincount(classes[rows]))
    return np.concatenate(
        [sample(rows[classes[rows] == k], SAMPLE // len(present), rng) for k in present]
    )


def _with_sets(config: Config, sets: list[AnchorSet]) -> Config:
    plain = [dict(entry) for entry in sets]
    classes = dict(zip(config.classes, plain, strict=False))
    return config.replace(classes=classes, shared_anchors=plain[len(classes) :])
