"""What assignment and detection return."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..aliases import ArrayOrTensor
from ..boxes.arrays import is_tensor, like_input


class DenseTargets(NamedTuple):
    labels: ArrayOrTensor  # (N,) int64: -1 ignored, 0 background, class + 1
    deltas: ArrayOrTensor  # (N, code size) float32, 0 off the positives
    direction: ArrayOrTensor  # (N,) int64, 0 off the positives


class Matches(NamedTuple):
    """Which anchor learns which box. Rows in neither `positive` nor `ignored` are background."""

    positive: ArrayOrTensor  # (P,) anchor rows, each once
    box_index: ArrayOrTensor  # (P,)
    iou: ArrayOrTensor  # (P,) of the two
    ignored: ArrayOrTensor = ()  # anchor rows


class Overlaps(NamedTuple):
    """Pairs of a box and an anchor, in order of box."""

    box_index: ArrayOrTensor
    rows: ArrayOrTensor
    iou: ArrayOrTensor


class Targets(NamedTuple):
    """One frame's training targets. Rows in neither `positive` nor `ignored` are background."""

    anchor_count: int
    positive: ArrayOrTensor  # (P,) anchor rows, ascending; the next five have one entry for each
    classes: ArrayOrTensor
    box_index: ArrayOrTensor
    iou: ArrayOrTensor  # with that box, by the config's matching IoU
    deltas: ArrayOrTensor
    direction: ArrayOrTensor  # all 0 if the config has no direction bins
    ignored: ArrayOrTensor  # rows between the thresholds or outside the region, ascending

    def dense(self) -> DenseTargets:
        """Return one entry per anchor, scattered where the targets are: on their device."""
        labels = self._scatter(self.classes + 1)
        labels[self.ignored] = -1
        return DenseTargets(labels, self._scatter(self.deltas), self._scatter(self.direction))

    def _scatter(self, values: ArrayOrTensor) -> ArrayOrTensor:
        shape = (self.anchor_count, *values.shape[1:])
        if not is_tensor(values):
            out: Any = np.zeros(shape, values.dtype)
        elif values.is_cpu:  # NumPy gets its zeros from the system, which is faster than filling
            out = like_input(np.zeros(shape, values.numpy().dtype), values)
        else:
            out = values.new_zeros(shape)
        out[self.positive] = values
        return out


@dataclass(eq=False)  # not frozen, as Lightning refuses to move such a class between devices
class Detections:
    """One frame's detections, best first."""

    boxes: ArrayOrTensor  # (D, 7 + extra columns) float32, or as the anchors; yaw in [-pi, pi)
    scores: ArrayOrTensor  # (D,) float32
    classes: ArrayOrTensor  # (D,) int64

    def __len__(self) -> int:
        return len(self.scores)
