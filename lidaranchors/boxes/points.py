"""Which points lie in which boxes."""

from __future__ import annotations

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels.points import Raster, draw_boxes, list_points, locate_points
from ..kernels.threads import run_split
from .arrays import as_boxes, as_points, like_input
from .devices import all_like_input, is_for_gpu_kernels


def points_in_boxes(points: ArrayOrTensor, boxes: ArrayOrTensor) -> ArrayOrTensor:
    """Return the first box that holds each point. A point on a face is inside.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.

    Returns
    -------
    (P,) int64 array or tensor
        An index into `boxes`, or -1.

    Examples
    --------
    >>> points_in_boxes([[1, 0, 0], [5, 0, 0]], [[0, 0, 0, 4, 2, 1, 0]])
    array([ 0, -1])
    """
    return _locate(points, boxes, 0)


def count_points(points: ArrayOrTensor, boxes: ArrayOrTensor) -> ArrayOrTensor:
    """Return how many points each box holds. A point counts for every box that holds it.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.

    Returns
    -------
    (N,) int64 array or tensor
        Points on a face count.

    Examples
    --------
    >>> count_points([[1, 0, 0], [2, 0, 0]], [[0, 0, 0, 4, 2, 1, 0], [3, 0, 0, 2, 2, 1, 0]])
    array([2, 1])
    """
    return _locate(points, boxes, 1)


def point_box_pairs(
    points: ArrayOrTensor, boxes: ArrayOrTensor
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """Return all pairs of a point and a box that holds it.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.

    Returns
    -------
    point_indices, box_indices : (K,) int64 arrays or tensors
        Box by box, with each box's points in order.

    Examples
    --------
    >>> point_box_pairs([[1, 0, 0], [2, 0, 0]], [[0, 0, 0, 4, 2, 1, 0], [3, 0, 0, 2, 2, 1, 0]])
    (array([0, 1, 1]), array([0, 0, 1]))
    """
    cloud, raster, first_box, counts = _on_host(points, boxes)
    pairs = list_points(cloud, raster, first_box, counts), np.repeat(np.arange(len(counts)), counts)
    point_index, box_index = all_like_input(pairs, points, boxes)
    return point_index, box_index


def _locate(points: ArrayOrTensor, boxes: ArrayOrTensor, wanted: int) -> ArrayOrTensor:
    """Return each point's first box if `wanted` is 0, and each box's count if it is 1."""
    if is_for_gpu_kernels(points, boxes):
        from . import gpu, tensors

        placement = tensors.Placement(points=points, boxes=boxes)
        return gpu.locate_points(placement.rows("points", 3, False), placement.rows("boxes"))[
            wanted
        ]
    _, _, *results = _on_host(points, boxes)
    return like_input(results[wanted], points, boxes)


def _on_host(points: ArrayOrTensor, boxes: ArrayOrTensor) -> tuple[Array, Raster, Array, Array]:
    """Return the checked points, the boxes' raster, each point's first box and each box's count."""
    cloud = as_points(points)
    raster = draw_boxes(as_boxes(boxes, "boxes"))
    first_box = np.empty(len(cloud), np.int64)
    counts = run_split(locate_points, len(cloud), 5 * len(cloud), cloud, raster, first_box)
    return cloud, raster, first_box, sum(counts[1:], counts[0])
