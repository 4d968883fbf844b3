"""CUDA kernels: a thread per pair or per point, around the same formulas as on the CPU."""

from numba import cuda

from ..aliases import Array
from .overlap import X, Y, half_extent, holds, iou
from .shapes import shape_at


@cuda.jit
def iou_matrix(a: Array, b: Array, out: Array) -> None:
    columns = b.shape[0]
    for pair in range(cuda.grid(1), a.shape[0] * columns, cuda.gridsize(1)):
        row, column = pair // columns, pair % columns
        first, second = shape_at(a, row), shape_at(b, column)
        (first_x, first_y), (second_x, second_y) = half_extent(first), half_extent(second)
        # Consumer cards are slow at float64, so spare them the pairs that are plainly apart.
        is_apart = abs(first[X] - second[X]) > 1.001 * (first_x + second_x) or abs(
            first[Y] - second[Y]
        ) > 1.001 * (first_y + second_y)
        out[row, column] = 0.0 if is_apart else iou(first, second)


@cuda.jit
def locate_points(points: Array, shapes: Array, first_box: Array, counts: Array) -> None:
    for point in range(cuda.grid(1), points.shape[0], cuda.gridsize(1)):
        first, x, y, z = -1, points[point, 0], points[point, 1], points[point, 2]
        for box in range(shapes.shape[0]):
            if holds(shape_at(shapes, box), x, y, z):
                cuda.atomic.add(counts, box, 1)
                first = box if first < 0 else first
        first_box[point] = first
