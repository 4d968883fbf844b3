"""What labels alone show of their convention: proportions, a level ground, and no collisions."""

import itertools
import math

import numpy as np

from ..aliases import Array
from ..datasets.convention import METRES, SIDES, Convention
from ..datasets.dataset import Dataset
from ..datasets.readings import Stated, turned
from ..kernels.iou import pairs_by_frame
from ..kernels.shapes import BEV, to_shapes
from .objects import category_of, may_be_wide

_LARGEST_WIDTH = 60.0  # metres; no usual object's middle side is longer
_SURE = 4.0  # standard errors


def standard_errors(gains: Array) -> float:
    """Return how far the mean of `gains` lies above 0."""
    if len(gains) < 3 or not gains.any():
        return 0.0
    return float(gains.mean() / (gains.std(ddof=1) + 1e-9) * math.sqrt(len(gains)))


def middle_side(boxes: Array) -> float:
    """Return a usual size of the objects that does not depend on the order of their sides."""
    a, b, c = boxes[:, 3:6].T
    return float(np.median(c.clip(np.minimum(a, b), np.maximum(a, b))))


def usual_sizes(dataset: Dataset) -> Array:
    """Return (N, 3): the usual size of what each box is named, or NaN."""
    categories = map(category_of, dataset.class_names)
    sizes = [(category and category.size) or (np.nan,) * 3 for category in categories]
    return np.array(sizes).reshape(-1, 3)[dataset.name_codes]


def by_scale(stated: Stated) -> Convention:
    """Return the units, and whole or half sizes, that make the objects as large as they are."""
    declared, boxes, usual = stated.declared, stated.dataset.boxes, usual_sizes(stated.dataset)
    if (is_known := ~np.isnan(usual[:, 0])).mean() > 0.3:
        excess = float(np.median(np.log(boxes[is_known, 3:6] / usual[is_known]).mean(axis=1)))
        halves, tolerance = [declared.half_sizes, not declared.half_sizes], 0.2
    elif middle_side(boxes) > _LARGEST_WIDTH:
        excess, halves, tolerance = math.log(middle_side(boxes) / 1.2), [declared.half_sizes], 9
    else:
        return declared

    def misfit(own: Convention) -> float:
        factor = METRES[own.units] / METRES[declared.units]
        return abs(excess + math.log(factor * 2 ** (own.half_sizes - declared.half_sizes)))

    choices = [declared.changed(units=u, half_sizes=h) for u in METRES for h in halves]
    if tolerance > 1:  # with nothing to compare with, feet and inches would be guesses
        choices = [own for own in choices if own.units in ("m", "cm", "mm")]
    best = min(choices, key=lambda own: misfit(own) + 0.05 * len(own.changes_from(declared)))
    return best if misfit(best) < tolerance and misfit(declared) > 0.45 else declared


def by_up_axis(stated: Stated, start: Convention) -> Convention:
    """Objects spread along the ground, so the axis along which they do not is the vertical."""
    boxes = stated.boxes(start)
    spreads = np.ptp(np.quantile(boxes[:, :3], [0.1, 0.9], axis=0), axis=0)
    flat = int(spreads.argmin())
    is_clear = np.delete(spreads, flat).min() > max(4 * spreads[flat], 2 * middle_side(boxes))
    if flat == 2 or not is_clear or len(boxes) < 10 or stated.is_in_camera:
        return start
    if start.axes != ("x", "y", "z"):
        return start.changed(axes=("x", "y", "z"))
    points_down = np.median(boxes[:, flat]) > 0  # as objects stand below the sensor
    if flat == 1:
        return start.changed(axes=("z", "-x", "-y") if points_down else ("-z", "-x", "y"))
    return start.changed(axes=("z", "y", "-x") if points_down else ("z", "-y", "x"))


def by_proportions(stated: Stated, start: Convention) -> Convention:
    """Return the order of the sizes that gives the objects their usual shape."""
    dataset, usual = stated.dataset, usual_sizes(stated.dataset)
    if (is_known := ~np.isnan(usual[:, 0])).mean() > 0.3:
        numbers, expected = stated.numbers[is_known], usual[is_known].T.copy()

        def misfit(own: Convention) -> float:
            ratios = np.log(own.to_ours(numbers)[:, 3:6].T.copy() / expected)
            return float(np.abs(ratios - ratios.mean(axis=0)).sum(axis=0).mean())

        orders = [start.changed(sizes=order) for order in itertools.permutations(SIDES)]
        best = min(orders, key=misfit)
        is_clear = misfit(best) < 0.7 * misfit(start) - 0.08
        only_people = (usual[is_known, 0] < 1).all() and best == swapped(start)
        return best if is_clear and not only_people else start
    boxes = stated.boxes(start)
    is_long = ~np.array([may_be_wide(name) for name in dataset.class_names])[dataset.name_codes]
    aspects = boxes[is_long, 3] / boxes[is_long, 4]
    wide, long = (aspects < 1 / 1.4).sum(), (aspects > 1.4).sum()
    return swapped(start) if wide >= 4 * long + 5 else start


