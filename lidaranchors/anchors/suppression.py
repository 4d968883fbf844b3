"""The last step of detection: NMS and box voting."""

from collections.abc import Sequence

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import FLOAT32, as_limit
from ..boxes.devices import all_like_input
from ..boxes.nms import METRICS
from ..config.sections import Detection
from ..kernels.coding import round_boxes, settle_yaws
from ..kernels.nms import greedy_nms, soft_nms
from ..kernels.shapes import BEV, VOLUME
from ..kernels.voting import vote
from .results import Detections

Found = tuple[Array, Array, Array]  # boxes, scores and classes
NO_DIRECTIONS = np.empty(0, np.int64)


class Suppressor:
    """`own_thresholds` has each class's NMS threshold, or None for that of the settings."""

    def __init__(
        self,
        settings: Detection,
        own_thresholds: Sequence[float | None],
        min_scores: Sequence[float],
        dtype: np.dtype,
    ) -> None:
        self._min_scores = np.array(min_scores) if any(min_scores) else None
        self._settings, self._dtype, self._view = settings, dtype, METRICS[settings.nms]
        usual = settings.nms_threshold
        self._thresholds = np.array([usual if own is None else own for own in own_thresholds])
        self._limits = (
            as_limit(settings.max_per_class, "max_per_class"),
            as_limit(settings.max_detections, "max_detections"),
        )

    def __call__(self, boxes: Array, scores: Array, classes: Array) -> Found:
        """Thin out candidates that come best first."""
        settings = self._settings
        if self._min_scores is not None:
            passes = scores > self._min_scores[classes]
            boxes, scores, classes = boxes[passes], scores[passes], classes[passes]
        groups = np.zeros_like(classes) if settings.nms_across_classes else classes
        if sigma := settings.soft_nms_sigma:
            least = settings.score_threshold
            kept, sure = soft_nms(boxes, scores, groups, self._view, sigma, least, *self._limits)
        else:
            order = np.arange(len(boxes))
            kept = greedy_nms(boxes, order, groups, self._thresholds, self._view, *self._limits)
            sure = scores[kept]
        if settings.vote_iou is None:
            found = boxes.take(kept, axis=0)
        else:
            view = VOLUME if self._view == VOLUME else BEV
            found = vote(boxes, scores, classes, kept, view, settings.vote_iou)
            settle_yaws(found, NO_DIRECTIONS, 0.0, 0)
        found = round_boxes(found) if self._dtype == FLOAT32 else found
        return found, sure.astype(np.float32), classes[kept]


def as_detections(frames: Sequence[Found], example: ArrayOrTensor) -> list[Detections]:
    """Return each frame's result in the form of `example`."""
    columns = all_like_input([column for found in frames for column in found], example)
    return [Detections(*columns[k : k + 3]) for k in range(0, len(columns), 3)]
