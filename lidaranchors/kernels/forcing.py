"""Decides, anchor by anchor, what pairs of anchor and box amount to, and which matches are forced.

Every matcher ends here, whether its pairs come from a grid, from proposals or from ATSS.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel, unsigned32
from .sorting import stable_order

# Who gets an anchor that is some box's best.
OWN_ANCHOR, BEST_BOX, LAST_BOX, NOT_FORCED = range(4)
TIE = 1e-6


class Pairs(NamedTuple):
    """In order of box. `is_best` marks anchors that tie for their box's best in their group."""

    rows: Array
    boxes: Array
    priors: Array
    ious: Array
    is_best: Array


class Resolved(NamedTuple):
    positive: Array  # rising rows
    box_index: Array
    iou: Array
    priors: Array
    ignored: Array  # rising rows
    orphans: Array  # boxes that had a best anchor, and lost them all to other boxes


@formula
def least_forced_iou(best: float, prior: Any) -> float:
    """Return the IoU from which an anchor counts as the best of a box whose best IoU is `best`."""
    return max(best - TIE, 1e-300) if best >= prior.min_forced_iou else math.inf


@kernel
def resolve(pairs: Pairs, priors: Array, box_count: int, rule: int) -> Resolved:
    order, size = stable_order(pairs.rows), len(pairs.rows)
    rows, boxes, prior_of, ious, is_best = pairs
    positive, box_index = np.empty(size, np.int64), np.empty(size, np.int64)
    matched_iou, matched_prior = np.empty(size), np.empty(size, np.int32)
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
        prior = priors[unsigned32(prior_of[top])]
        passes = ious[top] >= prior.positive_iou
        if claimed and (rule == LAST_BOX or not passes):
            top = top if rule == BEST_BOX else claim
        if claimed or passes:
            positive[positives], box_index[positives] = row, boxes[top]
            matched_iou[positives], matched_prior[positives] = ious[top], prior_of[top]
            has_anchor[boxes[top]] = True
            positives += 1
        else:
            ignored[ignores] = row
            ignores += ious[top] >= prior.negative_iou

    orphans, lost = np.empty(box_count, np.int64), 0
    for box in range(box_count):
        orphans[lost] = box
        lost += has_best[box] and not has_anchor[box]
    return Resolved(
        positive[:positives].copy(),
        box_index[:positives].copy(),
        matched_iou[:positives],
        matched_prior[:positives],
        ignored[:ignores].copy(),
        orphans[:lost],
    )


@kernel
def resolve_overlaps(
    rows: Array, boxes: Array, ious: Array, priors: Array, box_count: int, rule: int
) -> Resolved:
    """Resolve a list of every overlap, with anchors of one prior. A row's boxes must rise."""
    best, prior = np.zeros(box_count), priors[0]
    for k in range(len(rows)):
        best[boxes[k]] = max(best[boxes[k]], ious[k])
    least = np.array([least_forced_iou(own, prior) for own in best])
    is_best, matters, count = np.empty(len(rows), np.bool_), np.empty(len(rows), np.uint64), 0
    for k in range(len(rows)):
        is_best[k], matters[count] = ious[k] >= least[boxes[k]], k
        count += is_best[k] | (ious[k] >= prior.negative_iou)
    resolved = resolve(
        _listed(rows, boxes, ious, is_best, matters[:count]), priors, box_count, rule
    )
    if rule == OWN_ANCHOR and len(resolved.orphans):
        options = _listed(rows, boxes, ious, is_best, stable_order(boxes))
        return adopt_orphans(resolved, options, np.ones(box_count, np.bool_), priors)[0]
    return resolved


@formula
def _listed(rows: Array, boxes: Array, ious: Array, is_best: Array, chosen: Array) -> Pairs:
    priors = np.zeros(len(chosen), np.int32)
    return Pairs(rows[chosen], boxes[chosen], priors, ious[chosen], is_best[chosen])


