"""Anchors as arithmetic. A *kind* is one prior repeated over one map; a *block* is one map.

The anchor of a kind at (column, row) of the map lies at (x0 + column * dx, y0 + row * dy), and is
row `first_row + (row * columns + column) * row_step` of the network's output.
"""

from typing import Any

import numpy as np

from ..aliases import Array
from .jit import formula, kernel, record, unsigned32

ANY_CLASS = -1
FARTHEST_IN_FLOAT32 = 2048.0  # metres; beyond this, its steps are over a tenth of a millimetre

KIND = record(
    [(name, "f8") for name in ("x0", "y0", "dx", "dy", "z", "length", "width", "height", "yaw")]
    + [(name, "f8") for name in ("positive_iou", "negative_iou", "min_forced_iou")]
    + [(name, "i8") for name in ("columns", "rows", "first_row", "row_step")]
    # Kinds of one group compete to be a box's best anchor.
    + [(name, "i8") for name in ("group", "class_index")]
)
BLOCK = record([(name, "i8") for name in ("first_row", "first_kind", "kinds", "level")])


@formula
def coordinate(origin: float, step: float, index: int) -> float:
    """Return a position as `grid.anchors` holds it: rounded to float32, but for one on a map."""
    exact = origin + index * step
    return np.float64(np.float32(exact)) if abs(exact) <= FARTHEST_IN_FLOAT32 else exact


@formula
def nearest_cell(position: float, origin: float, step: float, count: int) -> int:
    return int(min(max((position - origin) / step + 0.5, 0), count - 1))


@formula
def row_of(kind: Any, row: int, column: int) -> int:
    return kind.first_row + (row * kind.columns + column) * kind.row_step


@formula
def block_of(blocks: Array, row: int) -> int:
    found = 0
    for k in range(1, len(blocks)):
        found += row >= blocks[k].first_row
    return found


@formula
def _kind_and_cell(row: int, kinds: Array, blocks: Array) -> tuple[int, int]:
    block = blocks[block_of(blocks, row)]
    kind = kinds[block.first_kind]
    offset = unsigned32(row - block.first_row)
    if kind.row_step == 1:
        prior, cell = divmod(offset, unsigned32(kind.columns * kind.rows))
    else:
        cell, prior = divmod(offset, unsigned32(block.kinds))
    return block.first_kind + prior, int(cell)


@kernel
def kinds_at(rows: Array, kinds: Array, blocks: Array) -> Array:
    out = np.empty(len(rows), np.int64)
    for k in range(len(rows)):
        out[k] = _kind_and_cell(rows[k], kinds, blocks)[0]
    return out


@kernel
def anchors_at(rows: Array, kinds: Array, blocks: Array) -> Array:
    """Return the (len(rows), 7) anchors in float64."""
    out = np.empty((len(rows), 7))
    for k in range(len(rows)):
        place, cell = _kind_and_cell(rows[k], kinds, blocks)
        kind = kinds[place]
        row, column = divmod(unsigned32(cell), unsigned32(kind.columns))
        out[k, 0] = coordinate(kind.x0, kind.dx, column)
        out[k, 1] = coordinate(kind.y0, kind.dy, row)
        out[k, 2], out[k, 3], out[k, 4] = kind.z, kind.length, kind.width
        out[k, 5], out[k, 6] = kind.height, kind.yaw
    return out


@kernel
def lay_anchors(start: int, stop: int, kinds: Array, out: Array) -> None:
    """Write map rows `start:stop` of kinds that are interleaved cell by cell to flat `out`.

    Map rows differ only in y, so each is a copy of the first with y blended in.
    """
    first = kinds[0]
    width = first.columns * len(kinds) * 7
    pattern, is_y = np.zeros(width, out.dtype), np.zeros(width, np.bool_)
    at = 0
    for column in range(first.columns):
        for kind in kinds:
            pattern[at], is_y[at + 1] = coordinate(kind.x0, kind.dx, column), True
            pattern[at + 2], pattern[at + 3], pattern[at + 4] = kind.z, kind.length, kind.width
            pattern[at + 5], pattern[at + 6] = kind.height, kind.yaw
            at += 7
    for row in range(start, stop):
        y = out.dtype.type(coordinate(first.y0, first.dy, row))
        line = out[first.first_row * 7 + row * width :]
        for k in range(width):
            value = pattern[k]
            line[k] = y if is_y[k] else value
