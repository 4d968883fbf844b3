"""Matching detections with labels, over all frames at once."""

import numpy as np

from ..aliases import Array
from .iou import iou_of_pairs, pair_lists
from .jit import kernel
from .neighbours import build_index, find_neighbours
from .shapes import shape_at

# What a box is to KITTI's evaluation of one class at one difficulty.
VALID, NEUTRAL, LEFT_OUT = range(3)


@kernel
def pairs_by_frame(
    a: Array, a_starts: Array, b: Array, b_starts: Array
) -> tuple[Array, Array, Array]:
    """Return the rows in `a` and `b` and the IoU of shapes of one frame whose bounds meet."""
    in_a, in_b, count = np.empty(len(a) + len(b), np.int64), np.empty(len(a) + len(b), np.int64), 0
    found = np.empty(len(b), np.int64)
    for frame in range(len(a_starts) - 1):
        if a_starts[frame] == a_starts[frame + 1]:
            continue
        index = build_index(b[b_starts[frame] : b_starts[frame + 1]])
        for row in range(a_starts[frame], a_starts[frame + 1]):
            near = find_neighbours(index, shape_at(a, row), found, 0)
            if count + near > len(in_a):
                in_a, in_b = np.concatenate((in_a, in_a)), np.concatenate((in_b, in_b))
            for k in range(near):
                in_a[count], in_b[count] = row, b_starts[frame] + found[k]
                count += 1
    first, second, ious = pair_lists(count)
    for k in range(count):
        first[k], second[k] = in_a[k], in_b[k]
    iou_of_pairs(a, first, b, second, count, ious)
    return first[:count], second[:count], ious[:count]


@kernel
def take_in_turn(takers: Array, offers: Array, taker_count: int, offer_count: int) -> Array:
    """Go through pairs in order, and join those of which both are free; return each taker's."""
    taken, is_gone = np.full(taker_count, -1), np.zeros(offer_count, np.bool_)
    for k in range(len(takers)):
        if taken[takers[k]] < 0 and not is_gone[offers[k]]:
            taken[takers[k]], is_gone[offers[k]] = offers[k], True
    return taken


@kernel
def sample_thresholds(falling_scores: Array, label_count: int) -> Array:
    """Return KITTI's thresholds: the scores nearest to each fortieth of recall."""
    thresholds, count, recall = np.empty(len(falling_scores)), 0, 0.0
    for k in range(len(falling_scores)):
        is_last = k == len(falling_scores) - 1
        if is_last or (k + 2) / label_count - recall >= recall - (k + 1) / label_count:
            thresholds[count] = falling_scores[k]
            count, recall = count + 1, recall + 1 / 40
    return thresholds[:count]


@kernel
def count_at_thresholds(
    labels: Array,
    detections: Array,
    is_true: Array,
    would_be_false: Array,
    similarity: Array,
    scores: Array,
    thresholds: Array,
) -> Array:
    """Match pairs in order at each threshold. The arrays but the last have one entry per pair.

    Return for each threshold the true positives, the detections saved from being false, and the
    sum of the true positives' `similarity`.
    """
    totals = np.zeros((len(thresholds), 3))
    used_at = np.full(detections.max() + 1 if len(detections) else 0, -1)
    for step in range(len(thresholds)):
        served = -1
        for k in range(len(labels)):
            if (
                labels[k] != served
                and scores[k] >= thresholds[step]
                and used_at[detections[k]] != step
            ):
                served, used_at[detections[k]] = labels[k], step
                totals[step, 0] += is_true[k]
                totals[step, 1] += would_be_false[k]
                totals[step, 2] += is_true[k] * similarity[k]
    return totals
