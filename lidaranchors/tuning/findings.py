"""What is wrong with a config's anchors, found by trying one change at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..boxes.convert import wrap_angles
from ..config.schema import Config
from .sizes import Sizes, kmeans
from .trial import Trial, has_volume, serving_sets, with_changes, with_sizes

_WORTH_SAYING = 0.1  # of a class's objects
_NO_GRID = 256  # cells this much finer are as good as none
_EDGE = math.radians(5)


class Finding(NamedTuple):
    kind: str
    class_name: str | None
    objects: int  # roughly how many it costs; findings are ranked by this
    problem: str
    fix: str


def _size(size: Array) -> str:
    return " x ".join(f"{side:.3g}" for side in size)


def range_findings(config: Config, boxes: Array, known: Array) -> Iterator[Finding]:
    inside, total = config.range.holds(boxes), int(known.sum())
    for axis, (name, (low, high)) in enumerate(config.range):
        if (dropped := int((known & ~inside[:, axis]).sum())) > 0.01 * total:
            first, last = np.quantile(boxes[known, axis], [0.002, 0.998])
            yield Finding(
                "range",
                None,
                dropped,
                f"The range drops {dropped / total:.1%} of the labels: their {name} is outside "
                f"{low:g} to {high:g} m.",
                f"Widen range.{name} to about [{min(low, math.floor(first)):g}, "
                f"{max(high, math.ceil(last)):g}], unless those are meant to be left out.",
            )


def class_findings(grid: AnchorGrid, class_index: int, boxes: Array) -> Iterator[Finding]:
    name, rng = grid.config.class_names[class_index], np.random.default_rng(0)
    boxes = boxes[has_volume(boxes)]
    if len(boxes) == 0:
        fix = "Check its name against the labels', list theirs under `labels`, or remove it."
        yield Finding("no_labels", name, 0, f"{name} has no labels.", fix)
        return
    trial = Trial(grid, serving_sets(grid.config, class_index), boxes, rng)
    for kind, share, problem, fix in (
        *_height(trial),
        *_footprint(trial, rng),
        *_direction(grid.config, trial.boxes[:, 6]),
    ):
        yield Finding(kind, name, round(share * len(boxes)), f"{name}: {problem}", fix)


_Fault = tuple[str, float, str, str]  # kind, share of the objects, problem, fix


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
        )


def _footprint(trial: Trial, rng: np.random.Generator) -> Iterator[_Fault]:
    sizes, count = trial.boxes[:, 3:6], sum(len(entry.sizes) for entry in trial.sets)
    centres, own = kmeans(sizes, count, rng), trial.anchors(trial.sets)[0][:, 3:6]
    resized = with_sizes(trial.sets, centres, trial.boxes)
    as_given, ideal = trial.reach(trial.sets, _NO_GRID), trial.reach(resized, _NO_GRID)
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
            f"Use {' and '.join(map(_size, centres))}, or run `lidaranchors fit`.",
        )

    best = resized if ideal > as_given else trial.sets
    ideal, on_grid = max(ideal, as_given), max(trial.reach(resized), trial.reach(trial.sets))
    if ideal - on_grid > _WORTH_SAYING:
        steps = (1.25, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, _NO_GRID)
        enough = ideal - _WORTH_SAYING / 2
        finer, gained = next(
            ((k, r) for k in steps if (r := trial.reach(best, k)) >= enough), (_NO_GRID, ideal)
        )
        yield (
            "cell",
            ideal - on_grid,
            f"the {trial.cell:.3g} m cell is too coarse for objects {typical[:2].min():.2g} m "
            f"wide. Even at their own size, anchors reach the threshold for only {on_grid:.0%}.",
            f"Cells of {trial.cell / finer:.2g} m would reach {gained:.0%}: lower the stride or "
            "the voxel size.",
        )

    yaws = tuple(np.arange(8) * math.pi / 8)
    turned = [with_changes(entry, yaws_rad=yaws) for entry in best]
    any_yaw = trial.reach(turned, _NO_GRID)
    if any_yaw - ideal > _WORTH_SAYING:
        yield (
            "yaw",
            any_yaw - ideal,
            f"{any_yaw - ideal:.0%} of the objects are turned too far from every anchor.",
            "Add yaws, such as yaws_deg: [0, 45, 90, 135], or run `lidaranchors fit --yaws`.",
        )

    if count == 1 and len(sizes) >= 10:
        small, large = pair = kmeans(sizes, 2, rng)
        both = [with_changes(turned[0], sizes=tuple(map(tuple, pair)))]
        gain, share = trial.reach(both, _NO_GRID) - any_yaw, Sizes(sizes).nearest(pair)[0].mean()
        if gain > _WORTH_SAYING and np.prod(large[:2] / small[:2]) > 1.8:
            yield (
                "size_groups",
                gain,
                f"there are two size groups: {1 - share:.0%} near {_size(small)} m and {share:.0%} "
                f"near {_size(large)} m.",
                "Give the class both sizes, or run `lidaranchors fit --sizes auto`.",
            )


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
        )