@kernel
def adopt_orphans(
    resolved: Resolved, options: Pairs, is_listed: Array, priors: Array
) -> tuple[Resolved, bool]:
    """Give each orphan the best anchor that is free, or that its holder can spare.

    If there is none, a holder moves on to another of its anchors, and so on down the shortest
    chain. This is bipartite matching by augmenting paths, so a box is left out only where the
    boxes outnumber the anchors that they overlap.

    `options` has every overlap of the boxes that `is_listed` flags. If a chain leads to another
    box, nothing is changed, and the second result is False.
    """
    seats, rows = _number_seats(resolved.positive, options.rows)
    held, wanted = seats[: len(resolved.positive)], seats[len(resolved.positive) :]
    holders, ious = np.full(len(rows), -1), np.zeros(len(rows))
    seat_priors, holdings = np.zeros(len(rows), np.int32), np.zeros(len(is_listed), np.int64)
    for k in range(len(held)):
        holders[held[k]], ious[held[k]] = resolved.box_index[k], resolved.iou[k]
        seat_priors[held[k]] = resolved.priors[k]
        holdings[resolved.box_index[k]] += 1
    starts = np.zeros(len(is_listed) + 1, np.int64)
    for box in options.boxes:
        starts[box + 1] += 1
    for box in range(len(is_listed)):
        starts[box + 1] += starts[box]

    # A box stays met after a search that fails, as no chain from it reaches a spare anchor.
    is_met, queue = np.zeros(len(is_listed), np.bool_), np.empty(len(is_listed), np.int64)
    reached_by = np.full(len(is_listed), -1)  # the option that would take the box's anchor
    for orphan in resolved.orphans:
        queue[0], is_met[orphan], reached_by[orphan] = orphan, True, -1
        done, queued, move = 0, 1, -1
        while done < queued and move < 0:
            box, done, first_new = queue[done], done + 1, queued
            if not is_listed[box]:
                return resolved, False
            for option in range(starts[box], starts[box + 1]):
                holder = holders[wanted[option]]
                if options.ious[option] < priors[options.priors[option]].min_forced_iou:
                    continue
                if holder < 0 or holdings[holder] > 1:
                    move = option if move < 0 or _is_better(options, option, move) else move
                elif not is_met[holder]:
                    is_met[holder], reached_by[holder], place = True, option, queued
                    while place > first_new and _is_better(
                        options, option, reached_by[queue[place - 1]]
                    ):
                        queue[place], place = queue[place - 1], place - 1
                    queue[place], queued = holder, queued + 1
        if move >= 0:
            for box in queue[:queued]:
                is_met[box] = False
            if holders[wanted[move]] >= 0:
                holdings[holders[wanted[move]]] -= 1
            holdings[orphan] += 1
        while move >= 0:
            seat, box = wanted[move], options.boxes[move]
            holders[seat], ious[seat], seat_priors[seat] = (
                box,
                options.ious[move],
                options.priors[move],
            )
            move = reached_by[box]

    count = 0
    for seat in range(len(rows)):
        rows[count], ious[count], seat_priors[count] = rows[seat], ious[seat], seat_priors[seat]
        holders[count] = holders[seat]
        count += holders[count] >= 0
    ignored, none = _without(resolved.ignored, rows[:count]), np.empty(0, np.int64)
    return Resolved(
        rows[:count].copy(),
        holders[:count].copy(),
        ious[:count],
        seat_priors[:count],
        ignored,
        none,
    ), True


@helper
def _is_better(options: Pairs, first: int, second: int) -> bool:
    a, b = options.ious[first], options.ious[second]
    return a > b or (a == b and options.rows[first] < options.rows[second])


@formula
def _number_seats(held: Array, wanted: Array) -> tuple[Array, Array]:
    """Return a number for each row of both lists, one for equal rows, and each number's row."""
    listed = np.empty(len(held) + len(wanted), np.int32)
    for k in range(len(listed)):
        listed[k] = held[k] if k < len(held) else wanted[k - len(held)]
    seats, rows, count = np.empty(len(listed), np.int64), np.empty(len(listed), np.int64), 0
    for k in stable_order(listed):
        if count == 0 or rows[count - 1] != listed[k]:
            rows[count], count = listed[k], count + 1
        seats[k] = count - 1
    return seats, rows[:count]


@formula
def _without(rows: Array, others: Array) -> Array:
    """Return the rows that are not among the others. Both rise."""
    kept, count, at = np.empty(len(rows), np.int64), 0, 0
    for row in rows:
        while at < len(others) and others[at] < row:
            at += 1
        kept[count] = row
        count += at == len(others) or others[at] != row
    return kept[:count]
