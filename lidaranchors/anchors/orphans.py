"""Finds an anchor for each box whose best anchors all went to its neighbours."""

from collections.abc import Callable, Iterator

import numpy as np

from ..aliases import Array
from ..kernels.matching import Matches
from ..kernels.pairs import Pairs

_Claim = tuple[int, float, int]  # box, IoU, kind


def adopt_orphans(
    matches: Matches, overlaps: Callable[[int], Pairs], min_forced_ious: Array
) -> Matches:
    """Give each orphan the best anchor that is free, or that its holder can spare.

    If there is none, a holder moves on to another of its anchors, and so on down the shortest
    chain. This is bipartite matching by augmenting paths, so a box is left out only where the
    boxes outnumber the anchors that they overlap.
    """
    changes: dict[int, _Claim] = {}  # by row
    holdings = np.bincount(matches.box_index, minlength=matches.orphans.max() + 1).tolist()
    hopeless: set[int] = set()  # boxes from which no chain reaches a spare anchor

    def options(box: int) -> Iterator[tuple[int, int, _Claim]]:
        """Yield the rows that a box overlaps, best first, each with its holder or else -1."""
        pairs = overlaps(box)
        order = np.lexsort((pairs.rows, -pairs.ious))
        order = order[(pairs.ious >= min_forced_ious[pairs.kinds])[order]]
        rows = pairs.rows[order]
        places = np.searchsorted(matches.positive, rows).clip(max=len(matches.positive) - 1)
        holders = np.where(matches.positive[places] == rows, matches.box_index[places], -1)
        columns = (c.tolist() for c in (rows, holders, pairs.ious[order], pairs.kinds[order]))
        for row, holder, iou, kind in zip(*columns, strict=True):
            yield row, changes[row][0] if row in changes else holder, (box, iou, kind)

    def adopt(orphan: int) -> None:
        reached_by: dict[int, tuple[int, _Claim] | None] = {orphan: None}
        queue = [orphan]
        for box in queue:
            for row, holder, claim in options(box):
                if holder < 0 or holdings[holder] > 1:
                    holdings[holder] -= holder >= 0
                    holdings[orphan] += 1
                    move: tuple[int, _Claim] | None = row, claim
                    while move:
                        changes[move[0]] = move[1]
                        move = reached_by[move[1][0]]
                    return
                if holder not in reached_by and holder not in hopeless:
                    reached_by[holder] = row, claim
                    queue.append(holder)
        hopeless.update(queue)

    for orphan in matches.orphans.tolist():
        adopt(orphan)
    if not changes:
        return matches
    # The changes come first, so that they win where a row is listed twice.
    positive, firsts = np.unique(np.append(list(changes), matches.positive), return_index=True)
    boxes, ious, kinds = (
        np.concatenate([new, old], dtype=old.dtype)[firsts]
        for new, old in zip(zip(*changes.values(), strict=True), matches[1:4], strict=True)
    )
    ignored = matches.ignored[np.isin(matches.ignored, list(changes), invert=True)]
    left_out = np.array([box for box in matches.orphans.tolist() if not holdings[box]], np.int64)
    return Matches(positive, boxes, ious, kinds, ignored, left_out)
