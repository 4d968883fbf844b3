"""The last step of detection: NMS as a config asks for it."""

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_limit, like_input
from ..boxes.nms import METRICS
from ..config.schema import Config
from ..kernels.coding import round_boxes
from ..kernels.nms import greedy_nms, soft_nms
from .results import Detections


class Suppressor:
    def __init__(self, config: Config) -> None:
        settings = self._settings = config.detection
        own = [entry.nms_threshold for entry in config.classes.values()]
        self._thresholds = np.array([settings.nms_threshold if t is None else t for t in own])
        self._view = METRICS[settings.nms]
        self._limits = (
            as_limit(settings.max_per_class, "max_per_class"),
            as_limit(settings.max_detections, "max_detections"),
        )

    def __call__(
        self, boxes: Array, scores: Array, classes: Array, example: ArrayOrTensor
    ) -> Detections:
        """Thin out candidates that come best first; return them in the form of `example`."""
        settings = self._settings
        groups = np.zeros_like(classes) if settings.nms_across_classes else classes
        if sigma := settings.soft_nms_sigma:
            least = settings.score_threshold
            kept, scores = soft_nms(boxes, scores, groups, self._view, sigma, least, *self._limits)
        else:
            order = np.arange(len(boxes))
            kept = greedy_nms(boxes, order, groups, self._thresholds, self._view, *self._limits)
            scores = scores[kept]
        found = round_boxes(boxes.take(kept, axis=0)), scores.astype(np.float32), classes[kept]
        return Detections(*(like_input(column, example) for column in found))
