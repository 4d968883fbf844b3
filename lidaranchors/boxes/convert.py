"""Corners of boxes, and other projects' box conventions."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels.shapes import VOLUME, corner_points, to_shapes
from .arrays import as_boxes, choose, like_input, result_dtype, stays_in_torch, to_numpy


class _Convention(NamedTuple):
    z_is_bottom: bool = False
    legacy_axes: bool = False  # width before length; the angle turns clockwise from -y


_CONVENTIONS = {
    "lidaranchors": _Convention(),
    "openpcdet": _Convention(),
    "waymo": _Convention(),
    "mmdet3d": _Convention(z_is_bottom=True),
    "mmdet3d_0x": _Convention(z_is_bottom=True, legacy_axes=True),
    "second": _Convention(legacy_axes=True),
}


def corners(boxes: ArrayOrTensor) -> ArrayOrTensor:
    """Return the corners of boxes.

    Parameters
    ----------
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.

    Returns
    -------
    (N, 8, 3) array or tensor
        In metres. The first four are the bottom face, anticlockwise from above: front left, rear
        left, rear right, front right. The last four lie above them in the same order.

    Examples
    --------
    >>> corners([[0, 0, 0, 4, 2, 1, 0]])[0, :2]
    array([[ 2. ,  1. , -0.5],
           [-2. ,  1. , -0.5]])
    """
    if stays_in_torch(boxes):
        from . import tensors

        placement = tensors.Placement(boxes=boxes)
        return placement.result(tensors.corners(placement.rows("boxes")))
    given = to_numpy(boxes, "boxes")
    shapes = to_shapes(as_boxes(given, "boxes"), VOLUME)
    out = np.empty((len(shapes), 8, 3), result_dtype(given, given))
    corner_points(shapes, out)
    return like_input(out, boxes)


def convert_boxes(
    boxes: ArrayOrTensor, source: str = "lidaranchors", target: str = "lidaranchors"
) -> ArrayOrTensor:
    """Return a copy of (N, 7+) LiDAR-frame boxes in another convention. Yaw is not wrapped.

    | Name                           | Columns         | z is   | Angle         |
    |--------------------------------|-----------------|--------|---------------|
    | lidaranchors, openpcdet, waymo | x y z l w h yaw | centre | yaw           |
    | mmdet3d (1.x)                  | x y z l w h yaw | bottom | yaw           |
    | mmdet3d_0x                     | x y z w l h r   | bottom | r = -yaw - π/2 |
    | second (second.pytorch)        | x y z w l h r   | centre | r = -yaw - π/2 |

    Parameters
    ----------
    boxes : (N, 7+) array or tensor
        In the convention `source`.
    source, target : str
        Names from the table.

    Returns
    -------
    (N, 7+) array or tensor
        Further columns are as given.

    Examples
    --------
    >>> convert_boxes([[0, 0, -1, 4, 2, 2, 0]], source="mmdet3d")
    array([[0., 0., 0., 4., 2., 2., 0.]])
    """
    old, new = choose(_CONVENTIONS, source, "source"), choose(_CONVENTIONS, target, "target")
    if stays_in_torch(boxes):
        from . import tensors

        placement = tensors.Placement(boxes=boxes)
        return placement.result(_converted(placement.rows("boxes").clone(), old, new))
    given = to_numpy(boxes, "boxes")
    out = _converted(as_boxes(given, "boxes").copy(), old, new)
    return like_input(out.astype(result_dtype(given, given), copy=False), boxes)


def _converted(out: ArrayOrTensor, old: _Convention, new: _Convention) -> ArrayOrTensor:
    if old.z_is_bottom != new.z_is_bottom:
        out[:, 2] += out[:, 5] * (0.5 if old.z_is_bottom else -0.5)
    if old.legacy_axes != new.legacy_axes:
        out[:, [3, 4]] = out[:, [4, 3]]
        out[:, 6] = -out[:, 6] - math.pi / 2
    return out


def wrap_angles(angles: Array, period: float = math.tau) -> Array:
    """Return angles in [-period / 2, period / 2)."""
    return angles - period * np.floor(angles / period + 0.5)
