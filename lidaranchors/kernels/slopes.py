"""The derivatives of IoU.

When a box moves, the shared area changes only along those stretches of its own edges that lie
inside the other box. So each derivative is a sum over four edges, of length times normal speed.
"""

from typing import Any

import numpy as np

from ..aliases import Array
from .jit import formula, kernel
from .lanes import WIDTH, load, store, transpose
from .ops import Real, at_least, at_most, clamp, where
from .overlap import (
    COS,
    HALF_HEIGHT,
    HALF_LENGTH,
    HALF_WIDTH,
    SIN,
    TILT,
    Shape,
    X,
    Y,
    Z,
    overlap_area,
    overlap_height,
    volume,
)
from .shapes import VOLUME, shapes_at


@formula
def _within(position: Real, step: Real, limit: Real) -> Any:
    """Return from and to which t it holds that |position + t step| <= limit, and with what weight.

    A line along the very limit counts half: that lies between the two one-sided derivatives.
    """
    is_along = (step == 0.0) & (abs(position) == limit)
    position, per_step = where(is_along, 0.0, position), 1.0 / where(step == 0.0, TILT, step)
    one, other = (-limit - position) * per_step, (limit - position) * per_step
    return at_most(one, other), at_least(one, other), where(is_along, 0.5, 0.0 * limit + 1.0)


@formula
def _stretch(x: Real, y: Real, dx: Real, dy: Real, half: Real, other: Shape) -> Any:
    """Return the length and the moment of (x, y) + t (dx, dy), |t| <= half, inside `other`."""
    t0, t1, across_weight = _within(x, dx, other[HALF_LENGTH])
    u0, u1, along_weight = _within(y, dy, other[HALF_WIDTH])
    first = clamp(at_least(t0, u0), -half, half)
    last = clamp(at_most(t1, u1), first, half)
    length = (last - first) * across_weight * along_weight
    return length, 0.5 * length * (first + last)


@formula
def _area_slopes(own: Shape, other: Shape) -> Any:
    """Return the shared area's derivatives by `own`'s x, y, length, width and yaw."""
    p, q, east, north = own[HALF_LENGTH], own[HALF_WIDTH], own[X] - other[X], own[Y] - other[Y]
    x, y = east * other[COS] + north * other[SIN], north * other[COS] - east * other[SIN]
    c = own[COS] * other[COS] + own[SIN] * other[SIN]
    s = own[SIN] * other[COS] - own[COS] * other[SIN]
    c = where(s == 0.0, c / abs(c), c)  # so that a box lies on its twin's very edges
    front, front_moment = _stretch(x + p * c, y + p * s, -s, c, q, other)
    back, back_moment = _stretch(x - p * c, y - p * s, -s, c, q, other)
    left, left_moment = _stretch(x - q * s, y + q * c, c, s, p, other)
    right, right_moment = _stretch(x + q * s, y - q * c, c, s, p, other)
    forward, sideways = front - back, left - right
    return (
        forward * own[COS] - sideways * own[SIN],
        forward * own[SIN] + sideways * own[COS],
        0.5 * (front + back),
        0.5 * (left + right),
        back_moment - front_moment + left_moment - right_moment,
    )


@formula
def _inside(gap: Real) -> Real:
    return where(gap > 0.0, 1.0, where(gap == 0.0, 0.5, 0.0 * gap))


@kernel
def iou_slopes(first: Array, second: Array, view: int, weights: Array) -> Array:
    """Return (N + 8, 8): `weights` times each pair's derivatives by the 7 numbers of its first.

    `first` and `second` are shapes, and `weights` has room for 8 more.
    """
    count, has_height = len(first), 1.0 if view == VOLUME else 0.0
    slopes, rows = np.empty((count + WIDTH, 8)), np.empty(count + WIDTH, np.int64)
    for k in range(len(rows)):
        rows[k] = min(k, count - 1)
    for start in range(0, count, WIDTH):
        own, other = shapes_at(first, rows, start), shapes_at(second, rows, start)
        area, height = overlap_area(own, other, TILT), overlap_height(own, other)
        shared = area * height
        union = volume(own) + volume(other) - shared
        scale = where(shared > 0.0, load(weights, start) / union / union, 0.0)
        by_shared, by_volume = scale * (union + shared), -scale * shared
        by_area, by_height = by_shared * height, by_shared * area * has_height

        x, y, length, width, yaw = _area_slopes(own, other)
        spare, rise = other[HALF_HEIGHT] - own[HALF_HEIGHT], own[Z] - other[Z]
        top, bottom = _inside(spare - rise), _inside(spare + rise)
        p, q, r = own[HALF_LENGTH], own[HALF_WIDTH], own[HALF_HEIGHT]
        columns = transpose(
            (
                by_area * x,
                by_area * y,
                by_height * (top - bottom),
                by_area * length + by_volume * 4.0 * q * r,
                by_area * width + by_volume * 4.0 * p * r,
                by_height * 0.5 * (top + bottom) + by_volume * 4.0 * p * q * has_height,
                by_area * yaw,
                scale,
            )
        )
        for lane in range(WIDTH):
            store(slopes, 8 * (start + lane), columns[lane])
    return slopes
