"""Matches one frame's boxes with a layout's anchors, under a config's rules."""

import numpy as np

from ..aliases import Array
from ..config.sections import Matching
from ..kernels import matching
from ..kernels.matching import Matches
from ..kernels.pairs import Pairs, find_pairs
from ..kernels.shapes import BEV, VOLUME, to_shapes
from .orphans import adopt_orphans

_RULES = {
    "own_anchor": matching.OWN_ANCHOR,
    "best_box": matching.BEST_BOX,
    "last_box": matching.LAST_BOX,
    "none": matching.NOT_FORCED,
}


def shapes_for(rules: Matching, boxes: Array) -> Array:
    if rules.iou == "nearest_axis":
        boxes = matching.snap_to_axes(boxes, rules.swap_at_45_deg)
    return to_shapes(boxes, VOLUME if rules.iou == "3d" else BEV)


class Matcher:
    def __init__(self, kinds: Array, allowed: Array, rules: Matching) -> None:
        self._rules, self.allowed = rules, allowed
        self.rule = _RULES[rules.forced]
        self.kinds = kinds[np.argsort(kinds["group"], kind="stable")]
        fields = ("x0", "y0", "z", "length", "width", "height", "yaw")
        self.anchors = self.shapes(np.column_stack([self.kinds[field] for field in fields]))

    def shapes(self, boxes: Array) -> Array:
        """Return boxes as this matcher's IoU sees them."""
        return shapes_for(self._rules, boxes)

    def passes(self, matches: Matches) -> Array:
        """Tell the positives that reach their threshold from those that were forced."""
        return matches.iou >= self.kinds["positive_iou"][matches.kinds]

    def pairs(self, shapes: Array, classes: Array, every_overlap: bool = False) -> Pairs:
        return find_pairs(shapes, classes, self.kinds, self.anchors, self.allowed, every_overlap)

    def match(self, boxes: Array, classes: Array) -> Matches:
        shapes = self.shapes(boxes)
        pairs = self.pairs(shapes, classes)
        matches = matching.resolve(pairs, self.kinds, len(boxes), self.rule)
        if self.rule == matching.BEST_BOX:
            matching.prefer_best_box(matches, shapes, classes, self.kinds, self.anchors)
        elif self.rule == matching.OWN_ANCHOR and len(matches.orphans):

            def overlaps(box: int) -> Pairs:
                one = slice(box, box + 1)
                return self.pairs(shapes[one], classes[one], every_overlap=True)

            matches = adopt_orphans(matches, overlaps, self.kinds["min_forced_iou"])
        return matches
