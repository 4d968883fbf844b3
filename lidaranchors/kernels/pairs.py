"""Finds the pairs of anchor and box that can matter, without looking at the other anchors.

A pair matters if it reaches the negative threshold, or ties for the box's best IoU. The anchors
nearest the box give a lower bound on that best, and so a floor on the IoU. The floor gives a
least overlap, which only anchors in a small window around the box can have.
"""

from typing import Any

import numpy as np

from ..aliases import Array
from .forcing import TIE, Pairs, least_forced_iou
from .jit import formula, helper, kernel, record, unsigned
from .lanes import WIDTH, load, store
from .lattice import ANY_CLASS, FARTHEST_IN_FLOAT32, coordinate, nearest_cell, row_of
from .overlap import COS, HALF_LENGTH, HALF_WIDTH, SIN, Shape, X, Y, iou, overlap_height, volume
from .shapes import shape_at

MAX_PAIRS = 2**27

_WINDOW = record(
    [(name, "i4") for name in ("box", "prior", "left", "right", "bottom", "top")]
    + [("along", "f8"), ("across", "f8")]
)


@formula
def moved(shape: Shape, x: float, y: float) -> Shape:
    return x, y, shape[2], shape[3], shape[4], shape[5], shape[6], shape[7]


@formula
def _leeway(frame: Shape, other: Shape, area: float) -> tuple[float, float]:
    """Bound the offset along and across `frame` at which the two can still share `area`."""
    c = abs(frame[COS] * other[COS] + frame[SIN] * other[SIN]) + 1e-100
    s = abs(frame[COS] * other[SIN] - frame[SIN] * other[COS]) + 1e-100
    a, b, p, q = frame[HALF_LENGTH], frame[HALF_WIDTH], other[HALF_LENGTH], other[HALF_WIDTH]
    # The overlap is at most its length in one direction times the longest chord in the other.
    length, width = area / (2 * min(b, q / c, p / s)), area / (2 * min(a, p / c, q / s))
    along, across = p * c + q * s, p * s + q * c
    if length > 2 * min(a, along) or width > 2 * min(b, across):
        return -np.inf, -np.inf
    return a + along - length, b + across - width


@formula
def _cells_within(centre: float, radius: float, origin: float, step: float, count: int) -> Any:
    first = np.ceil(min(max((centre - radius - origin) / step, 0.0), count))
    return int(first), int(min(max((centre + radius - origin) / step + 1.0, 0.0), count))


@helper
def _open_window(window: Any, box: Shape, anchor: Shape, prior: Any, floor: float) -> int:
    """Bound the cells where the IoU can reach `floor`; return how many there are."""
    height = overlap_height(box, anchor)
    least = floor / (1 + floor) * (volume(box) + volume(anchor)) * (1 - 1e-9)
    if height <= 0 or least > min(volume(box), volume(anchor)):
        return 0
    away = min(abs(box[X]) + abs(box[Y]), 2 * FARTHEST_IN_FLOAT32)
    slack = 2e-7 * (away + anchor[HALF_LENGTH] + box[HALF_LENGTH])
    radius_x = radius_y = np.inf
    for frame, other in ((anchor, box), (box, anchor)):
        along, across = _leeway(frame, other, least / height)
        along, across = along + slack, across + slack  # anchors are rounded to float32
        if along < 0 or across < 0:
            return 0
        c, s = abs(frame[COS]), abs(frame[SIN])
        radius_x, radius_y = (
            min(radius_x, along * c + across * s),
            min(radius_y, along * s + across * c),
        )
        window.along, window.across = along, across  # those in the box's frame stay
    window.left, window.right = _cells_within(box[X], radius_x, prior.x0, prior.dx, prior.cells_x)
    window.bottom, window.top = _cells_within(box[Y], radius_y, prior.y0, prior.dy, prior.cells_y)
    return max(window.right - window.left, 0) * max(window.top - window.bottom, 0)


