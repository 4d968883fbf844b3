"""Exact overlap of two rotated boxes, without clipping polygons.

Work in the frame of box A, where it is [-a, a] x [-b, b]. Clamping the outline of B into A
gives a closed curve around their intersection:

         /\\
    +---/--\\+          +---.---.
    |  /    \\          |  /    |
    |  \\    |\\   ->    |  \\    |
    +---\\---+/         +---'---'
         \\  /
          \\/

By Green's theorem its area is the sum, over B's four edges, of the integral of
clamp(x) d clamp(y). There are no vertex lists, sorts or branches, and so no degenerate cases.

A box is passed as a *shape*: (x, y, half length, half width, cos yaw, sin yaw, z, half height).
"""

from typing import Any

from .jit import formula
from .ops import Real, at_least, at_most, clamp, where, without_gradient

Shape = Any
X, Y, HALF_LENGTH, HALF_WIDTH, COS, SIN, Z, HALF_HEIGHT = range(8)

# Turns parallel edges by far less than rounding does, so that no slope is zero.
TILT, FLOAT32_TILT = 1e-100, 1e-12


@formula
def _edge_integral(x: Real, y: Real, dx: Real, dy: Real, half: Real, a: Real, b: Real) -> Real:
    """Integrate along (x, y) + t (dx, dy) for |t| <= half, where dx and dy are positive."""
    per_dx, per_dy = 1.0 / dx, 1.0 / dy
    # Only the stretch [t0, t1], between A's bottom and top, counts.
    t0 = clamp((-b - y) * per_dy, -half, half)
    t1 = clamp((b - y) * per_dy, -half, half)
    # clamp(x) is -a before u0 and +a after u1. It is continuous there, so the true derivative by
    # u0 and u1 is zero; a computed one would be rounding error over dx.
    u0 = clamp(without_gradient((-a - x) * per_dx), t0, t1)
    u1 = clamp(without_gradient((a - x) * per_dx), t0, t1)
    return dy * (a * ((t0 + t1) - (u0 + u1)) + (u1 - u0) * (x + 0.5 * dx * (u0 + u1)))


@formula
def overlap_area(first: Shape, second: Shape, tilt: float) -> Real:
    """Return the area shared by two footprints: exactly 0 if they are apart or only touch."""
    a, b = first[HALF_LENGTH], first[HALF_WIDTH]
    p, q = second[HALF_LENGTH], second[HALF_WIDTH]
    east, north = second[X] - first[X], second[Y] - first[Y]
    x = east * first[COS] + north * first[SIN]
    y = north * first[COS] - east * first[SIN]
    c = second[COS] * first[COS] + second[SIN] * first[SIN]
    s = second[SIN] * first[COS] - second[COS] * first[SIN]

    # Mirroring the scene leaves A as it is, and brings B's heading into the first quadrant.
    x, c = where(c < 0.0, -x, x), where(c < 0.0, -c, c)
    y, s = where(s < 0.0, -y, y), where(s < 0.0, -s, s)
    c = where(s > 0.0, c, 1.0)  # so that a box meets itself with an IoU of exactly 1
    c, s = c + tilt, s + tilt

    area = (
        _edge_integral(x + q * s, y - q * c, c, s, p, a, b)
        - _edge_integral(x - q * s, y + q * c, c, s, p, a, b)
    ) + (
        _edge_integral(p * c - x, y - p * s, s, c, q, a, b)
        - _edge_integral(-p * c - x, y + p * s, s, c, q, a, b)
    )
    # Rounding leaves a trace of area between disjoint boxes, so look for a separating axis.
    meet = (
        (abs(x) < a + (p * c + q * s))
        & (abs(y) < b + (p * s + q * c))
        & (abs(x * c + y * s) < p + (a * c + b * s))
        & (abs(y * c - x * s) < q + (a * s + b * c))
    )
    return where(meet, at_least(area, 0.0), 0.0)


@formula
def volume(shape: Shape) -> Real:
    return 8.0 * shape[HALF_LENGTH] * shape[HALF_WIDTH] * shape[HALF_HEIGHT]


@formula
def overlap_height(first: Shape, second: Shape) -> Real:
    shared = first[HALF_HEIGHT] + second[HALF_HEIGHT] - abs(first[Z] - second[Z])
    return clamp(shared, 0.0, 2.0 * at_most(first[HALF_HEIGHT], second[HALF_HEIGHT]))


@formula
def iou(first: Shape, second: Shape) -> Real:
    """Return the IoU of two shapes, in [0, 1]. For BEV IoU, give both the same z and height."""
    return tilted_iou(first, second, TILT)


@formula
def tilted_iou(first: Shape, second: Shape, tilt: float) -> Real:
    shared = overlap_area(first, second, tilt) * overlap_height(first, second)
    shared = at_most(shared, at_most(volume(first), volume(second)))
    union = volume(first) + volume(second) - shared
    return at_most(shared / where(union > 0.0, union, 1.0), 1.0)


@formula
def shared_by(iou: Real, first_size: Real, second_size: Real) -> Real:
    """Return the area or volume that two boxes of these sizes share at this IoU."""
    return iou / (1.0 + iou) * (first_size + second_size)


@formula
def holds(shape: Shape, x: float, y: float, z: float) -> bool:
    """Tell whether a point lies in a shape, faces included."""
    east, north = x - shape[X], y - shape[Y]
    return (
        (abs(east * shape[COS] + north * shape[SIN]) <= shape[HALF_LENGTH])
        & (abs(north * shape[COS] - east * shape[SIN]) <= shape[HALF_WIDTH])
        & (abs(z - shape[Z]) <= shape[HALF_HEIGHT])
    )


@formula
def corner(shape: Shape, index: int) -> tuple[Real, Real, Real]:
    """Return a corner: 0 to 3 run anticlockwise from the front left, and 4 to 7 lie above them."""
    forward = shape[HALF_LENGTH] * (1.0 if index % 4 in (0, 3) else -1.0)
    left = shape[HALF_WIDTH] * (1.0 if index % 4 < 2 else -1.0)
    return (
        shape[X] + forward * shape[COS] - left * shape[SIN],
        shape[Y] + forward * shape[SIN] + left * shape[COS],
        shape[Z] + shape[HALF_HEIGHT] * (1.0 if index >= 4 else -1.0),
    )


@formula
def half_extent(shape: Shape) -> tuple[Real, Real]:
    """Return how far a shape extends from its centre along x and along y."""
    c, s = abs(shape[COS]), abs(shape[SIN])
    p, q = shape[HALF_LENGTH], shape[HALF_WIDTH]
    return p * c + q * s, p * s + q * c
