"""Waymo's matching at every score cutoff in one pass, and its area under a curve."""

import numpy as np

from ..aliases import Array
from .jit import kernel


@kernel
def match_as_they_come(
    starts: Array, labels: Array, weights: Array, order: Array, label_count: int
) -> tuple[Array, Array]:
    """Add detections in `order`, and keep the matching the heaviest that there is.

    Detection d has the pairs `starts[d]:starts[d + 1]`, each with a label and a whole weight.
    Return each label's pair in the end, and rows of (newcomer, pair, +1 or -1) for each pair that
    came or went. One best alternating path from each newcomer is all that can change.
    """
    owners = np.empty(len(labels), np.int64)
    for detection in order:
        for pair in range(starts[detection], starts[detection + 1]):
            owners[pair] = detection
    held = np.full(label_count, -1)  # by label: its pair
    seen_by, is_queued = np.full(label_count, -1), np.zeros(label_count, np.bool_)
    gains, via, before = held.copy(), held.copy(), held.copy()  # of the best path to a label
    changes, count = np.empty((2 * (len(order) + label_count), 3), np.int64), 0
    queue = np.empty(label_count + 1, np.int64)  # a ring
    for newcomer in order:
        queue[0] = -1  # stands for the newcomer, which gives no label up
        best_gain, best_end, head, tail = 0, -1, 0, 1
        while head != tail:
            label, head = queue[head], head + 1 if head < label_count else 0
            mover, gain = newcomer, 0
            if label >= 0:
                is_queued[label] = False
                gain = gains[label] - (weights[held[label]] if held[label] >= 0 else 0)
                if gain > best_gain:
                    best_gain, best_end = gain, label
                if held[label] < 0:
                    continue
                mover = owners[held[label]]
            for pair in range(starts[mover], starts[mover + 1]):
                other = labels[pair]
                if seen_by[other] != newcomer or gain + weights[pair] > gains[other]:
                    seen_by[other], gains[other] = newcomer, gain + weights[pair]
                    via[other], before[other] = pair, label
                    if not is_queued[other]:
                        is_queued[other] = True
                        queue[tail], tail = other, tail + 1 if tail < label_count else 0
        while best_end >= 0:
            if count + 2 > len(changes):
                changes = np.concatenate((changes, changes))
            for pair, sign in ((held[best_end], -1), (via[best_end], 1)):
                changes[count, 0], changes[count, 1], changes[count, 2] = newcomer, pair, sign
                count += pair >= 0
            held[best_end], best_end = via[best_end], before[best_end]
    return held, changes[:count]


@kernel
def area_under(precisions: Array, recalls: Array) -> float:
    """A gap in recall wider than 0.05 is filled with the precision to its right."""
    falling = np.argsort(-recalls)
    precisions, recalls = precisions[falling], recalls[falling]
    area = best = 0.0
    last = recalls[0]
    for k in range(len(recalls) + 1):
        recall = recalls[k] if k < len(recalls) else 0.0
        while last - recall > 0.05 + 1e-6:
            area, last = area + 0.05 * best, last - 0.05
        higher = best
        for same in range(k, len(recalls)):
            if recall == 0 or recalls[same] != recall:
                break
            higher = max(higher, precisions[same])
        area, last, best = area + (last - recall) * (best + higher) / 2, recall, higher
    return area
