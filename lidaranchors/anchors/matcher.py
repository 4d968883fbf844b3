"""Matches one frame's boxes with a layout's anchors, under a config's rules."""

from collections.abc import Iterator

import numpy as np

from ..aliases import Array
from ..config.sections import Matching
from ..kernels import forcing, matching
from ..kernels.forcing import Pairs, Resolved
from ..kernels.pairs import MAX_PAIRS, find_pairs
from ..kernels.shapes import BEV, VOLUME, to_shapes
from ..kernels.survey import match_frames

_RULES = {
    "own_anchor": forcing.OWN_ANCHOR,
    "best_box": forcing.BEST_BOX,
    "last_box": forcing.LAST_BOX,
    "none": forcing.NOT_FORCED,
}


def shapes_for(rules: Matching, boxes: Array) -> Array:
    if rules.iou == "nearest_axis":
        boxes = matching.snap_to_axes(boxes, rules.swap_at_45_deg)
    return to_shapes(boxes, VOLUME if rules.iou == "3d" else BEV)


class Matcher:
    """Matches by each anchor's two thresholds. Boxes and classes are checked already."""

    def __init__(self, priors: Array, allowed: Array, rules: Matching) -> None:
        self._rules, self._rule = rules, _RULES[rules.forced]
        self._priors = priors[np.argsort(priors["group"], kind="stable")]
        fields = ("x0", "y0", "z", "length", "width", "height", "yaw")
        anchors = self.shapes(np.column_stack([self._priors[field] for field in fields]))
        self._lattice = self._priors, anchors, allowed

    def shapes(self, boxes: Array) -> Array:
        """Return boxes as this matcher's IoU sees them."""
        return shapes_for(self._rules, boxes)

    def pairs(self, boxes: Array, classes: Array, every_overlap: bool = False) -> Pairs:
        return find_pairs(self.shapes(boxes), classes, *self._lattice, every_overlap)

    def nearest(self, boxes: Array, classes: Array, count: int) -> Array:
        """Return (M, groups, count) rows, nearest first, and -1 where there are no more."""
        priors, _, allowed = self._lattice
        shape = len(boxes), int(priors["group"].max()) + 1, count
        if shape[0] * shape[1] * shape[2] > MAX_PAIRS:
            raise ValueError("that makes over 134 million pairs of box and anchor")
        matching.nearest_anchors(boxes, classes, priors, allowed, rows := np.full(shape, -1))
        return rows

    def match(self, boxes: Array, classes: Array) -> Resolved:
        return matching.match_frame(self.shapes(boxes), classes, *self._lattice, self._rule)

    def passes(self, boxes: Array, classes: Array, matches: Resolved) -> Array:
        """Tell the positives that earned their place from those that were forced."""
        return matches.iou >= self._priors["positive_iou"][matches.priors]

    def match_frames(self, boxes: Array, classes: Array, starts: Array) -> Iterator[Array]:
        """Yield rows of (box, anchor row, passes) for the positives of many frames."""
        yield match_frames(self.shapes(boxes), classes, starts, *self._lattice, self._rule)
