"""Finds an anchor for each box whose best anchors all went to its neighbours."""

from collections import Counter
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
    held = zip(*(column.tolist() for column in matches[1:4]), strict=True)
    claims: dict[int, _Claim] = dict(zip(matches.positive.tolist(), held, strict=True))
    holdings = Counter(matches.box_index.tolist())
    hopeless: set[int] = set()  # boxes from which no chain reaches a spare anchor

    def options(box: int) -> Iterator[tuple[int, _Claim]]:
        pairs = overlaps(box)
        order = np.lexsort((pairs.rows, -pairs.ious))
        order = order[(pairs.ious >= min_forced_ious[pairs.kinds])[order]]
        columns = (column[order].tolist() for column in (pairs.rows, pairs.ious, pairs.kinds))
        return ((row, (box, iou, kind)) for row, iou, kind in zip(*columns, strict=True))

    def adopt(orphan: int) -> None:
        reached_by: dict[int, tuple[int, _Claim] | None] = {orphan: None}
        queue = [orphan]
        for box in queue:
            for row, claim in options(box):
                holder = claims[row][0] if row in claims else None
                if holder is None or holdings[holder] > 1:
                    holdings.subtract([holder])
                    holdings[orphan] += 1
                    move: tuple[int, _Claim] | None = row, claim
                    while move:
                        claims[move[0]] = move[1]
                        move = reached_by[move[1][0]]
                    return
                if holder not in reached_by and holder not in hopeless:
                    reached_by[holder] = row, claim
                    queue.append(holder)
        hopeless.update(queue)

    for orphan in matches.orphans.tolist():
        adopt(orphan)
    rows = sorted(claims)
    boxes, ious, kinds = map(np.array, zip(*map(claims.__getitem__, rows), strict=True))
    positive, left_out = np.array(rows), np.setdiff1d(matches.orphans, boxes)
    ignored = np.setdiff1d(matches.ignored, positive, assume_unique=True)
    return Matches(positive, boxes, ious, kinds.astype(np.int32), ignored, left_out)
