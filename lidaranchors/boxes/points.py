"""Which points lie in which boxes."""

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels.points import draw_boxes, locate_points
from ..kernels.threads import run_split
from .arrays import as_boxes, as_rows, like_input, result_dtype, to_numpy


def points_in_boxes(points: ArrayOrTensor, boxes: ArrayOrTensor) -> ArrayOrTensor:
    """Return, for each of (P, 3+) points, the index of the first box that holds it, or -1.

    A point on a face is inside.

    >>> points_in_boxes([[1, 0, 0], [5, 0, 0]], [[0, 0, 0, 4, 2, 1, 0]])
    array([ 0, -1])
    """
    return like_input(_locate(points, boxes)[0], points, boxes)


def count_points(points: ArrayOrTensor, boxes: ArrayOrTensor) -> ArrayOrTensor:
    """Return how many points each box holds. A point counts for every box that holds it.

    >>> count_points([[1, 0, 0], [2, 0, 0]], [[0, 0, 0, 4, 2, 1, 0], [3, 0, 0, 2, 2, 1, 0]])
    array([2, 1])
    """
    return like_input(_locate(points, boxes)[1], points, boxes)


def _locate(points: ArrayOrTensor, boxes: ArrayOrTensor) -> tuple[Array, Array]:
    cloud = to_numpy(points, "points")
    cloud = as_rows(cloud, "points", 3, dtype=result_dtype(cloud, cloud))
    raster = draw_boxes(as_boxes(boxes, "boxes"))
    first_box = np.empty(len(cloud), np.int64)
    counts = run_split(locate_points, len(cloud), 5 * len(cloud), cloud, raster, first_box)
    return first_box, sum(counts[1:], counts[0])
