"""Points in boxes. Boxes are drawn on a coarse raster, so most points meet no box at all.

The raster wraps around, so its size follows the number of boxes and not the scene's extent.
"""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel, unsigned
from .neighbours import cell_of
from .overlap import X, Y, half_extent, holds
from .shapes import VOLUME, shape_at, to_shapes


class Raster(NamedTuple):
    shapes: Array
    per_cell: float
    side: int  # a power of two
    starts: Array  # where each cell begins in `members`
    members: Array  # box numbers, rising within a cell


@formula
def _span(centre: float, extent: float, per_cell: float, side: int) -> range:
    extent += 1e-14 * (extent + abs(centre))
    first = cell_of(centre - extent, per_cell)
    return range(first, min(cell_of(centre + extent, per_cell) + 1, first + side))


@kernel
def draw_boxes(boxes: Array) -> Raster:
    shapes = to_shapes(boxes, VOLUME)
    half_extents = np.empty((len(shapes), 2))
    log_size = 0.0
    for box in range(len(shapes)):
        half_extents[box, 0], half_extents[box, 1] = half_extent(shape_at(shapes, box))
        log_size += np.log(max(half_extents[box, 0], half_extents[box, 1], 1e-3)) / len(shapes)
    per_cell, side = np.exp(-log_size), 64
    while side * side < 64 * len(shapes) and side < 2048:
        side *= 2

    while True:  # coarsen until even many giants take little memory
        entries = 0
        for box in range(len(shapes)):
            columns = _span(shapes[box, X], half_extents[box, 0], per_cell, side)
            entries += len(columns) * len(
                _span(shapes[box, Y], half_extents[box, 1], per_cell, side)
            )
        if entries <= 64 * len(shapes) + 8 * side * side:
            break
        per_cell, side = 0.5 * per_cell, side // 2

    starts, members = np.zeros(side * side + 2, np.int32), np.empty(entries, np.int32)
    for filling in (False, True):  # count, then fill
        for box in range(len(shapes)):
            for row in _span(shapes[box, Y], half_extents[box, 1], per_cell, side):
                for column in _span(shapes[box, X], half_extents[box, 0], per_cell, side):
                    cell = (row & (side - 1)) * side + (column & (side - 1))
                    if filling:
                        members[starts[cell + 1]] = box
                    starts[cell + 2 - filling] += 1
        if not filling:
            for cell in range(side * side):
                starts[cell + 2] += starts[cell + 1]
    return Raster(shapes, per_cell, side, starts, members)


@formula
def _slots_at(raster: Raster, x: float, y: float) -> range:
    """Return where `members` lists the boxes that may hold a point."""
    wrap = raster.side - 1
    cell = (cell_of(y, raster.per_cell) & wrap) * raster.side + (cell_of(x, raster.per_cell) & wrap)
    return range(raster.starts[unsigned(cell)], raster.starts[unsigned(cell + 1)])


@helper
def first_holder(raster: Raster, x: float, y: float, z: float) -> int:
    for slot in _slots_at(raster, x, y):
        if holds(shape_at(raster.shapes, raster.members[unsigned(slot)]), x, y, z):
            return raster.members[unsigned(slot)]
    return -1


@kernel
def locate_points(start: int, stop: int, points: Array, raster: Raster, first_box: Array) -> Array:
    """Write to `first_box` the first box that holds each point; return every box's count."""
    counts = np.zeros(len(raster.shapes), np.int64)
    for point in range(unsigned(start), unsigned(stop)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        first = -1
        for slot in _slots_at(raster, x, y):
            box = raster.members[slot]
            if holds(shape_at(raster.shapes, box), x, y, z):
                counts[box] += 1
                first = box if first < 0 else first
        first_box[point] = first
    return counts


@kernel
def list_points(points: Array, raster: Raster, first_box: Array, counts: Array) -> Array:
    """Return the points of each box in turn, given the results of `locate_points`."""
    ends, total = np.empty(len(counts), np.int64), 0
    for box in range(len(counts)):
        ends[box], total = total, total + counts[box]
    listed = np.empty(total, np.int64)
    for point in range(len(points)):
        if first_box[point] >= 0:
            x, y, z = points[point, 0], points[point, 1], points[point, 2]
            for slot in _slots_at(raster, x, y):
                box = raster.members[slot]
                if holds(shape_at(raster.shapes, box), x, y, z):
                    listed[ends[box]] = point
                    ends[box] += 1
    return listed
