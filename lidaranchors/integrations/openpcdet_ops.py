"""OpenPCDet's compiled functions, under their names. Most fill a tensor that they are given."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..aliases import Array
from ..boxes.iou import intersection_bev, iou_bev
from ..boxes.nms import nms
from ..boxes.points import point_box_pairs, points_in_boxes

_CPU_MARGIN, _GPU_MARGIN = 1e-2, 1e-5  # metres by which their boxes hold more, but not in z
_LARGEST = 1e15


def _sound(boxes: Tensor, margin: float = 0.0) -> Tensor:
    """Theirs never raise, so a diverged box becomes an empty one."""
    boxes = boxes.detach().where((boxes.abs() < _LARGEST).all(dim=1, keepdim=True), 0)
    boxes[:, 3:6] = boxes[:, 3:6].abs()
    if margin:
        boxes[:, 3:5] += 2 * margin * (boxes[:, 3:4] > 0)  # padding stays empty
    return boxes


def _filling(measure: Callable[..., Any], paired: bool = False) -> Callable[..., int]:
    def fill(a: Tensor, b: Tensor, out: Tensor) -> int:
        out.copy_(measure(_sound(a), _sound(b), paired=paired).view_as(out))
        return 1

    return fill


def _suppressing(metric: str) -> Callable[..., int]:
    def suppress(boxes: Tensor, keep: Tensor, threshold: float) -> int:
        rows = _sound(boxes.cpu()).numpy()  # best first
        kept = nms(rows, -np.arange(len(rows), dtype=float), threshold, metric=metric)
        keep[: len(kept)] = torch.from_numpy(kept)
        return len(kept)

    return suppress


class IouAndNms:
    boxes_iou_bev_gpu = boxes_iou_bev_cpu = _filling(iou_bev)
    boxes_aligned_iou_bev_cpu = _filling(iou_bev, paired=True)
    boxes_overlap_bev_gpu = _filling(intersection_bev)
    boxes_aligned_overlap_bev_gpu = _filling(intersection_bev, paired=True)
    paired_boxes_overlap_bev_gpu = _filling(intersection_bev, paired=True)
    nms_gpu = _suppressing("bev")
    nms_normal_gpu = _suppressing("unrotated")


class PointsInBoxes:
    @staticmethod
    def points_in_boxes_cpu(boxes: Tensor, points: Tensor, is_inside: Tensor) -> int:
        members, owners = point_box_pairs(_finite(points), _sound(boxes, _CPU_MARGIN))
        is_inside.zero_()[owners, members] = 1
        return 1

    @staticmethod
    def points_in_boxes_gpu(boxes: Tensor, points: Tensor, first_boxes: Tensor) -> int:
        for own, cloud, out in zip(boxes, points, first_boxes, strict=True):
            out.copy_(points_in_boxes(_finite(cloud), _sound(own, _GPU_MARGIN)))
        return 1


def _finite(points: Tensor) -> Tensor:
    return points.detach().nan_to_num(_LARGEST, _LARGEST, -_LARGEST)


class Evaluation:
    @staticmethod
    def rotate_iou_gpu_eval(
        boxes: Array, query_boxes: Array, criterion: int = -1, device_id: int = 0
    ) -> Array:
        """Take (N, 5) and (K, 5) as x, y, two sides and a clockwise angle; return (N, K).

        The shared area is divided by the union for criterion -1, by the query's area for 0, by
        the box's for 1, and otherwise not at all.
        """
        a, b = (_from_rectangles(own) for own in (boxes, query_boxes))
        if criterion == -1:
            return iou_bev(a, b).astype(np.float32)
        areas = {0: b[:, 3] * b[:, 4], 1: (a[:, 3] * a[:, 4])[:, None]}.get(criterion, 1.0)
        return (intersection_bev(a, b) / np.where(areas, areas, 1.0)).astype(np.float32)


def _from_rectangles(rectangles: Array) -> Array:
    boxes = np.ones((len(rectangles), 7))
    boxes[:, [0, 1, 3, 4, 6]] = rectangles * [1, 1, 1, 1, -1]
    return _sound(torch.from_numpy(boxes)).numpy()