def swapped(convention: Convention) -> Convention:
    other = {"length": "width", "width": "length", "height": "height"}
    return convention.changed(sizes=tuple(other[side] for side in convention.sizes))


def by_yaw_range(stated: Stated, start: Convention) -> Convention:
    yaws = np.abs(stated.numbers[:, 6])
    if (yaws > 2 * math.tau).mean() > 0.05:
        return start.changed(yaw_units="degrees")
    is_one_turn = len(yaws) >= 20 and 3 < yaws.max() <= math.tau
    return start.changed(yaw_units="radians") if is_one_turn else start


def by_level_ground(stated: Stated, start: Convention, ground: float | None) -> Convention:
    """Neighbours of unlike height stand on one ground only if z is read rightly.

    `ground` is where a config expects the commonest class to stand. It counts as a witness.
    """
    dataset, choices = stated.dataset, [start.changed(z=z) for z in ("centre", "bottom", "top")]
    boxes = stated.boxes(start)
    order = np.lexsort((boxes[:, 0], dataset.frame_codes))
    is_pair = np.diff(dataset.frame_codes[order]) == 0
    is_pair |= is_pair.sum() < 10
    gaps = np.hypot(*np.diff(boxes[order, :2], axis=0).T)
    weights = 1 / (1 + gaps / (4 * middle_side(boxes)))  # the ground is level only nearby

    def steps(own: Convention) -> Array:
        read = stated.boxes(own)[order]
        return (np.abs(np.diff(read[:, 2] - read[:, 5] / 2)) * weights)[is_pair]

    def meets_ground(own: Convention) -> bool:
        read = stated.boxes(own)[dataset.name_codes == np.bincount(dataset.name_codes).argmax()]
        bottom, height = np.median(read[:, 2] - read[:, 5] / 2), np.median(read[:, 5])
        return ground is not None and bool(abs(bottom - ground) < 0.2 * height)

    best = min(choices, key=lambda own: steps(own).sum())
    needed = _SURE / 2 if meets_ground(best) else _SURE
    is_clear = standard_errors(steps(start) - steps(best)) > needed
    return best if is_clear and not meets_ground(start) else start


def by_motion(stated: Stated, start: Convention) -> Convention | None:
    """Return the yaw by which moving objects face the way they go; None if few move."""
    boxes = stated.boxes(start)
    is_moving = np.hypot(*boxes[:, 7:9].T) > 2 if boxes.shape[1] >= 9 else np.zeros(0, bool)
    if is_moving.sum() < 8:
        return None

    def agreement(own: Convention) -> Array:
        read = stated.boxes(own)[is_moving]
        return np.cos(read[:, 6] - np.arctan2(read[:, 8], read[:, 7]))

    best = max(_yaw_readings(start, (0, 90, 180, -90)), key=lambda own: agreement(own).sum())
    if agreement(best).mean() < 0.9:
        return None
    is_clear = agreement(start).mean() < agreement(best).mean() - 0.1
    return best if is_clear else start


def by_collisions(stated: Stated, start: Convention) -> Convention | None:
    """Return the yaw by which boxes clearly run into each other least; None if none does."""
    starts = stated.dataset.starts

    def collisions(own: Convention) -> int:
        shapes = to_shapes(np.ascontiguousarray(stated.boxes(own)[:, :7]), BEV)
        first, second, ious = pairs_by_frame(shapes, starts.copy(), shapes, starts.copy())
        return int(((first < second) & (ious > 0.03)).sum())

    counted = [(collisions(own), own) for own in _yaw_readings(start, (0, 90))]
    fewest, best = min(counted, key=lambda pair: pair[0])
    if counted[0][0] >= 4 * fewest + 12:
        return best
    return start if counted[1][0] >= 2 * counted[0][0] + 4 else None


def _yaw_readings(start: Convention, turns: tuple[int, ...]) -> list[Convention]:
    senses = start, start.changed(yaw_clockwise=not start.yaw_clockwise)
    return [turned(sense, degrees) for sense in senses for degrees in turns]
