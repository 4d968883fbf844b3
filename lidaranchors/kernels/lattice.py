"""Anchors as arithmetic. A *prior* is repeated over one map; a *block* is one map.

The anchor of a prior in a cell lies at (x0 + cell_x * dx, y0 + cell_y * dy). Its index, the row
of the network's output, is `first_row + (cell_y * cells_x + cell_x) * row_step`.
"""

from typing import Any

import numpy as np

from ..aliases import Array
from .jit import formula, kernel, record, unsigned32

ANY_CLASS = -1
FARTHEST_IN_FLOAT32 = 2048.0  # metres; beyond this, its steps are over a tenth of a millimetre

PRIOR = record(
    [(name, "f8") for name in ("x0", "y0", "dx", "dy", "z", "length", "width", "height", "yaw")]
    + [(name, "f8") for name in ("positive_iou", "negative_iou", "min_forced_iou")]
    + [(name, "i8") for name in ("cells_x", "cells_y", "first_row", "row_step")]
    # Priors of one group compete to be a box's best anchor.
    + [(name, "i8") for name in ("group", "class_index")]
)
BLOCK = record([(name, "i8") for name in ("first_row", "first_prior", "priors", "level")])


@formula
def coordinate(origin: float, step: float, index: int) -> float:
    """Return a position as `grid.anchors` holds it: rounded to float32, but for one on a map."""
    exact = origin + index * step
    return np.float64(np.float32(exact)) if abs(exact) <= FARTHEST_IN_FLOAT32 else exact


@formula
def nearest_cell(position: float, origin: float, step: float, count: int) -> int:
    return int(min(max((position - origin) / step + 0.5, 0), count - 1))


@formula
def row_of(prior: Any, cell_y: int, cell_x: int) -> int:
    return prior.first_row + (cell_y * prior.cells_x + cell_x) * prior.row_step


@formula
def block_of(blocks: Array, row: int) -> int:
    found = 0
    for k in range(1, len(blocks)):
        found += row >= blocks[k].first_row
    return found


@formula
def _prior_and_cell(row: int, priors: Array, blocks: Array) -> tuple[int, int]:
    block = blocks[block_of(blocks, row)]
    prior = priors[block.first_prior]
    offset = unsigned32(row - block.first_row)
    if prior.row_step == 1:
        in_cell, cell = divmod(offset, unsigned32(prior.cells_x * prior.cells_y))
    else:
        cell, in_cell = divmod(offset, unsigned32(block.priors))
    return block.first_prior + in_cell, int(cell)


@kernel
def priors_at(rows: Array, priors: Array, blocks: Array) -> Array:
    out = np.empty(len(rows), np.int64)
    for k in range(len(rows)):
        out[k] = _prior_and_cell(rows[k], priors, blocks)[0]
    return out


@kernel
def anchors_at(rows: Array, priors: Array, blocks: Array) -> Array:
    """Return the (len(rows), 7) anchors in float64."""
    out = np.empty((len(rows), 7))
    for k in range(len(rows)):
        index, cell = _prior_and_cell(rows[k], priors, blocks)
        prior = priors[index]
        cell_y, cell_x = divmod(unsigned32(cell), unsigned32(prior.cells_x))
        out[k, 0] = coordinate(prior.x0, prior.dx, cell_x)
        out[k, 1] = coordinate(prior.y0, prior.dy, cell_y)
        out[k, 2], out[k, 3], out[k, 4] = prior.z, prior.length, prior.width
        out[k, 5], out[k, 6] = prior.height, prior.yaw
    return out


@kernel
def lay_anchors(start: int, stop: int, priors: Array, out: Array) -> None:
    """Write the lines `start:stop` of priors that are interleaved cell by cell to flat `out`.

    The lines of a map differ only in y, so each is a copy of the first with y blended in.
    """
    first = priors[0]
    width = first.cells_x * len(priors) * 7
    pattern, is_y = np.zeros(width, out.dtype), np.zeros(width, np.bool_)
    at = 0
    for cell_x in range(first.cells_x):
        for prior in priors:
            pattern[at], is_y[at + 1] = coordinate(prior.x0, prior.dx, cell_x), True
            pattern[at + 2], pattern[at + 3], pattern[at + 4] = prior.z, prior.length, prior.width
            pattern[at + 5], pattern[at + 6] = prior.height, prior.yaw
            at += 7
    for cell_y in range(start, stop):
        y = out.dtype.type(coordinate(first.y0, first.dy, cell_y))
        line = out[first.first_row * 7 + cell_y * width :]
        for k in range(width):
            value = pattern[k]
            line[k] = y if is_y[k] else value
