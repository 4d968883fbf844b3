"""Matches boxes with the anchors of a grid."""

import math
from typing import Any

import numpy as np

from ..aliases import Array
from .forcing import BEST_BOX, OWN_ANCHOR, Pairs, Resolved, adopt_orphans, resolve
from .jit import formula, kernel
from .lattice import ANY_CLASS, coordinate, nearest_cell, row_of
from .neighbours import build_index, find_neighbours
from .overlap import iou
from .pairs import find_pairs, moved
from .shapes import shape_at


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
def match_frame(
    shapes: Array, classes: Array, kinds: Array, anchors: Array, allowed: Array, rule: int
) -> Resolved:
    """Match one frame's boxes by thresholds. The arguments are those of `find_pairs`."""
    # With a literal False, Numba would compile `find_pairs` once more.
    pairs = find_pairs(shapes, classes, kinds, anchors, allowed, bool(np.bool_(False)))
    return settle(pairs, shapes, classes, kinds, anchors, allowed, rule)


@kernel
def settle(
    pairs: Pairs,
    shapes: Array,
    classes: Array,
    kinds: Array,
    anchors: Array,
    allowed: Array,
    rule: int,
) -> Resolved:
    """Resolve the pairs that matter, and look up the other overlaps where the rule needs them."""
    resolved = resolve(pairs, kinds, len(shapes), rule)
    if rule == BEST_BOX:
        _prefer_best_box(resolved, shapes, classes, kinds, anchors)
    if rule != OWN_ANCHOR or len(resolved.orphans) == 0:
        return resolved
    # The orphans' own overlaps nearly always suffice, so the others are at first given no size.
    listed, is_listed = np.zeros_like(shapes), np.zeros(len(shapes), np.bool_)
    chosen, is_done = resolved.orphans, False
    while not is_done:
        for box in chosen:
            is_listed[box] = True
            for column in range(shapes.shape[1]):
                listed[box, column] = shapes[box, column]
        options = find_pairs(listed, classes, kinds, anchors, allowed, bool(np.bool_(True)))
        resolved, is_done = adopt_orphans(resolved, options, is_listed, kinds)
        chosen = np.arange(len(shapes))
    return resolved


@kernel
def _prefer_best_box(
    matches: Resolved, boxes: Array, classes: Array, kinds: Array, anchors: Array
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


@kernel
def paired_ious(first: Array, second: Array) -> Array:
    ious = np.empty(len(first))
    for k in range(len(ious)):
        ious[k] = iou(shape_at(first, k), shape_at(second, k))
    return ious


@kernel
def nearest_anchors(boxes: Array, classes: Array, kinds: Array, allowed: Array, out: Array) -> None:
    """Fill (boxes, groups, K) `out`, which holds -1, with each group's nearest rows to each box.

    The distance is between centres, in 3D, and ties go to the lower row. A kind's K nearest cells
    are among the K nearest along x and the K nearest along y.
    """
    count = out.shape[2]
    distances = np.empty((out.shape[1], count))
    for box in range(len(boxes)):
        x, y, z = boxes[box, 0], boxes[box, 1], boxes[box, 2]
        distances.fill(np.inf)
        for kind in kinds:
            if kind.class_index != ANY_CLASS and kind.class_index != classes[box]:
                continue
            rows, known = out[box, kind.group], distances[kind.group]
            own_row = nearest_cell(y, kind.y0, kind.dy, kind.rows)
            own_column = nearest_cell(x, kind.x0, kind.dx, kind.columns)
            reach = _reach(kind, own_row, own_column, count, allowed)
            for row in _around(own_row, reach, kind.rows):
                beside = (coordinate(kind.y0, kind.dy, row) - y) ** 2 + (kind.z - z) ** 2
                for column in _around(own_column, reach, kind.columns):
                    distance = (coordinate(kind.x0, kind.dx, column) - x) ** 2 + beside
                    own, place = row_of(kind, row, column), count
                    if len(allowed) and not allowed[own]:
                        continue
                    while place and (distance, own) < (known[place - 1], rows[place - 1]):
                        place -= 1
                        if place + 1 < count:
                            known[place + 1], rows[place + 1] = known[place], rows[place]
                    if place < count:
                        known[place], rows[place] = distance, own


@formula
def _reach(kind: Any, own_row: int, own_column: int, count: int, allowed: Array) -> int:
    """Where the region cuts into the nearest cells, the next nearest may lie anywhere."""
    if len(allowed):
        for row in _around(own_row, count, kind.rows):
            for column in _around(own_column, count, kind.columns):
                if not allowed[row_of(kind, row, column)]:
                    return 2 * max(kind.rows, kind.columns)
    return count


@formula
def _around(middle: int, count: int, size: int) -> range:
    """Return the cells of an axis among which are the `count` nearest to a point in `middle`."""
    span = count + 2
    first = max(min(middle - span // 2, size - span), 0)
    return range(first, min(first + span, size))
