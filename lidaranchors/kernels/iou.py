"""IoU of many boxes: candidate pairs are listed, then worked off eight at a time."""

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel, unsigned
from .lanes import WIDTH, store
from .neighbours import build_index, find_neighbours
from .overlap import iou, shared_by
from .shapes import UNROTATED, shape_at, shapes_at, to_shapes

_BATCH = 256  # pairs that fit the first-level cache


@formula
def pair_lists(count: int) -> tuple[Array, Array, Array]:
    """Return room for the two boxes and the IoU of `count` pairs."""
    room = np.empty((3, count + WIDTH), np.int64)
    return room[0], room[1], room[2].view(np.float64)


@helper
def iou_of_pairs(a: Array, in_a: Array, b: Array, in_b: Array, count: int, out: Array) -> None:
    """Write the IoU of shapes `a[in_a[k]]` and `b[in_b[k]]` to `out[k]`, for k below `count`.

    The three lists are from `pair_lists`, or have WIDTH spare entries.
    """
    for spare in range(WIDTH):
        in_a[count + spare], in_b[count + spare] = in_a[max(count - 1, 0)], 0
    for start in range(0, count, WIDTH):
        store(out, start, iou(shapes_at(a, in_a, start), shapes_at(b, in_b, start)))


@kernel
def iou_matrix(start: int, stop: int, a: Array, b: Array, view: int, out: Array) -> None:
    """Fill rows `start:stop` of an (N, M) matrix."""
    first, second, out = to_shapes(a[start:stop], view), to_shapes(b, view), out[start:stop]
    out.fill(0)
    # Filing a box is cheaper than a search, so a much larger set is the one to index.
    by_row = len(first) <= 4 * len(second)
    queries, filed = (first, second) if by_row else (second, first)
    index = build_index(filed)
    asked, found, ious = pair_lists(_BATCH + len(filed))
    rows, columns = (asked, found) if by_row else (found, asked)
    count = 0
    for query in range(len(queries)):
        before, count = count, find_neighbours(index, shape_at(queries, query), found, count)
        for k in range(unsigned(before), unsigned(count)):
            asked[k] = query
        if count >= _BATCH or query == len(queries) - 1:
            iou_of_pairs(first, rows, second, columns, count, ious)
            for k in range(count):
                out[unsigned(rows[k]), unsigned(columns[k])] = ious[k]
            count = 0


@kernel
def iou_paired(start: int, stop: int, a: Array, b: Array, view: int, out: Array) -> None:
    """Fill `out[start:stop]` with the IoU of `a[k]` and `b[k]`."""
    each, ious = np.arange(_BATCH + WIDTH), np.empty(_BATCH + WIDTH)
    for low in range(start, stop, _BATCH):
        part = slice(low, min(low + _BATCH, stop))
        first, second, results = to_shapes(a[part], view), to_shapes(b[part], view), out[part]
        iou_of_pairs(first, each, second, each, len(results), ious)
        for k in range(len(results)):
            results[k] = ious[k]


@kernel
def to_intersections(ious: Array, a_sizes: Array, b_sizes: Array) -> None:
    """Turn a matrix of IoUs into shared areas or volumes, in place."""
    for row in range(len(a_sizes)):
        for column in range(len(b_sizes)):
            if ious[row, column] > 0:
                ious[row, column] = shared_by(ious[row, column], a_sizes[row], b_sizes[column])


@kernel
def widen(corners: Array) -> Array:
    """Return (N, 7) boxes of unit height for (N, 4) image corners."""
    boxes = np.zeros((len(corners), 7))
    for k in range(len(corners)):
        for axis in range(2):
            low, high = np.float64(corners[k, axis]), np.float64(corners[k, 2 + axis])
            boxes[k, axis], boxes[k, 3 + axis] = 0.5 * (low + high), high - low
        boxes[k, 5] = 1.0
    return boxes


@kernel
def pairs_by_frame(
    a: Array, a_starts: Array, b: Array, b_starts: Array
) -> tuple[Array, Array, Array]:
    """Return the rows in `a` and `b` and the IoU of shapes of one frame whose bounds meet."""
    in_a, in_b, count = np.empty(len(a) + len(b), np.int64), np.empty(len(a) + len(b), np.int64), 0
    found = np.empty(len(b), np.int64)
    for frame in range(len(a_starts) - 1):
        if a_starts[frame] == a_starts[frame + 1]:
            continue
        index = build_index(b[b_starts[frame] : b_starts[frame + 1]])
        for row in range(a_starts[frame], a_starts[frame + 1]):
            near = find_neighbours(index, shape_at(a, row), found, 0)
            if count + near > len(in_a):
                in_a, in_b = np.concatenate((in_a, in_a)), np.concatenate((in_b, in_b))
            for k in range(near):
                in_a[count], in_b[count] = row, b_starts[frame] + found[k]
                count += 1
    first, second, ious = pair_lists(count)
    for k in range(count):
        first[k], second[k] = in_a[k], in_b[k]
    iou_of_pairs(a, first, b, second, count, ious)
    return first[:count], second[:count], ious[:count]


@kernel
def overlaps_with_few(
    start: int, stop: int, many: Array, few: Array, view: int
) -> tuple[Array, Array, Array]:
    """Return the row in `many[start:stop]`, the row in `few` and the IoU of each pair that meets.

    `many` holds boxes or image corners, and `few` shapes. A batch at a time stays in the cache,
    and needs no index unless the few are many too.
    """
    step, count = max(_BATCH, 8 * len(few)), 0
    rows, owners, ious = np.empty(step, np.int32), np.empty(step, np.int32), np.empty(step)
    few_starts, starts = np.array([0, len(few)]), np.zeros(2, np.int64)
    for low in range(start, stop, step):
        part = many[low : min(low + step, stop)]
        shapes = to_shapes(widen(part), UNROTATED) if many.shape[1] == 4 else to_shapes(part, view)
        starts[1] = len(part)
        in_few, in_part, found = pairs_by_frame(few, few_starts, shapes, starts)
        while count + len(found) > len(rows):
            rows, owners = np.concatenate((rows, rows)), np.concatenate((owners, owners))
            ious = np.concatenate((ious, ious))
        for k in range(len(found)):
            rows[count], owners[count], ious[count] = low + in_part[k], in_few[k], found[k]
            count += found[k] > 0.0
    return rows[:count], owners[:count], ious[:count]
