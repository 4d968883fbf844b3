"""IoU of many boxes: candidates are packed into blocks, and each block is one vector loop."""

import numpy as np

from ..aliases import Array
from .jit import helper, kernel, stack_array
from .neighbours import build_index, find_neighbours
from .overlap import Shape, iou
from .shapes import BLOCK, fill_shapes, get_lane, put_lane, shape_at, to_shapes

_LANES = 4


@helper
def iou_with_each(
    shape: Shape, shapes: Array, chosen: Array, count: int, shape_is_first: bool, out: Array
) -> None:
    """Write to `out` the IoU of one shape with each of `shapes[chosen[:count]]`."""
    block = stack_array(9, BLOCK)
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        # Whole vectors only: a scalar remainder costs more than repeating the last box.
        padded = (size + _LANES - 1) // _LANES * _LANES
        for k in range(padded):
            put_lane(block, k, shape_at(shapes, chosen[np.uint64(start + min(k, size - 1))]))
        # The order of a pair shows in the last bit, which must not depend on the batch.
        if shape_is_first:
            for k in range(padded):
                block[8, k] = iou(shape, get_lane(block, k))
        else:
            for k in range(padded):
                block[8, k] = iou(get_lane(block, k), shape)
        for k in range(size):
            out[np.uint64(start + k)] = block[8, k]


@kernel
def iou_matrix(start: int, stop: int, a: Array, b: Array, view: int, out: Array) -> None:
    """Fill rows `start:stop` of a zeroed (N, M) matrix."""
    rows, columns, out = to_shapes(a[start:stop], view), to_shapes(b, view), out[start:stop]
    # Filing a box is cheaper than a search, so much the larger set is the one to index.
    by_row = len(rows) <= 4 * len(columns)
    queries, filed = (rows, columns) if by_row else (columns, rows)
    index = build_index(filed)
    found, ious = np.empty(len(filed), np.int64), np.empty(len(filed))
    for query in range(len(queries)):
        shape = shape_at(queries, query)
        count = find_neighbours(index, shape, found)
        iou_with_each(shape, filed, found, count, by_row, ious)
        for k in range(count):
            if by_row:
                out[query, np.uint64(found[k])] = ious[k]
            else:
                out[np.uint64(found[k]), query] = ious[k]


@kernel
def iou_paired(start: int, stop: int, a: Array, b: Array, view: int, out: Array) -> None:
    """Fill `out[start:stop]` with the IoU of `a[k]` and `b[k]`."""
    shapes = stack_array(BLOCK, 8)
    first = stack_array(8, BLOCK)
    second = stack_array(8, BLOCK)
    for low in range(start, stop, BLOCK):
        high = min(low + BLOCK, stop)
        for boxes, block in ((a, first), (b, second)):
            fill_shapes(boxes, low, high, view, shapes)
            for k in range(high - low):
                put_lane(block, k, shape_at(shapes, k))
        part = out[low:high]
        for k in range(high - low):
            part[k] = iou(get_lane(first, k), get_lane(second, k))
