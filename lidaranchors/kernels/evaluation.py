"""Matching detections with labels, over all frames at once."""

import numpy as np

from ..aliases import Array
from .jit import kernel

# What a box is to KITTI's evaluation of one class at one difficulty.
VALID, NEUTRAL, LEFT_OUT = range(3)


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
