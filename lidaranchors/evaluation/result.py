"""What an evaluation gives."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..aliases import Array
from .pairing import Pairing

Curves = dict[str, dict[str, tuple[Array, Array]]]  # by class, then name: recall and precision


class FrameMatches(NamedTuple):
    """Indices into one frame's labels and detections. A box that is left out is in none."""

    matched: Array  # (K, 2): a label and its detection
    missed: Array  # labels
    false: Array  # detections


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A protocol's result. Each protocol has a subclass."""

    protocol: ClassVar[str]
    metrics: dict[str, Any]  # laid out as `docs/evaluation.md` shows for each protocol
    curves: Curves = field(repr=False)
    pairing: Pairing = field(repr=False)
    label_of: Array = field(repr=False)  # for each detection, a row of the labels, or -1

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return list(self.pairing.notes)

    @property
    def left_out(self) -> dict[str, dict[str, int]]:
        """How many "labels" and "detections" did not count, by reason."""
        return {
            side: dict(getattr(self.pairing, side).left_out) for side in ("labels", "detections")
        }

    def frame(self, frame_id: str) -> FrameMatches:
        """Return what was matched in a frame: by 3D IoU, or for nuScenes within 2 m."""
        labels, detections = self.pairing.labels, self.pairing.detections
        own, found = labels.dataset[frame_id].rows, detections.dataset[frame_id].rows
        counts, taken = detections.counts[found], self.label_of[found]
        true = np.flatnonzero(counts & (taken >= 0))
        matched = np.column_stack([taken[true] - own.start, true])
        missed = np.setdiff1d(np.flatnonzero(labels.counts[own]), matched[:, 0])
        return FrameMatches(matched, missed, np.flatnonzero(counts & (taken < 0)))

    def to_dict(self) -> dict[str, Any]:
        return {**self.metrics, "left_out": self.left_out, "notes": self.notes}
