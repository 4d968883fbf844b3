"""Image boxes, as pixel corners x1, y1, x2, y2. To the rest, they are BEV boxes with no yaw."""

import math
from collections.abc import Sequence

import numpy as np

from ..aliases import ArrayOrTensor
from .arrays import as_rows, is_tensor, like_input, to_numpy
from .coding import decode, encode

_LARGEST_LOG_RATIO = math.log(1000 / 16)  # as in Faster R-CNN
_PLANAR = [0, 1, 3, 4]  # the columns of a box, or of its offsets, that an image has


def _widened(values: ArrayOrTensor, name: str) -> ArrayOrTensor:
    """Return (N, 4) values in the planar columns of (N, 7) zeros. A tensor keeps its gradient."""
    given = to_numpy(values, name)
    if (rows := as_rows(given, name, 4)).shape[1] != 4:
        raise ValueError(f"{name} must have shape (N, 4), not {given.shape}")
    wide = np.zeros((len(rows), 7), np.float32 if given.dtype == np.float32 else float)
    wide = like_input(wide, values)
    wide[:, _PLANAR] = values.reshape(-1, 4).to(wide.dtype) if is_tensor(values) else rows
    return wide


def from_image_boxes(corners: ArrayOrTensor, name: str = "boxes") -> ArrayOrTensor:
    """Return (N, 4) pixel corners as (N, 7) boxes of unit height, for `iou_bev` and `nms`.

    >>> from_image_boxes([[10, 20, 40, 60]])
    array([[25., 40.,  0., 30., 40.,  1.,  0.]])
    """
    boxes = _widened(corners, name)
    boxes[:, 3:5] -= boxes[:, :2]
    boxes[:, :2] += boxes[:, 3:5] / 2
    boxes[:, 5] = 1
    as_rows(boxes, name, 7, True)
    return boxes


def _units(anchors: ArrayOrTensor, weights: Sequence[float]) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """Return what turns our offsets into an image's: for the centre, and then for the size."""
    if len(weights) != 4 or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(f"weights must be four positive numbers, not {weights}")
    sides, factors = anchors[:, 3:5].clip(1e-5, None), like_input(np.array(weights, "f4"), anchors)
    # Ours go by the anchor's diagonal, and an image's by its width and its height.
    return (sides**2).sum(1)[:, None] ** 0.5 / sides * factors[:2], factors[2:]


def _alike(values: ArrayOrTensor, other: ArrayOrTensor) -> ArrayOrTensor:
    return values if is_tensor(values) else like_input(values, other)


def encode_image(
    boxes: ArrayOrTensor, anchors: ArrayOrTensor, *, weights: Sequence[float] = (1, 1, 1, 1)
) -> ArrayOrTensor:
    """Return Δx / width, Δy / height and the two log size ratios, times `weights`.

    Boxes and anchors are (N, 4) corners. RoI heads and SSD use the weights (10, 10, 5, 5).

    >>> encode_image([[10, 0, 30, 10]], [[0, 0, 20, 10]])
    array([[0.5, 0. , 0. , 0. ]])
    """
    bases = _alike(from_image_boxes(anchors, "anchors"), boxes)
    deltas = encode(from_image_boxes(boxes), bases)[:, _PLANAR]
    centre, size = _units(bases, weights)
    deltas[:, :2] *= centre
    deltas[:, 2:] *= size
    return deltas


def decode_image(
    deltas: ArrayOrTensor, anchors: ArrayOrTensor, *, weights: Sequence[float] = (1, 1, 1, 1)
) -> ArrayOrTensor:
    """Invert `encode_image`. No side grows more than 62.5 times."""
    bases = _alike(from_image_boxes(anchors, "anchors"), deltas)
    given, (centre, size) = _alike(_widened(deltas, "deltas"), bases), _units(bases, weights)
    if len(given) != len(bases):
        raise ValueError(f"anchors must have {len(given)} rows, one per box, not {len(bases)}")
    offsets = 0 * given
    offsets[:, :2] = given[:, :2] / centre
    offsets[:, 3:5] = (given[:, 3:5] / size).clip(None, _LARGEST_LOG_RATIO)
    boxes = decode(offsets, bases)
    corners = boxes[:, [0, 1, 0, 1]]
    corners[:, :2] -= boxes[:, 3:5] / 2
    corners[:, 2:] += boxes[:, 3:5] / 2
    return corners
