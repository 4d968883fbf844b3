"""Moves, chooses and reorders a sweep's points."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from .chance import below, between, normal, uniform
from .jit import formula, helper, kernel, unsigned
from .overlap import COS, HALF_LENGTH, SIN, TILT, X, Y, Z, holds, overlap_area
from .points import Raster, draw_boxes, first_holder
from .shapes import shape_at
from .voxels import copy_row

OUTSIDE, ON_BORDER, INSIDE = range(3)
_BLOCK = 512  # points


class AreaMap(NamedTuple):
    """An area as square cells, each `OUTSIDE`, `ON_BORDER` or `INSIDE`. With none, all is in."""

    cells: Array
    x0: float
    y0: float
    per_metre: float


@helper
def area_at(area: AreaMap, x: float, y: float) -> int:
    side = len(area.cells)
    column, row = (x - area.x0) * area.per_metre, (y - area.y0) * area.per_metre
    if (column >= 0) & (column < side) & (row >= 0) & (row < side):
        return area.cells[unsigned(int(row)), unsigned(int(column))]
    return OUTSIDE if side else INSIDE


@kernel
def move_points(
    points: Array, owners: Array, area: AreaMap, motion: Array, limits: Array, out: Array
) -> int:
    """Write the points that stay to `out`, moved; return their count.

    `motion` is a (3, 4) matrix that keeps z apart. A point goes if it has an owner (unless `owners`
    is empty), lies outside `area`, or lands outside the (2, 3) `limits`.
    """
    count, width, block = 0, points.shape[1], np.empty((_BLOCK, points.shape[1]), points.dtype)
    stays, moved, target = np.empty(_BLOCK, np.bool_), block.ravel(), out.ravel()
    for first in range(0, len(points), _BLOCK):
        part = points[first : first + _BLOCK]
        flags = stays[: len(part)]
        if width == 4:  # the loop vectorises where its width is a constant, as a tuple's length is
            _move(part.ravel(), (0, 1, 2, 3), motion, limits, moved, flags)
        else:
            _move(part.ravel(), range(width), motion, limits, moved, flags)
        own = owners[first : first + _BLOCK]
        for k in range(len(own)):
            flags[k] &= own[k] < 0
        for k in range(len(part) if len(area.cells) else 0):
            flags[k] &= area_at(area, part[k, 0], part[k, 1]) != OUTSIDE
        for k in range(len(part)):
            copy_row(moved, k * width, target, count * width, width)
            count += flags[k]
    return count


@helper
def _move(
    flat: Array, columns: Any, motion: Array, limits: Array, out: Array, flags: Array
) -> None:
    a, b, east, c, d = motion[0, 0], motion[0, 1], motion[0, 3], motion[1, 0], motion[1, 1]
    north, stretch, up = motion[1, 3], motion[2, 2], motion[2, 3]
    left, near, bottom = limits[0, 0], limits[0, 1], limits[0, 2]
    right, far, top = limits[1, 0], limits[1, 1], limits[1, 2]
    width, rounded = len(columns), flat.dtype.type
    for k in range(len(flags)):
        x, y, z = flat[k * width], flat[k * width + 1], flat[k * width + 2]
        x, y = rounded(a * x + b * y + east), rounded(c * x + d * y + north)
        z = rounded(stretch * z + up)
        for column in range(3, width):
            out[k * width + column] = flat[k * width + column]
        out[k * width], out[k * width + 1], out[k * width + 2] = x, y, z
        flags[k] = (x >= left) & (x < right) & (y >= near) & (y < far) & (z >= bottom) & (z < top)


@kernel
def move_boxes(boxes: Array, motion: Array) -> Array:
    """Columns 7 and 8 are velocity."""
    (a, b, _, east), (c, d, _, north), (_, _, stretch, up) = motion[0], motion[1], motion[2]
    out = boxes.copy()
    for k in range(len(boxes)):
        box, x, y = out[k], boxes[k, 0], boxes[k, 1]
        box[0], box[1], box[2] = a * x + b * y + east, c * x + d * y + north, stretch * box[2] + up
        box[3], box[4], box[5] = stretch * box[3], stretch * box[4], stretch * box[5]
        x, y = math.cos(box[6]), math.sin(box[6])
        box[6] = math.atan2(c * x + d * y, a * x + b * y)
        if len(box) >= 9:
            box[7], box[8] = a * box[7] + b * box[8], c * box[7] + d * box[8]
    return out


@kernel
def pick_points(points: Array, count: int, shuffles: bool, state: Array) -> Array:
    """Return `count` random points, in random order or in their own."""
    total, width = points.shape
    order = np.arange(total).astype(np.int32)
    if shuffles:
        for k in range(count):
            other = unsigned(k + below(state, total - k))
            order[k], order[other] = order[other], order[k]
    else:
        taken = 0
        for k in range(total):
            order[taken] = k
            taken += uniform(state) * (total - k) < count - taken
    out = np.empty((count, width), points.dtype)
    source, target = points.ravel(), out.ravel()
    for k in range(count):
        copy_row(source, order[k] * width, target, k * width, width)
    return out


@formula
def shape_of(box: Array) -> Any:
    c, s = math.cos(box[6]), math.sin(box[6])
    return box[0], box[1], box[3] / 2, box[4] / 2, c, s, box[2], box[5] / 2


@helper
def collides(box: Array, others: Array, spared: int, gap: float) -> bool:
    """Tell whether a footprint, widened by `gap`, meets that of any row but `spared`."""
    radius = (box[3] + box[4]) / 2 + 2 * gap
    for k in range(len(others)):
        other = others[k]
        apart = radius + (other[3] + other[4]) / 2
        if k != spared and abs(other[0] - box[0]) < apart and abs(other[1] - box[1]) < apart:
            x, y, p, q, c, s, z, half = shape_of(box)
            if overlap_area((x, y, p + gap, q + gap, c, s, z, half), shape_of(other), TILT) > 0:
                return True
    return False


@helper
def turn_box(box: Array, angle: float) -> None:
    """Turn a box about its centre, and its velocity with it."""
    box[6] = (box[6] + angle + math.pi) % (2 * math.pi) - math.pi
    if len(box) >= 9:
        c, s = math.cos(angle), math.sin(angle)
        box[7], box[8] = c * box[7] - s * box[8], s * box[7] + c * box[8]


@kernel
def jitter_boxes(boxes: Array, spread: Array, tries: int, state: Array) -> Array:
    """Move each box in turn, at the first try that collides with none.

    `spread` has the deviations along x, y and z, then the spans of the turn and of the scale.
    """
    moved, box = boxes.copy(), np.empty(boxes.shape[1])
    for k in range(len(boxes)):
        for _ in range(tries):
            scale = between(state, spread[5], spread[6])
            for column in range(len(box)):
                box[column] = boxes[k, column] * (scale if 3 <= column < 6 else 1)
            for axis in range(3):
                box[axis] += spread[axis] * normal(state)
            box[2] += (box[5] - boxes[k, 5]) / 2  # it grows from its underside
            turn_box(box, between(state, spread[3], spread[4]))
            if not collides(box, moved, k, 1e-4):
                for column in range(len(box)):
                    moved[k, column] = box[column]
                break
    return moved


@kernel
def carry_points(points: Array, boxes: Array, moved: Array) -> Array:
    """Return the points, with each box's own carried along, less those that a box came to cover."""
    raster, out = draw_boxes(np.concatenate((boxes, moved))), np.empty_like(points)
    return out[: _carry(points.ravel(), points.shape[1], raster, out.ravel())]


