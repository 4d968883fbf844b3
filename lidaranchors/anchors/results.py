"""What assignment and detection return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..aliases import ArrayOrTensor
from ..boxes.arrays import is_tensor, like_input


class DenseTargets(NamedTuple):
    """`Targets` with one entry for each of the N anchors.

    Attributes
    ----------
    labels : (N,) int64
        -1 if ignored, 0 for background, or else the class plus 1.
    deltas : (N, code size) float32
        0 off the positives.
    direction : (N,) int64
        0 off the positives.

    Examples
    --------
    >>> import lidaranchors as la
    >>> grid = la.AnchorGrid("kitti")
    >>> grid.assign([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"]).dense().labels.shape
    (321408,)
    """

    labels: ArrayOrTensor
    deltas: ArrayOrTensor
    direction: ArrayOrTensor


class Matches(NamedTuple):
    """Which anchor learns which box. An anchor neither `positive` nor `ignored` is background.

    Attributes
    ----------
    positive : (P,) int
        Anchor indices, each once.
    box_index : (P,) int
        The box that each learns.
    iou : (P,) float
        Of the two.
    ignored : (I,) int
        Anchor indices.

    Examples
    --------
    >>> Matches([7, 9], [0, 0], [0.7, 0.6]).ignored
    ()
    """

    positive: ArrayOrTensor
    box_index: ArrayOrTensor
    iou: ArrayOrTensor
    ignored: ArrayOrTensor = ()


class Overlaps(NamedTuple):
    """Pairs of a box and an anchor, in order of box.

    Attributes
    ----------
    box_index, rows : (K,) int64
        The box's index and the anchor's.
    iou : (K,) float
        Above 0.

    Examples
    --------
    >>> import lidaranchors as la
    >>> grid = la.AnchorGrid("kitti")
    >>> bool(grid.overlaps([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"]).iou.min() > 0)
    True
    """

    box_index: ArrayOrTensor
    rows: ArrayOrTensor
    iou: ArrayOrTensor


class Targets(NamedTuple):
    """One frame's training targets. An anchor neither `positive` nor `ignored` is background.

    Attributes
    ----------
    anchor_count : int
        N, the number of all anchors.
    positive : (P,) int64
        Anchor indices, rising.
    classes, box_index : (P,) int64
        The class and the index of the label that each learns.
    iou : (P,) float32
        With that label, by the config's matching IoU.
    deltas : (P, code size) float32
        The offsets to regress.
    direction : (P,) int64
        Direction bins; all 0 if the config has none.
    ignored : (I,) int64
        Anchor indices between the thresholds or outside the region, rising.

    Examples
    --------
    >>> import lidaranchors as la
    >>> grid = la.AnchorGrid("kitti")
    >>> grid.assign([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"]).deltas.shape
    (10, 7)
    """

    anchor_count: int
    positive: ArrayOrTensor
    classes: ArrayOrTensor
    box_index: ArrayOrTensor
    iou: ArrayOrTensor
    deltas: ArrayOrTensor
    direction: ArrayOrTensor
    ignored: ArrayOrTensor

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
    """One frame's detections, best first.

    Attributes
    ----------
    boxes : (D, 7 + extra columns) float32
        In metres and radians, with yaw in [-π, π). They are float64 where the anchors are.
    scores : (D,) float32
        From 0 to 1.
    classes : (D,) int64
        Indices into the config's `class_names`.

    Examples
    --------
    >>> len(Detections(np.ones((1, 7)), np.ones(1), np.zeros(1, int)))
    1
    """

    boxes: ArrayOrTensor
    scores: ArrayOrTensor
    classes: ArrayOrTensor

    def __len__(self) -> int:
        return len(self.scores)
