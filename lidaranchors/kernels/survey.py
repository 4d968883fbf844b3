"""Matching many frames in one call, and the inner loops of fitting."""

import numpy as np

from ..aliases import Array
from .jit import formula, kernel
from .lanes import WIDTH, load, store
from .matching import match_frame
from .ops import Real, at_least, at_most, clamp, floor, where
from .overlap import Shape, X, Y, iou
from .pairs import moved
from .shapes import shape_at, shapes_at


@kernel
def match_frames(
    shapes: Array,
    classes: Array,
    starts: Array,
    priors: Array,
    anchors: Array,
    allowed: Array,
    rule: int,
) -> Array:
    """Return a row (box, anchor row, passes the threshold) for each positive of each frame."""
    positives, count = np.empty((8 * len(shapes) + 8, 3), np.int32), 0
    for frame in range(len(starts) - 1):
        first, last = starts[frame], starts[frame + 1]
        matches = match_frame(
            shapes[first:last], classes[first:last], priors, anchors, allowed, rule
        )
        while count + len(matches.positive) > len(positives):
            positives = np.concatenate((positives, positives))
        for k in range(len(matches.positive)):
            positives[count, 0], positives[count, 1] = (
                first + matches.box_index[k],
                matches.positive[k],
            )
            positives[count, 2] = matches.iou[k] >= priors[matches.priors[k]].positive_iou
            count += 1
    return positives[:count]


@formula
def _either_side(position: Real, origin: float, step: float, count: int) -> tuple[Real, Real]:
    low = floor((position - origin) / step)
    last = count - 1.0
    return origin + step * clamp(low, 0.0, last), origin + step * clamp(low + 1.0, 0.0, last)


@kernel
def best_of_four_cells(shapes: Array, priors: Array, anchors: Array) -> tuple[Array, Array]:
    """Return each box's best BEV IoU and best IoU with the anchors of the four cells around it.

    That is its best on the whole grid, bar long boxes turned far from their anchors.
    """
    bev, solid = np.zeros(len(shapes) + WIDTH), np.zeros(len(shapes) + WIDTH)
    chosen = np.minimum(np.arange(len(shapes) + WIDTH), len(shapes) - 1)
    for start in range(0, len(shapes), WIDTH):
        box, best_bev, best = shapes_at(shapes, chosen, start), load(bev, start), load(solid, start)
        for k in range(len(priors)):
            prior, anchor = priors[k], shape_at(anchors, k)
            for y in _either_side(box[Y], prior.y0, prior.dy, prior.cells_y):
                for x in _either_side(box[X], prior.x0, prior.dx, prior.cells_x):
                    own = moved(anchor, x, y)  # the compiler finds their shared area just once
                    best_bev = at_least(best_bev, iou(_flat(own), _flat(box)))
                    best = at_least(best, iou(own, box))
        store(bev, start, best_bev)
        store(solid, start, best)
    return bev[: len(shapes)], solid[: len(shapes)]


@formula
def _flat(shape: Shape) -> Shape:
    return shape[0], shape[1], shape[2], shape[3], shape[4], shape[5], 0.0, 0.5


# In the kernels below, `sides` is (3, N + WIDTH): a row for each side, padded with ones.


@kernel
def ratio_fits(sides: Array, sizes: Array, least: float) -> tuple[Array, Array]:
    """Return YOLOv5's best fit for each box, and how many of (K, 3) sizes fit it above `least`.

    A fit is the worst ratio between matching sides, the smaller over the larger.
    """
    pitch, per_size = sides.shape[1], 1 / sizes
    best, passing = np.zeros(pitch), np.zeros(pitch)
    for start in range(0, pitch - WIDTH, WIDTH):
        a, b, c = load(sides, start), load(sides, pitch + start), load(sides, 2 * pitch + start)
        per_a, per_b, per_c = 1.0 / a, 1.0 / b, 1.0 / c
        value, count = load(best, start), load(passing, start)
        for k in range(len(sizes)):
            fit = at_most(at_most(a * per_size[k, 0], b * per_size[k, 1]), c * per_size[k, 2])
            fit = at_most(
                fit, at_most(at_most(per_a * sizes[k, 0], per_b * sizes[k, 1]), per_c * sizes[k, 2])
            )
            value, count = at_least(value, fit), where(fit > least, count + 1.0, count)
        store(best, start, value)
        store(passing, start, count)
    return best[:-WIDTH], passing[:-WIDTH]


@kernel
def nearest_centres(sides: Array, centres: Array, by_iou: bool) -> tuple[Array, Array]:
    """Return each box's nearest of (K, 3) centres and the distance: 1 - IoU, or else squared."""
    pitch = sides.shape[1]
    nearest, distances = np.zeros(pitch), np.full(pitch, np.inf)
    for start in range(0, pitch - WIDTH, WIDTH):
        a, b, c = load(sides, start), load(sides, pitch + start), load(sides, 2 * pitch + start)
        which, least = load(nearest, start), load(distances, start)
        for k in range(len(centres)):
            p, q, r = centres[k, 0], centres[k, 1], centres[k, 2]
            if by_iou:
                shared = at_most(a, p) * at_most(b, q) * at_most(c, r)
                distance = 1.0 - shared / (a * b * c + p * q * r - shared)
            else:
                distance = (a - p) * (a - p) + (b - q) * (b - q) + (c - r) * (c - r)
            which, least = where(distance < least, float(k), which), at_most(distance, least)
        store(nearest, start, which)
        store(distances, start, least)
    return nearest[:-WIDTH].astype(np.int64), distances[:-WIDTH]
