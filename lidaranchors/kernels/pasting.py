"""Finds places for objects from other frames, and lays their points there."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from .chance import below, between, uniform
from .ground import Relief, ground_under, is_blocked
from .jit import helper, kernel
from .moving import INSIDE, AreaMap, area_at, collides, shape_of, turn_box
from .overlap import COS, SIN, corner

_TRIES = 16  # for each object that is wanted
_GAP = 0.05  # metres between a pasted box and any other
_WITHIN = 0.4999  # of a side, so that rounding leaves a point in its box


class Objects(NamedTuple):
    """Cut objects, class by class."""

    boxes: Array
    class_starts: Array
    first_points: Array
    point_counts: Array
    points: Array  # float32; x, y and z are shares of the box's sides, from its centre
    clearances: Array  # by class: of its undersides above the ground; NaN to keep their z
    least_points: Array  # by class


# Places in an array of settings. A span takes two.
AROUND, DISTANCE, RESIZE, TURN, MIRROR, THIN, HIDE = 0, 1, 3, 4, 5, 6, 7


@helper
def _propose(box: Array, relief: Relief, rules: Array, state: Array) -> tuple[float, float]:
    """Move a box about the sensor, which then sees the same side of it.

    Return how many times as far it is, and -1 if it is mirrored in the line of sight, or else 1.
    """
    east, north = box[0] - relief.sensor_x, box[1] - relief.sensor_y
    bearing, side = math.atan2(north, east), -1.0 if uniform(state) < rules[MIRROR] else 1.0
    if side < 0:
        box[6] = -box[6]
        if len(box) >= 9:
            box[8] = -box[8]
    around = between(state, -rules[AROUND], rules[AROUND])
    farther = between(state, rules[DISTANCE], rules[DISTANCE + 1])
    c, s = farther * math.cos(around), farther * math.sin(around)
    box[0], box[1] = relief.sensor_x + c * east - s * north, relief.sensor_y + s * east + c * north
    turn_box(box, (1 - side) * bearing + around + between(state, -rules[TURN], rules[TURN]))
    box[2] -= box[5] / 2
    for column in range(3, 6):
        box[column] *= between(state, 1 - rules[RESIZE], 1 + rules[RESIZE])
    box[2] += box[5] / 2
    return farther, side


@helper
def _is_within(box: Array, limits: Array, area: AreaMap) -> bool:
    if not (limits[0, 0] <= box[0] < limits[1, 0] and limits[0, 1] <= box[1] < limits[1, 1]):
        return False
    if area_at(area, box[0], box[1]) != INSIDE:
        return False
    shape = shape_of(box)
    for index in range(4):
        x, y, _ = corner(shape, index)
        if area_at(area, x, y) != INSIDE:
            return False
    return True


@kernel
def place_objects(
    objects: Objects,
    labels: Array,
    wanted: Array,
    relief: Relief,
    limits: Array,
    area: AreaMap,
    rules: Array,
    state: Array,
) -> tuple[Array, Array, Array]:
    """Return the labels followed by the new boxes; and for each of those its class and a plan.

    A plan has the object, the share of its points to keep, and -1 to mirror them or else 1.
    """
    width, total = labels.shape[1], wanted.sum()
    boxes, count = np.zeros((len(labels) + total + 1, width)), 0
    boxes.ravel()[: labels.size] = labels.ravel()
    classes, plans, levels = np.empty(total, np.int64), np.empty((total, 3)), np.empty((2, 64))
    has_ground, left = not math.isnan(relief.plane[0]), wanted.copy()
    for attempt in range(_TRIES * wanted.max()):  # classes take turns, so none takes all the room
        for own in range(len(wanted)):
            first, stop = objects.class_starts[own], objects.class_starts[own + 1]
            if left[own] == 0 or first == stop or attempt >= _TRIES * wanted[own]:
                continue
            chosen, box = first + below(state, stop - first), boxes[len(labels) + count]
            for column in range(width):
                box[column] = (
                    objects.boxes[chosen, column] if column < objects.boxes.shape[1] else 0
                )
            farther, side = _propose(box, relief, rules, state)
            if not _is_within(box, limits, area):
                continue
            if collides(box, boxes[: len(labels) + count], -1, _GAP):
                continue
            if has_ground and not math.isnan(objects.clearances[own]):
                box[2] = ground_under(relief, box, levels) + objects.clearances[own] + box[5] / 2
                if not limits[0, 2] <= box[2] < limits[1, 2] or is_blocked(relief, box):
                    continue
            share = min(1 / farther**2, 1.0)
            if uniform(state) < rules[THIN]:
                share *= between(state, 0.3, 1.0)
            classes[count], plans[count, 0], plans[count, 1] = own, chosen, share
            plans[count, 2], left[own], count = side, left[own] - 1, count + 1
    return boxes[: len(labels) + count], classes[:count], plans[:count]


@helper
def _hidden_side(shape: Any, relief: Relief, state: Array) -> tuple[float, float, float]:
    """Return a line along the view through a box: (a, b, c) hides where a·along + b·across > c."""
    east, north = shape[0] - relief.sensor_x, shape[1] - relief.sensor_y
    sign = 1.0 if uniform(state) < 0.5 else -1.0
    a = sign * (east * shape[SIN] - north * shape[COS]) * shape[2]
    b = sign * (east * shape[COS] + north * shape[SIN]) * shape[3]
    return a, b, (abs(a) + abs(b)) * between(state, -0.1, 0.35)


@kernel
def lay_points(
    objects: Objects,
    boxes: Array,
    classes: Array,
    plans: Array,
    relief: Relief,
    rules: Array,
    state: Array,
    out: Array,
) -> int:
    """Write the points of placed objects to `out`; return their count.

    An object's points are stored in random order, so a run of them is a fair sample.
    """
    count = 0
    for k in range(len(boxes)):
        chosen, side, shape = int(plans[k, 0]), plans[k, 2], shape_of(boxes[k])
        first, size = objects.first_points[chosen], objects.point_counts[chosen]
        least, own = objects.least_points[classes[k]], objects.points[first : first + size]
        kept = min(max(int(plans[k, 1] * size + 0.5), least), size)
        own = own[below(state, size - kept + 1) :][:kept]
        a, b, edge = _hidden_side(shape, relief, state)
        spare = (kept - least) * (uniform(state) < rules[HIDE])
        (x, y, z, length, width, height), c, s = boxes[k, :6], shape[COS], shape[SIN]
        for row in range(kept):
            along, across = _inside(own[row, 0]), side * _inside(own[row, 1])
            if spare > 0 and a * along + b * across > edge:
                spare -= 1
                continue
            along, across = along * length, across * width
            out[count, 0], out[count, 1] = x + along * c - across * s, y + along * s + across * c
            out[count, 2] = z + _inside(own[row, 2]) * height
            for column in range(3, out.shape[1]):
                out[count, column] = own[row, column]
            count += 1
    return count


@helper
def _inside(share: float) -> float:
    return min(max(share, -_WITHIN), _WITHIN)
