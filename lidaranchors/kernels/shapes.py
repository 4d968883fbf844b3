"""Turns boxes into the shapes that `overlap` works on, with a sine and cosine that vectorise."""

import math

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel, stack_array
from .overlap import Shape

# How a box is seen when it is compared.
BEV, VOLUME, UNROTATED = range(3)

BLOCK = 128  # pairs worked on at a time; their fields fit the first-level cache
_LARGEST_FAST_YAW = 1e5

# pi/2 in three parts; the first two have 33 bits, so that small multiples of them are exact.
_QUARTER_TURN = (1.57079632673412561417, 6.07710050630396597660e-11, 2.02226624879595063154e-21)
# Taylor coefficients from the highest power down; they reach 1e-17 within an eighth of a turn.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, 0, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, 0, -1))


@formula
def _polynomial(k: tuple[float, ...], x: float) -> float:
    return (((((((k[0] * x + k[1]) * x + k[2]) * x + k[3]) * x + k[4]) * x + k[5]) * x + k[6]) * x
            + k[7]) * x  # fmt: skip


@formula
def cos_sin(yaw: float) -> tuple[float, float]:
    """Return cos and sin within 2e-16, without the library calls that keep a loop scalar."""
    quarters = np.rint(yaw * (2 / math.pi))
    rest = yaw - quarters * _QUARTER_TURN[0] - quarters * _QUARTER_TURN[1]
    rest -= quarters * _QUARTER_TURN[2]
    c = 1.0 + _polynomial(_COSINE, rest * rest)
    s = rest + rest * _polynomial(_SINE, rest * rest)
    quadrant = quarters - 4.0 * np.floor(0.25 * quarters)
    odd = (quadrant == 1.0) | (quadrant == 3.0)
    c, s = (-s if odd else c), (c if odd else s)
    return (-c if quadrant >= 2.0 else c), (-s if quadrant >= 2.0 else s)


@helper
def fill_shapes(boxes: Array, start: int, stop: int, view: int, shapes: Array) -> None:
    """Write `boxes[start:stop]`, at most BLOCK of them, to the first rows of `shapes`."""
    angles = stack_array(2, BLOCK)
    boxes = boxes[start:stop]
    for k in range(len(boxes)):
        yaw = 0.0 if view == UNROTATED else np.float64(boxes[k, 6])
        if abs(yaw) > _LARGEST_FAST_YAW:
            yaw = math.atan2(math.sin(yaw), math.cos(yaw))
        angles[0, k] = yaw
    for k in range(len(boxes)):
        angles[0, k], angles[1, k] = cos_sin(angles[0, k])
    for k in range(len(boxes)):
        shapes[k, 0], shapes[k, 1] = boxes[k, 0], boxes[k, 1]
        shapes[k, 2], shapes[k, 3] = 0.5 * boxes[k, 3], 0.5 * boxes[k, 4]
        shapes[k, 4], shapes[k, 5] = angles[0, k], angles[1, k]
        shapes[k, 6] = boxes[k, 2] if view == VOLUME else 0.0
        shapes[k, 7] = 0.5 * boxes[k, 5] if view == VOLUME else 0.5


@kernel
def to_shapes(boxes: Array, view: int) -> Array:
    """Return (N, 8) shapes: one cache line a box."""
    shapes = np.empty((len(boxes), 8))
    for start in range(0, len(boxes), BLOCK):
        fill_shapes(boxes, start, start + BLOCK, view, shapes[start:])
    return shapes


@formula
def shape_at(shapes: Array, index: int) -> Shape:
    s, k = shapes, np.uint64(index)  # unsigned, to skip the test for a negative index
    return s[k, 0], s[k, 1], s[k, 2], s[k, 3], s[k, 4], s[k, 5], s[k, 6], s[k, 7]


@formula
def put_lane(block: Array, lane: int, shape: Shape) -> None:
    """Store a shape in an (8, BLOCK) block, where each field is contiguous."""
    b, k = block, lane
    b[0, k], b[1, k], b[2, k], b[3, k], b[4, k], b[5, k], b[6, k], b[7, k] = shape


@formula
def get_lane(block: Array, lane: int) -> Shape:
    b, k = block, lane
    return b[0, k], b[1, k], b[2, k], b[3, k], b[4, k], b[5, k], b[6, k], b[7, k]


@kernel
def corner_points(shapes: Array, out: Array) -> None:
    """Fill (N, 8, 3) corners: the bottom face anticlockwise from the front left, then the top."""
    for k in range(len(shapes)):
        x, y, p, q, c, s, z, half_height = shape_at(shapes, k)
        for corner, (forward, left) in enumerate(((p, q), (-p, q), (-p, -q), (p, -q))):
            out[k, corner, 0] = out[k, corner + 4, 0] = x + forward * c - left * s
            out[k, corner, 1] = out[k, corner + 4, 1] = y + forward * s + left * c
            out[k, corner, 2], out[k, corner + 4, 2] = z - half_height, z + half_height
