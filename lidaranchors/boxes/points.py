"""Which points lie in which boxes."""

import numpy as np

from ..aliases import ArrayOrTensor
from ..kernels.points import draw_boxes, locate_points
from ..kernels.threads import run_split
from .arrays import as_boxes, as_rows, is_for_gpu_kernels, like_input, result_dtype, to_numpy


def points_in_boxes(points: ArrayOrTensor, boxes: ArrayOrTensor) -> ArrayOrTensor:
    """Return, for each of (P, 3+) points, the index of the first box that holds it, or -1.

    A point on a face is inside.

    >>> points_in_boxes([[1, 0, 0], [5, 0, 0]], [[0, 0, 0, 4, 2, 1, 0]])
    array([ 0, -1])
    """
    return _locate(points, boxes, 0)


def count_points(points: ArrayOrTensor, boxes: ArrayOrTensor) -> ArrayOrTensor:
    """Return how many points each box holds. A point counts for every box that holds it.

    >>> count_points([[1, 0, 0], [2, 0, 0]], [[0, 0, 0, 4, 2, 1, 0], [3, 0, 0, 2, 2, 1, 0]])
    array([2, 1])
    """
    return _locate(points, boxes, 1)


def _locate(points: ArrayOrTensor, boxes: ArrayOrTensor, wanted: int) -> ArrayOrTensor:
    """Return each point's first box if `wanted` is 0, and each box's count if it is 1."""
    if is_for_gpu_kernels(points, boxes):
        from . import gpu, tensors

        place = tensors.Placement(points=points, boxes=boxes)
        return gpu.locate_points(place.rows("points", 3, False), place.rows("boxes"))[wanted]
    cloud = to_numpy(points, "points")
    cloud = as_rows(cloud, "points", 3, dtype=result_dtype(cloud, cloud))
    raster = draw_boxes(as_boxes(boxes, "boxes"))
    first_box = np.empty(len(cloud), np.int64)
    counts = run_split(locate_points, len(cloud), 5 * len(cloud), cloud, raster, first_box)
    return like_input((first_box, sum(counts[1:], counts[0]))[wanted], points, boxes)
