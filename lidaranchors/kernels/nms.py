"""Greedy and soft NMS. Each kept box meets only its live neighbours, eight at a time."""

import heapq
import math

import numpy as np

from ..aliases import Array
from .iou import iou_of_pairs, pair_lists
from .jit import formula, helper, kernel, unsigned
from .neighbours import Index, build_index, find_neighbours, remove
from .overlap import HALF_HEIGHT, HALF_LENGTH, HALF_WIDTH, X, Y, volume
from .shapes import UNROTATED, shape_at, to_shapes

CENTRE_DISTANCE = -1  # beside the views of `shapes`
_GONE = -1  # stands for the group of a box that is kept or suppressed


@kernel
def best_first(rising: Array, scores: Array) -> Array:
    """Reverse an argsort and put ties by rising index. NumPy's stable sort is far slower."""
    order, start = np.empty_like(rising), 0
    for k in range(len(order)):
        order[k] = rising[unsigned(len(order) - 1 - k)]
    for k in range(1, len(order) + 1):
        if k == len(order) or scores[order[k]] != scores[order[start]]:
            if k - start > 1:
                order[start:k].sort()
            start = k
    return order


@helper
def _take_rivals(
    index: Index, shapes: Array, box: int, live_groups: Array, own: Array, found: Array
) -> int:
    """Retire `box`, and list its pairs with the live neighbours of its group."""
    group, shape, count = live_groups[box], shape_at(shapes, box), 0
    _retire(index, live_groups, box)
    if volume(shape) > 0.0:
        for k in range(find_neighbours(index, shape, found, 0)):
            other = found[k]
            own[unsigned(count)], found[unsigned(count)] = box, other
            count += live_groups[unsigned(other)] == group
    return count


@formula
def _retire(index: Index, live_groups: Array, box: int) -> None:
    live_groups[unsigned(box)] = _GONE
    remove(index, box)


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
    own, found, ious = pair_lists(len(boxes))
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
        threshold = thresholds[group]
        if threshold >= 1.0 and view != CENTRE_DISTANCE:
            continue
        count = _take_rivals(index, shapes, box, live_groups, own, found)
        if view == CENTRE_DISTANCE:
            for other in found[:count]:
                east, north = shapes[other, X] - shapes[box, X], shapes[other, Y] - shapes[box, Y]
                if math.hypot(east, north) <= threshold:
                    _retire(index, live_groups, other)
        else:
            iou_of_pairs(shapes, own, shapes, found, count, ious)
            for k in range(count):  # retiring `box` again is harmless, and spares a branch
                _retire(index, live_groups, box + (found[k] - box) * (ious[k] > threshold))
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
    own, found, ious = pair_lists(len(boxes))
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
        count = _take_rivals(index, shapes, box, live_groups, own, found)
        iou_of_pairs(shapes, own, shapes, found, count, ious)
        for k in range(count):
            scores[found[k]] *= math.exp(-ious[k] * ious[k] / sigma)
            if scores[found[k]] < min_score:
                _retire(index, live_groups, found[k])
    return kept[:kept_count], scores[kept[:kept_count]]