@kernel
def _find_windows(
    boxes: Array, classes: Array, priors: Array, anchors: Array, allowed: Array, every_overlap: bool
) -> tuple[Array, int, int]:
    """Return the windows that hold a cell, their cells in all, and those of the largest."""
    windows = np.empty(len(boxes) * min(len(priors), 8) + 1, _WINDOW)
    count = total = largest = 0
    for box in range(len(boxes)):
        shape, start = shape_at(boxes, box), 0
        while start < len(priors) and volume(shape) > 0:
            head, stop = priors[start], start + 1
            while stop < len(priors) and priors[stop].group == head.group:
                stop += 1
            group, start = range(start, stop), stop
            if head.class_index != ANY_CLASS and head.class_index != classes[box]:
                continue
            known = 0.0
            for k in group:
                prior = priors[k]
                if known < prior.negative_iou + TIE and prior.min_forced_iou < prior.negative_iou:
                    cell_x = nearest_cell(shape[X], prior.x0, prior.dx, prior.cells_x)
                    cell_y = nearest_cell(shape[Y], prior.y0, prior.dy, prior.cells_y)
                    x, y = (
                        coordinate(prior.x0, prior.dx, cell_x),
                        coordinate(prior.y0, prior.dy, cell_y),
                    )
                    if len(allowed) == 0 or allowed[row_of(prior, cell_y, cell_x)]:
                        known = max(known, iou(moved(shape_at(anchors, k), x, y), shape))
            for k in group:
                prior = priors[k]
                floor = min(prior.negative_iou, max(known, prior.min_forced_iou) - TIE)
                floor = 0.0 if every_overlap else max(floor, 0.0)
                cells = _open_window(windows[count], shape, shape_at(anchors, k), prior, floor)
                if cells:
                    windows[count].box, windows[count].prior = box, k
                    count, total, largest = count + 1, total + cells, max(largest, cells)
                    if count == len(windows):
                        full, windows = windows, np.empty(2 * count, _WINDOW)
                        for kept in range(count):
                            windows[kept] = full[kept]
    return windows[:count], total, largest


@helper
def _visit(
    window: Any,
    box: Shape,
    anchor: Shape,
    prior: Any,
    allowed: Array,
    xy: Array,
    pairs: Pairs,
    at: int,
) -> int:
    """Append the window's anchors and their IoUs from `at` on; return the new end."""
    count = unsigned(0)
    rows, ious = pairs.rows[at:], pairs.ious[at:]
    xs, ys = xy[0], xy[1]
    for cell_y in range(window.bottom, window.top):
        y = coordinate(prior.y0, prior.dy, cell_y)
        for cell_x in range(window.left, window.right):
            x = coordinate(prior.x0, prior.dx, cell_x)
            xs[count], ys[count] = x, y
            rows[count] = row_of(prior, cell_y, cell_x)
            if len(allowed) and not allowed[rows[count]]:
                continue
            east, north = x - box[X], y - box[Y]
            count += unsigned(
                (abs(east * box[COS] + north * box[SIN]) <= window.along)
                & (abs(north * box[COS] - east * box[SIN]) <= window.across)
            )
    for k in range(0, int(count), WIDTH):
        store(ious, k, iou(moved(anchor, load(xs, k), load(ys, k)), box))
    return at + int(count)


@kernel
def find_pairs(
    boxes: Array, classes: Array, priors: Array, anchors: Array, allowed: Array, every_overlap: bool
) -> Pairs:
    """Pair box shapes with `priors`, sorted by group, whose shapes are `anchors`.

    `allowed`, unless empty, flags the rows that take part. With `every_overlap`, return all pairs
    that overlap at all.
    """
    windows, total, largest = _find_windows(boxes, classes, priors, anchors, allowed, every_overlap)
    if total > MAX_PAIRS:
        raise ValueError("boxes cover over 134 million anchors between them; are sizes in metres?")
    room = total + WIDTH
    pairs = Pairs(
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room),
        np.empty(room, np.bool_),
    )
    rows, owners, prior_of, ious, is_best = pairs
    xy, ends = np.zeros((2, largest + WIDTH)), np.empty(len(windows), np.int64)
    first = kept = end = 0
    for w in range(len(windows)):
        box, k = windows[w].box, windows[w].prior
        shape, anchor = shape_at(boxes, box), shape_at(anchors, k)
        end = ends[w] = _visit(windows[w], shape, anchor, priors[k], allowed, xy, pairs, end)
        following = windows[min(w + 1, len(windows) - 1)]
        goes_on = following.box == box and priors[following.prior].group == priors[k].group
        if goes_on and w + 1 < len(windows):
            continue

        # The group is complete, so its best is known: keep only what matters.
        best, start = 0.0, kept
        for pair in range(unsigned(start), unsigned(end)):
            best = max(best, ious[pair])
        for done in range(first, w + 1):
            k = windows[done].prior
            tie = least_forced_iou(best, priors[k])
            least = 1e-300 if every_overlap else min(priors[k].negative_iou, tie)
            for pair in range(unsigned(start), unsigned(ends[done])):
                value, to = ious[pair], unsigned(kept)
                rows[to], owners[to], prior_of[to], ious[to] = rows[pair], box, k, value
                is_best[to] = value >= tie
                kept += value >= least
            start = ends[done]
        first, end = w + 1, kept
    return Pairs(rows[:kept], owners[:kept], prior_of[:kept], ious[:kept], is_best[:kept])
