"""What is wrong with a config's anchors, found by trying one change at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..boxes.convert import wrap_angles
from ..config.schema import Config
from ..config.sections import AnchorSet
from ..diagnosis.finding import Finding
from .sizes import Sizes, kmeans
from .trial import Trial, has_volume, serving_sets, with_changes, with_sizes

FEW_LABELS = 10
_WORTH_SAYING = 0.1  # of a class's objects
_NO_GRID = 256  # cells this much finer are as good as none
_EDGE = math.radians(5)


def _size(size: Array) -> str:
    return " x ".join(f"{side:.3g}" for side in size)


def _rounded(sizes: Array) -> list[list[float]]:
    return [[float(f"{side:.3g}") for side in size] for size in sizes]


def range_findings(config: Config, boxes: Array) -> Iterator[Finding]:
    inside, spans, clauses = config.range.holds(boxes), {}, []
    for axis, (name, (low, high)) in enumerate(config.range):
        if (~inside[:, axis]).sum() > 0.01 * len(boxes):
            clauses.append(f"their {name} is outside {low:g} to {high:g} m")
            first, last = np.quantile(boxes[:, axis], [0.002, 0.998])
            spans[name] = _widened(config, axis, min(low, first), max(high, last))
    if not spans:
        return
    changes: dict[str, Any] = {"range": spans}
    if "z" in spans:  # as many layers as before
        layers = max(round(np.ptp(config.range.z) / config.voxel_size[2]), 1)
        changes["voxel_size"] = [
            *config.voxel_size[:2],
            round(np.ptp(spans["z"]).item() / layers, 9),
        ]
    changes |= {key: None for key in ("map_sizes", "anchor_range") if getattr(config, key)}
    dropped = int((~inside.all(axis=1)).sum())
    problem = f"The range drops {dropped / len(boxes):.1%} of the labels: {', or '.join(clauses)}."
    fix = "Widen it, unless those are meant to be left out."
    yield Finding("range", None, dropped, problem, fix, changes=changes)


def _widened(config: Config, axis: int, low: float, high: float) -> list[float]:
    """Return a span over `low` to `high` whose voxels a backbone can halve five times."""
    if axis == 2:
        return [math.floor(low), math.ceil(high)]
    step = config.voxel_size[axis] * math.lcm(32, *config.stride)
    start = (config.range.x, config.range.y)[axis][0]
    start -= math.ceil((start - low) / step - 1e-9) * step
    return [round(start, 9), round(start + math.ceil((high - start) / step - 1e-9) * step, 9)]


def class_findings(grid: AnchorGrid, class_index: int, boxes: Array) -> Iterator[Finding]:
    config, rng = grid.config, np.random.default_rng(0)
    name, boxes = config.class_names[class_index], boxes[has_volume(boxes)]
    if len(boxes) == 0 or not serving_sets(config, class_index):
        return
    trial = Trial(grid, serving_sets(config, class_index), boxes, rng)
    for kind, share, problem, fix, changes in (
        *_height(trial),
        *_footprint(config, trial, rng),
        *_direction(config, trial.boxes[:, 6]),
    ):
        if len(boxes) < FEW_LABELS and (share < 0.4 or kind in ("yaw", "size_groups")):
            continue  # so few labels show only what is far off
        if changes.keys() <= AnchorSet.model_fields.keys():
            is_own = bool(config.anchor_sets[class_index].sizes)
            changes = {"classes": {name: changes}} if is_own else {}
        objects = round(share * len(boxes))
        yield Finding(kind, name, objects, f"{name}: {problem}", fix, changes=changes or None)


# The kind, the share of the objects, the problem, the fix, and what it changes in the class's
# anchors or else in the config.
_Fault = tuple[str, float, str, str, dict[str, Any]]


def _height(trial: Trial) -> Iterator[_Fault]:
    ground = float(np.median(trial.boxes[:, 2] - trial.boxes[:, 5] / 2))
    height = float(np.median(trial.boxes[:, 5]))
    gap = min((z - ground for entry in trial.sets for z in entry.bottom_z or ()), key=abs)
    grounded = [with_changes(entry, bottom_z=(ground,)) for entry in trial.sets]
    if abs(gap) > 0.2 * height and trial.fitness(grounded) >= trial.fitness(trial.sets):
        yield (
            "height",
            min(abs(gap) / height, 1),
            f"the anchor is {abs(gap):.2f} m too {'high' if gap > 0 else 'low'}, for objects "
            f"{height:.2f} m tall.",
            f"Set bottom_z to {ground:.2f}.",
            {"bottom_z": round(ground, 2)},
        )


def _footprint(config: Config, trial: Trial, rng: np.random.Generator) -> Iterator[_Fault]:
    sizes, count = trial.boxes[:, 3:6], sum(len(entry.sizes) for entry in trial.sets)
    centres, own = kmeans(sizes, count, rng), trial.anchors(trial.sets)[0][:, 3:6]
    resized = with_sizes(trial.sets, centres, trial.boxes)
    as_given, ideal = trial.recall(trial.sets, _NO_GRID), trial.recall(resized, _NO_GRID)
    typical = np.median(sizes, axis=0)
    nearest = own[np.abs(np.log(own / typical)).max(axis=1).argmin()]
    overlap, could = (1 - Sizes(sizes).nearest(anchors)[1].mean() for anchors in (own, centres))
    loss = max(ideal - as_given, 1 - overlap / could - 0.15)
    # On a coarse grid or uneven ground, an anchor larger than its objects can be the better one.
    if loss > _WORTH_SAYING and trial.fitness(resized) > trial.fitness(trial.sets) - 0.002:
        yield (
            "size",
            loss,
            f"the anchor is the wrong size: {_size(nearest)} m, for objects of about "
            f"{_size(typical)} m.",
            f"Use {' and '.join(map(_size, centres))}.",
            {"sizes": _rounded(centres)},
        )

    best = resized if ideal > as_given else trial.sets
    ideal, on_grid = max(ideal, as_given), max(trial.recall(resized), trial.recall(trial.sets))
    if ideal - on_grid > _WORTH_SAYING:
        steps = (2, 4, 8, 16, 32, 64, 128, _NO_GRID)  # which keep the range a whole number of cells
        enough = ideal - _WORTH_SAYING / 2
        finer, gained = next(
            ((k, r) for k in steps if (r := trial.recall(best, k)) >= enough), (_NO_GRID, ideal)
        )
        yield (
            "cell",
            ideal - on_grid,
            f"the {trial.cell:.3g} m cell is too coarse for objects {typical[:2].min():.2g} m "
            f"wide. Even at their own size, anchors reach the threshold for only {on_grid:.0%}.",
            f"Cells of {trial.cell / finer:.2g} m would reach {gained:.0%}.",
            _finer_voxels(config, finer),
        )

    yaws = tuple(np.arange(8) * math.pi / 8)
    turned = [with_changes(entry, yaws_rad=yaws) for entry in best]
    any_yaw = trial.recall(turned, _NO_GRID)
    if any_yaw - ideal > _WORTH_SAYING:
        yield (
            "yaw",
            any_yaw - ideal,
            f"{any_yaw - ideal:.0%} of the objects are turned too far from every anchor.",
            "Add yaws.",
            {"yaws_deg": [0, 45, 90, 135]} | ({"yaws_rad": None} if trial.sets[0].yaws_rad else {}),
        )

    if count == 1 and len(sizes) >= 10:
        small, large = pair = kmeans(sizes, 2, rng)
        both = [with_changes(turned[0], sizes=tuple(map(tuple, pair)))]
        gain, share = trial.recall(both, _NO_GRID) - any_yaw, Sizes(sizes).nearest(pair)[0].mean()
        if gain > _WORTH_SAYING and np.prod(large[:2] / small[:2]) > 1.8:
            yield (
                "size_groups",
                gain,
                f"there are two size groups: {1 - share:.0%} near {_size(small)} m and {share:.0%} "
                f"near {_size(large)} m.",
                "Give the class both sizes.",
                {"sizes": _rounded(pair)},
            )


def _finer_voxels(config: Config, factor: float) -> dict[str, Any]:
    changes: dict[str, Any] = {"map_sizes": None} if config.map_sizes else {}
    x, y, z = config.voxel_size
    return {"voxel_size": [x / factor, y / factor, z]} | changes


def _direction(config: Config, yaws: Array) -> Iterator[_Fault]:
    bins, offset = config.coding.direction_bins, config.coding.direction_offset
    if bins < 2 or len(yaws) < 10:
        return

    def on_edge(edge: float) -> float:
        return float((np.abs(wrap_angles(yaws - edge, math.tau / bins)) < _EDGE).mean())

    better = min(math.pi / 4 + np.arange(24) * math.tau / bins / 24, key=on_edge)
    share, by_chance = on_edge(offset), 2 * _EDGE * bins / math.tau
    if share - by_chance > _WORTH_SAYING:
        yield (
            "direction_edge",
            (share - on_edge(better)) / 2,  # at worst, half of them fall on the wrong side
            f"{share:.0%} of the headings lie within 5 degrees of a direction bin's edge, where a "
            "small error turns a box round.",
            f"Set coding.direction_offset to {better:.4f}, to leave {on_edge(better):.0%} there.",
            {"coding": {"direction_offset": round(float(better), 4)}},
        )
