"""Adaptive training sample selection: each box sets its own threshold from its nearest anchors."""

import itertools
from collections.abc import Iterator

import numpy as np

from ..aliases import Array
from ..config.sections import Matching
from ..kernels import matching
from ..kernels.forcing import Pairs, Resolved
from .layout import Layout
from .matcher import Matcher

_MARGIN = 1e-6  # so that candidates of one IoU do not all pass


class AtssMatcher(Matcher):
    """A candidate passes at the IoUs' mean plus their deviation, if its centre is in the box."""

    def __init__(self, layout: Layout, rules: Matching) -> None:
        priors = layout.priors.copy()
        priors["negative_iou"] = 1.0  # so that a search finds only each box's best anchors
        super().__init__(priors, layout.allowed, rules)
        self._layout, self._passed_priors = layout, self._priors.copy()
        # What is listed has passed, and nothing lies between two thresholds.
        self._passed_priors["positive_iou"] = self._passed_priors["negative_iou"] = 1e-300
        self._sorted_places = np.argsort(np.argsort(priors["group"], kind="stable"))

    def _passing(self, boxes: Array, classes: Array) -> tuple[Array, Array, Array]:
        """Return the box, the row and the IoU of each candidate that passes."""
        rows = self.nearest(boxes, classes, self._rules.atss_candidates)
        exists, ious = rows >= 0, np.zeros(rows.shape)
        owners = np.nonzero(exists)[0]
        own, anchors = boxes[owners], self._layout.anchors_at(rows[exists])
        ious[exists] = matching.paired_ious(self.shapes(anchors), self.shapes(own))

        counts = exists.sum(axis=2, keepdims=True)
        means = ious.sum(axis=2, keepdims=True) / np.maximum(counts, 1)
        squares = (exists * (ious - means) ** 2).sum(axis=2, keepdims=True)
        is_high = ious >= means + np.sqrt(squares / np.maximum(counts - 1, 1)) + _MARGIN

        (east, north), c, s = (anchors - own[:, :7])[:, :2].T, np.cos(own[:, 6]), np.sin(own[:, 6])
        length, width = own[:, [4, 3] if self._rules.atss_swaps_sides else [3, 4]].T
        is_inside = (abs(east * c + north * s) <= length / 2) & (
            abs(north * c - east * s) <= width / 2
        )
        passes = is_high[exists] & is_inside
        return owners[passes], rows[exists][passes], ious[exists][passes]

    def _best(self, boxes: Array, classes: Array) -> Pairs:
        """Return each box's one best anchor of each group: of equals, the lowest row."""
        pairs = self.pairs(boxes, classes)
        groups = self._priors["group"][pairs.priors]
        order = np.lexsort((pairs.rows, groups, pairs.boxes))
        order = order[pairs.is_best[order]]
        is_first = np.diff(pairs.boxes[order], prepend=-1) | np.diff(groups[order], prepend=-1) != 0
        return Pairs(*(column[order[is_first]] for column in pairs))

    def match(self, boxes: Array, classes: Array) -> Resolved:
        owners, rows, ious = self._passing(boxes, classes)
        priors = self._sorted_places[self._layout.priors_at(rows)]
        lists = [Pairs(rows, owners, priors, ious, np.zeros(len(rows), bool))]
        lists += [] if self._rules.forced == "none" else [self._best(boxes, classes)]
        types = (np.int32, np.int32, np.int32, float, bool)
        columns = [np.concatenate(c, dtype=t) for *c, t in zip(*lists, types, strict=True)]
        order = np.argsort(columns[1], kind="stable")
        pairs = Pairs(*(column[order] for column in columns))
        _, anchors, allowed = self._lattice
        lattice = self._passed_priors, anchors, allowed
        return matching.settle(pairs, self.shapes(boxes), classes, *lattice, self._rule)

    def passes(self, boxes: Array, classes: Array, matches: Resolved) -> Array:
        owners, rows, _ = self._passing(boxes, classes)
        return np.isin(
            matches.positive * len(boxes) + matches.box_index, rows * len(boxes) + owners
        )

    def match_frames(self, boxes: Array, classes: Array, starts: Array) -> Iterator[Array]:
        for start, stop in itertools.pairwise(starts.tolist()):
            frame = boxes[start:stop], classes[start:stop]
            matches = self.match(*frame)
            columns = [start + matches.box_index, matches.positive, self.passes(*frame, matches)]
            yield np.column_stack(columns)
