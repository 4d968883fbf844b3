"""Greedy and soft NMS. Each kept box meets only its live neighbours, all in one vector loop."""

import heapq
import math

import numpy as np

from ..aliases import Array
from .iou import iou_with_each
from .jit import helper, kernel
from .neighbours import Index, build_index, find_neighbours
from .overlap import HALF_HEIGHT, HALF_LENGTH, HALF_WIDTH, X, Y, volume
from .shapes import UNROTATED, shape_at, to_shapes

CENTRE_DISTANCE = -1  # beside the views of `shapes`
_GONE = -1  # stands for the group of a box that is kept or suppressed


@kernel
def settle_ties(order: Array, scores: Array) -> None:
    """Put equal scores in `order` by rising index, so that a faster, unstable sort can be used."""
    start = 0
    for k in range(1, len(order) + 1):
        if k == len(order) or scores[order[k]] != scores[order[start]]:
            if k - start > 1:
                order[start:k].sort()
            start = k


@helper
def _take_rivals(index: Index, shapes: Array, box: int, live_groups: Array, found: Array) -> int:
    """Retire `box`, and write to `found` its live neighbours of the same group."""
    group, live_groups[box] = live_groups[box], _GONE
    shape, count = shape_at(shapes, box), 0
    if volume(shape) > 0.0:
        for k in range(find_neighbours(index, shape, found)):
            other = found[np.uint64(count)] = found[k]
            count += live_groups[np.uint64(other)] == group
    return count


@kernel
def greedy_nms(
    boxes: Array,
    order: Array,
    groups: Array,
    thresholds: Array,
    view: int,
    max_per_group: int,
    max_keep: int,
) -> Array:
    """Visit boxes in `order` and return those kept. `thresholds` has one entry per group."""
    shapes = to_shapes(boxes, UNROTATED if view == CENTRE_DISTANCE else view)
    if view == CENTRE_DISTANCE:  # squares that meet whenever their centres are near enough
        for k in range(len(shapes)):
            shapes[k, HALF_LENGTH] = shapes[k, HALF_WIDTH] = 0.5 * thresholds[groups[k]] + 1e-9
            shapes[k, HALF_HEIGHT] = 0.5
    index = build_index(shapes)
    live_groups, taken = groups.copy(), np.zeros(len(thresholds), np.int64)
    found, ious = np.empty(len(boxes), np.int64), np.empty(len(boxes))
    kept, kept_count = np.empty(min(len(boxes), max_keep), np.int64), 0

    for box in order:
        group = live_groups[box]
        if kept_count == len(kept):
            break
        if group == _GONE or taken[group] == max_per_group:
            continue
        kept[kept_count] = box
        kept_count += 1
        taken[group] += 1
        shape, threshold = shape_at(shapes, box), thresholds[group]
        if view == CENTRE_DISTANCE:
            for other in found[: _take_rivals(index, shapes, box, live_groups, found)]:
                if math.hypot(shapes[other, X] - shape[X], shapes[other, Y] - shape[Y]) <= threshold:
                    live_groups[other] = _GONE
        elif threshold < 1.0:
            count = _take_rivals(index, shapes, box, live_groups, found)
            iou_with_each(shape, shapes, found, count, True, ious)
            for k in range(count):
                live_groups[np.uint64(found[k])] = _GONE if ious[k] > threshold else group
    return kept[:kept_count]


@kernel
def soft_nms(
    boxes: Array,
    scores: Array,
    groups: Array,
    view: int,
    sigma: float,
    min_score: float,
    max_per_group: int,
    max_keep: int,
) -> tuple[Array, Array]:
    """Return the boxes kept, best first, and their decayed scores."""
    shapes = to_shapes(boxes, view)
    index = build_index(shapes)
    live_groups, scores = groups.copy(), scores.copy()
    found, ious = np.empty(len(boxes), np.int64), np.empty(len(boxes))
    kept, kept_count = np.empty(min(len(boxes), max_keep), np.int64), 0
    taken = np.zeros(groups.max() + 1 if len(groups) else 0, np.int64)

    queue = [(-scores[box], box) for box in range(len(boxes))]
    heapq.heapify(queue)
    while queue and kept_count < len(kept):
        queued_score, box = heapq.heappop(queue)
        if scores[box] < min_score or taken[groups[box]] == max_per_group:
            continue
        if -queued_score > scores[box]:  # scores only fall, so late news is soon enough
            heapq.heappush(queue, (-scores[box], box))
            continue
        kept[kept_count] = box
        kept_count += 1
        taken[groups[box]] += 1
        count = _take_rivals(index, shapes, box, live_groups, found)
        iou_with_each(shape_at(shapes, box), shapes, found, count, True, ious)
        for k in range(count):
            scores[found[k]] *= math.exp(-ious[k] * ious[k] / sigma)
            if scores[found[k]] < min_score:
                live_groups[found[k]] = _GONE
    return kept[:kept_count], scores[kept[:kept_count]]
