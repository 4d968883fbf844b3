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


@dataclass(frozen=True, eq=False)
class Targets:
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


@dataclass(frozen=True, eq=False)
class Detections:
    """One frame's detections, best first."""

    boxes: ArrayOrTensor  # (D, 7 + extra columns) float32, yaw in [-pi, pi)
    scores: ArrayOrTensor  # (D,) float32
    classes: ArrayOrTensor  # (D,) int64

    def __len__(self) -> int:
        return len(self.scores)
