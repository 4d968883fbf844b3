"""Decides, anchor by anchor, what the pairs of `pairs` amount to."""

import math
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from .jit import kernel, unsigned, unsigned32
from .lattice import ANY_CLASS, coordinate
from .neighbours import build_index, find_neighbours
from .overlap import iou
from .pairs import Pairs, moved
from .shapes import shape_at

# Who gets an anchor that is some box's best.
OWN_ANCHOR, BEST_BOX, LAST_BOX, NOT_FORCED = range(4)


class Matches(NamedTuple):
    positive: Array  # rising rows
    box_index: Array
    iou: Array
    kinds: Array
    ignored: Array  # rising rows
    orphans: Array  # boxes that had a best anchor, and lost them all to other boxes


@kernel
def snap_to_axes(boxes: Array, swap_at_45_deg: bool) -> Array:
    """Return boxes turned to their nearest axis, decided in float32 as the frameworks do."""
    out = boxes.copy()
    half_turn, diagonal = np.float32(math.pi), np.float32(math.pi / 4)
    for box in out:
        yaw = np.float32(box[6])
        turn = abs(yaw - np.floor(yaw / half_turn + np.float32(0.5)) * half_turn)
        if turn > diagonal or (turn == diagonal and swap_at_45_deg):
            box[3], box[4] = box[4], box[3]
        box[6] = 0.0
    return out


@kernel
def _stable_order(rows: Array) -> Array:
    """Radix sort: several times faster than Numba's own sort at these sizes."""
    keys, spare = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    highest = 0
    for k in range(len(rows)):
        keys[k], highest = (np.int64(rows[k]) << 32) | k, max(highest, rows[k])
    bits = 7 if len(rows) < 1024 else 11
    starts, digit, shift = np.empty((1 << bits) + 1, np.uint32), (1 << bits) - 1, 32
    while highest >> (shift - 32):
        starts[:] = 0
        for key in keys:
            starts[unsigned((key >> shift & digit) + 1)] += 1
        for k in range(digit):
            starts[k + 1] += starts[k]
        for key in keys:
            slot = unsigned(key >> shift & digit)
            spare[starts[slot]] = key
            starts[slot] += 1
        keys, spare, shift = spare, keys, shift + bits
    for k in range(len(keys)):
        keys[k] &= 0xFFFFFFFF
    return keys.view(np.uint64)


@kernel
def resolve(pairs: Pairs, kinds: Array, box_count: int, rule: int) -> Matches:
    order, size = _stable_order(pairs.rows), len(pairs.rows)
    rows, boxes, kind_of, ious, is_best = pairs
    positive, box_index = np.empty(size, np.int64), np.empty(size, np.int64)
    matched_iou, matched_kind = np.empty(size), np.empty(size, np.int32)
    ignored = np.empty(size, np.int64)
    has_best, has_anchor = np.zeros(box_count, np.bool_), np.zeros(box_count, np.bool_)

    positives = ignores = k = 0
    while k < size:
        top = claim = order[k]  # the pair of highest IoU; the pair that forces this anchor
        row, claimed = rows[top], False
        while k < size and rows[order[k]] == row:
            pair = order[k]
            k += 1
            if ious[pair] > ious[top]:
                top = pair
            if is_best[pair] and rule != NOT_FORCED:
                has_best[boxes[pair]] = True
                if not claimed or rule == LAST_BOX or ious[pair] > ious[claim]:
                    claim, claimed = pair, True
        kind = kinds[unsigned32(kind_of[top])]
        passes = ious[top] >= kind.positive_iou
        if claimed and (rule == LAST_BOX or not passes):
            top = top if rule == BEST_BOX else claim
        if claimed or passes:
            positive[positives], box_index[positives] = row, boxes[top]
            matched_iou[positives], matched_kind[positives] = ious[top], kind_of[top]
            has_anchor[boxes[top]] = True
            positives += 1
        else:
            ignored[ignores] = row
            ignores += ious[top] >= kind.negative_iou

    orphans, lost = np.empty(box_count, np.int64), 0
    for box in range(box_count):
        orphans[lost] = box
        lost += has_best[box] and not has_anchor[box]
    return Matches(
        positive[:positives].copy(),
        box_index[:positives].copy(),
        matched_iou[:positives],
        matched_kind[:positives],
        ignored[:ignores].copy(),
        orphans[:lost],
    )


@kernel
def prefer_best_box(
    matches: Matches, boxes: Array, classes: Array, kinds: Array, anchors: Array
) -> None:
    """Give each anchor forced below its negative threshold to the box that it overlaps most.

    That box need not have been paired with it, as neither of the reasons for a pair holds.
    """
    index, found = build_index(boxes), np.empty(len(boxes), np.int64)
    for k in range(len(matches.positive)):
        kind = kinds[matches.kinds[k]]
        if matches.iou[k] >= kind.negative_iou:
            continue
        row, column = divmod((matches.positive[k] - kind.first_row) // kind.row_step, kind.columns)
        x, y = coordinate(kind.x0, kind.dx, column), coordinate(kind.y0, kind.dy, row)
        anchor = moved(shape_at(anchors, matches.kinds[k]), x, y)
        for box in found[: find_neighbours(index, anchor, found, 0)]:
            if kind.class_index == ANY_CLASS or kind.class_index == classes[box]:
                value = iou(anchor, shape_at(boxes, box))
                if (value, -box) > (matches.iou[k], -matches.box_index[k]):
                    matches.iou[k], matches.box_index[k] = value, box
