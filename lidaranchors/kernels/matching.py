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
    shapes: Array, classes: Array, priors: Array, anchors: Array, allowed: Array, rule: int
) -> Resolved:
    """Match one frame's boxes by thresholds. The arguments are those of `find_pairs`."""
    # With a literal False, Numba would compile `find_pairs` once more.
    pairs = find_pairs(shapes, classes, priors, anchors, allowed, bool(np.bool_(False)))
    return settle(pairs, shapes, classes, priors, anchors, allowed, rule)


@kernel
def settle(
    pairs: Pairs,
    shapes: Array,
    classes: Array,
    priors: Array,
    anchors: Array,
    allowed: Array,
    rule: int,
) -> Resolved:
    """Resolve the pairs that matter, and look up the other overlaps where the rule needs them."""
    resolved = resolve(pairs, priors, len(shapes), rule)
    if rule == BEST_BOX:
        _prefer_best_box(resolved, shapes, classes, priors, anchors)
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
        options = find_pairs(listed, classes, priors, anchors, allowed, bool(np.bool_(True)))
        resolved, is_done = adopt_orphans(resolved, options, is_listed, priors)
        chosen = np.arange(len(shapes))
    return resolved


@kernel
def _prefer_best_box(
    matches: Resolved, boxes: Array, classes: Array, priors: Array, anchors: Array
) -> None:
    """Give each anchor forced below its negative threshold to the box that it overlaps most.

    That box need not have been paired with it, as neither of the reasons for a pair holds.
    """
    index, found = build_index(boxes), np.empty(len(boxes), np.int64)
    for k in range(len(matches.positive)):
        prior = priors[matches.priors[k]]
        if matches.iou[k] >= prior.negative_iou:
            continue
        cell_y, cell_x = divmod(
            (matches.positive[k] - prior.first_row) // prior.row_step, prior.cells_x
        )
        x, y = coordinate(prior.x0, prior.dx, cell_x), coordinate(prior.y0, prior.dy, cell_y)
        anchor = moved(shape_at(anchors, matches.priors[k]), x, y)
        for box in found[: find_neighbours(index, anchor, found, 0)]:
            if prior.class_index == ANY_CLASS or prior.class_index == classes[box]:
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
def nearest_anchors(
    boxes: Array, classes: Array, priors: Array, allowed: Array, out: Array
) -> None:
    """Fill (boxes, groups, K) `out`, which holds -1, with each group's nearest rows to each box.

    The distance is between centres, in 3D, and ties go to the lower row. A prior's K nearest cells
    are among the K nearest along x and the K nearest along y.
    """
    count = out.shape[2]
    distances = np.empty((out.shape[1], count))
    for box in range(len(boxes)):
        x, y, z = boxes[box, 0], boxes[box, 1], boxes[box, 2]
        distances.fill(np.inf)
        for prior in priors:
            if prior.class_index != ANY_CLASS and prior.class_index != classes[box]:
                continue
            rows, known = out[box, prior.group], distances[prior.group]
            own_y = nearest_cell(y, prior.y0, prior.dy, prior.cells_y)
            own_x = nearest_cell(x, prior.x0, prior.dx, prior.cells_x)
            radius = _search_radius(prior, own_y, own_x, count, allowed)
            for cell_y in _around(own_y, radius, prior.cells_y):
                beside = (coordinate(prior.y0, prior.dy, cell_y) - y) ** 2 + (prior.z - z) ** 2
                for cell_x in _around(own_x, radius, prior.cells_x):
                    distance = (coordinate(prior.x0, prior.dx, cell_x) - x) ** 2 + beside
                    own, rank = row_of(prior, cell_y, cell_x), count
                    if len(allowed) and not allowed[own]:
                        continue
                    while rank and (distance, own) < (known[rank - 1], rows[rank - 1]):
                        rank -= 1
                        if rank + 1 < count:
                            known[rank + 1], rows[rank + 1] = known[rank], rows[rank]
                    if rank < count:
                        known[rank], rows[rank] = distance, own


@formula
def _search_radius(prior: Any, own_y: int, own_x: int, count: int, allowed: Array) -> int:
    """Where the region cuts into the nearest cells, the next nearest may lie anywhere."""
    if len(allowed):
        for cell_y in _around(own_y, count, prior.cells_y):
            for cell_x in _around(own_x, count, prior.cells_x):
                if not allowed[row_of(prior, cell_y, cell_x)]:
                    return 2 * max(prior.cells_y, prior.cells_x)
    return count


@formula
def _around(middle: int, count: int, size: int) -> range:
    """Return the cells of an axis among which are the `count` nearest to a point in `middle`."""
    span = count + 2
    first = max(min(middle - span // 2, size - span), 0)
    return range(first, min(first + span, size))
