"""Box voting: each kept box becomes the weighted mean of the boxes that overlap it."""

import math

import numpy as np

from ..aliases import Array
from .iou import iou_of_pairs, pair_lists
from .jit import kernel
from .neighbours import build_index, find_neighbours
from .shapes import shape_at, to_shapes


@kernel
def vote(
    boxes: Array, scores: Array, groups: Array, kept: Array, view: int, least_iou: float
) -> Array:
    """Return a box for each of `kept`. Its voters are those of its group from `least_iou` up."""
    shapes = to_shapes(boxes, view)
    index, (own, found, ious) = build_index(shapes), pair_lists(len(boxes))
    out = np.zeros((len(kept), boxes.shape[1]))
    for k in range(len(kept)):
        leader, shift, count, total = boxes[kept[k]], out[k], 0, 0.0
        for other in found[: find_neighbours(index, shape_at(shapes, kept[k]), found, 0)]:
            own[count], found[count] = kept[k], other
            count += groups[other] == groups[kept[k]]
        iou_of_pairs(shapes, own, shapes, found, count, ious)
        for pair in range(count):
            if ious[pair] < least_iou:
                continue
            voter, weight = boxes[found[pair]], ious[pair] * scores[found[pair]]
            # A voter is turned by quarters to face as the leader does; its sides swap with each.
            quarters = np.floor((voter[6] - leader[6]) / (math.pi / 2) + 0.5)
            is_swapped = quarters % 2 == 1
            for column in range(len(leader)):
                source = 7 - column if is_swapped and 3 <= column <= 4 else column
                shift[column] += weight * (voter[source] - leader[column])
            shift[6] -= weight * quarters * (math.pi / 2)
            total += weight
        for column in range(len(leader)):
            out[k, column] = leader[column] + (shift[column] / total if total > 0 else 0.0)
    return out
