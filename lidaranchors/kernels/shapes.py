"""Turns boxes into the shapes that `overlap` works on, with a sine and cosine that vectorise."""

import math

import numpy as np

from ..aliases import Array
from .jit import formula, kernel, unsigned
from .lanes import WIDTH, load, pack, spread_each, store, transpose
from .ops import Real, floor, where
from .overlap import Shape, corner

# How a box is seen when it is compared.
BEV, VOLUME, UNROTATED = range(3)

_LARGEST_FAST_YAW = 1e5

# pi/2 in three parts; the first two have 33 bits, so that small multiples of them are exact.
_QUARTER_TURN = (1.57079632673412561417, 6.07710050630396597660e-11, 2.02226624879595063154e-21)
# Taylor coefficients from the highest power down; they reach 1e-17 within an eighth of a turn.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, 0, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, 0, -1))


@formula
def _polynomial(k: tuple[float, ...], x: Real) -> Real:
    return (((((((k[0] * x + k[1]) * x + k[2]) * x + k[3]) * x + k[4]) * x + k[5]) * x + k[6]) * x
            + k[7]) * x  # fmt: skip


@formula
def cos_sin(yaw: Real) -> tuple[Real, Real]:
    """Return cos and sin within 2e-16. The library's own take one value at a time."""
    quarters = floor(yaw * (2 / math.pi) + 0.5)
    high, middle, low = _QUARTER_TURN
    rest = yaw - quarters * high - quarters * middle - quarters * low
    c = 1.0 + _polynomial(_COSINE, rest * rest)
    s = rest + rest * _polynomial(_SINE, rest * rest)
    quadrant = quarters - 4.0 * floor(0.25 * quarters)
    is_odd, is_behind = abs(quadrant - 2.0) == 1.0, quadrant >= 2.0
    c, s = where(is_odd, -s, c), where(is_odd, c, s)
    return where(is_behind, -c, c), where(is_behind, -s, s)


@kernel
def to_shapes(boxes: Array, view: int) -> Array:
    """Return (N, 8) shapes: a row fills one set of lanes."""
    count, room = len(boxes), len(boxes) + WIDTH
    shapes, angles = np.empty((count, 8)), np.zeros(2 * room)
    for k in range(0 if view == UNROTATED else count):
        yaw = boxes[k, 6]
        is_fast = abs(yaw) <= _LARGEST_FAST_YAW
        angles[k] = yaw if is_fast else math.atan2(math.sin(yaw), math.cos(yaw))
    for k in range(0, count, WIDTH):
        c, s = cos_sin(load(angles, k))
        store(angles, k, c)
        store(angles, room + k, s)
    sines = angles[room:]
    for k in range(count):
        x, y, z, length, width, height = (
            boxes[k, 0],
            boxes[k, 1],
            boxes[k, 2],
            boxes[k, 3],
            boxes[k, 4],
            boxes[k, 5],
        )
        if view != VOLUME:
            z, height = 0.0, 1.0
        store(
            shapes,
            8 * k,
            pack((x, y, 0.5 * length, 0.5 * width, angles[k], sines[k], z, 0.5 * height)),
        )
    return shapes


@formula
def shape_at(shapes: Array, index: int) -> Shape:
    s, k = shapes, unsigned(index)
    return s[k, 0], s[k, 1], s[k, 2], s[k, 3], s[k, 4], s[k, 5], s[k, 6], s[k, 7]


@formula
def shapes_at(shapes: Array, chosen: Array, start: int) -> Shape:
    """Return `shapes[chosen[start : start + 8]]` as one shape of lanes."""
    s, c = shapes, chosen[start:]
    if (c[0] == c[7]) and (c[0] == c[1] == c[2] == c[3] == c[4] == c[5] == c[6]):
        return spread_each(shape_at(s, c[0]))  # one box against many: nothing to transpose
    first = load(s, 8 * c[0]), load(s, 8 * c[1]), load(s, 8 * c[2]), load(s, 8 * c[3])
    return transpose(
        (*first, load(s, 8 * c[4]), load(s, 8 * c[5]), load(s, 8 * c[6]), load(s, 8 * c[7]))
    )


@kernel
def corner_points(shapes: Array, out: Array) -> None:
    for k in range(len(shapes)):
        shape = shape_at(shapes, k)
        for index in range(8):
            out[k, index, 0], out[k, index, 1], out[k, index, 2] = corner(shape, index)