@helper
def _carry(flat: Array, width: int, raster: Raster, out: Array) -> int:
    """`raster` has the boxes as they were, and then as they are."""
    shapes, count, boxes, owner = raster.shapes, 0, len(raster.shapes) // 2, -1
    for first in range(0, len(flat), width):
        x, y, z = flat[unsigned(first)], flat[unsigned(first + 1)], flat[unsigned(first + 2)]
        # An object's points come in runs.
        if not (0 <= owner < boxes and holds(shape_at(shapes, owner), x, y, z)):
            owner = first_holder(raster, x, y, z)
        place = count * width
        copy_row(flat, first, out, place, width)
        count += owner < boxes
        if 0 <= owner < boxes:
            old, new = shape_at(shapes, owner), shape_at(shapes, boxes + owner)
            scale = new[HALF_LENGTH] / old[HALF_LENGTH] if old[HALF_LENGTH] > 0 else 1.0
            east, north = scale * (x - old[X]), scale * (y - old[Y])
            along, across = east * old[COS] + north * old[SIN], north * old[COS] - east * old[SIN]
            out[place] = new[X] + along * new[COS] - across * new[SIN]
            out[place + 1] = new[Y] + along * new[SIN] + across * new[COS]
            out[place + 2] = new[Z] + scale * (z - old[Z])
    return count
