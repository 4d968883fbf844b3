"""Finds the boxes near a box, in time that follows how many there are.

Boxes are sorted into tiers by size, a factor of 4 apart, so that one giant does not coarsen the
search among the small. Each tier has a grid with cells as wide as its largest box, and a box is
filed under the cell of its centre. The grid wraps around a table with about one bucket a box, so
that a far outlier costs nothing.
"""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel
from .overlap import Shape, X, Y, reach, volume
from .shapes import shape_at

_TIERS = 24
_FARTHEST_CELL = 2.0**50
_SMALLEST_REACH = 1e-6
_TIER = np.dtype(
    [("reach", "f8"), ("per_cell", "f8"), ("boxes", "i8"), ("first", "i8"), ("mask", "i8"),
     ("pitch", "i8")]
)  # fmt: skip


class Index(NamedTuple):
    tiers: Array
    starts: Array  # where each bucket begins in `members`
    members: Array  # box numbers, bucket by bucket
    bounds: Array  # per member: x, y, reach along x, reach along y


@formula
def cell_of(position: float, per_cell: float) -> int:
    return int(np.floor(min(max(position * per_cell, -_FARTHEST_CELL), _FARTHEST_CELL)))


@kernel
def build_index(shapes: Array) -> Index:
    """Index the shapes that have a volume; the others overlap nothing."""
    count = len(shapes)
    largest = 0.0
    for k in range(count):
        largest = max(largest, *reach(shape_at(shapes, k)))

    tiers = np.zeros(_TIERS, _TIER)
    filed_under = np.empty(count, np.int64)  # first the tier, then the bucket
    last_tier = 0
    for k in range(count):
        size, level, limit = max(reach(shape_at(shapes, k))), 0, 0.25 * largest
        while size < limit and level < _TIERS - 1:
            level, limit = level + 1, 0.25 * limit
        filed_under[k], last_tier = level, max(last_tier, level)
        tiers[level].reach = max(tiers[level].reach, size, _SMALLEST_REACH)
        tiers[level].boxes += 1

    buckets = 0
    for tier in tiers[: last_tier + 1]:
        side = 1
        while side * side < tier.boxes:
            side *= 2
        tier.per_cell, tier.first = 0.5 / tier.reach, buckets
        # With an odd pitch, boxes in a line along y still spread over the whole table.
        tier.mask, tier.pitch = side * side - 1, side + 1
        buckets += side * side

    starts = np.zeros(buckets + 3, np.int64)
    for k in range(count):
        tier = tiers[filed_under[k]]
        cell = cell_of(shapes[k, Y], tier.per_cell) * tier.pitch + cell_of(shapes[k, X], tier.per_cell)
        is_solid = volume(shape_at(shapes, k)) > 0.0
        filed_under[k] = tier.first + (cell & tier.mask) if is_solid else buckets
        starts[filed_under[k] + 2] += 1
    for bucket in range(buckets + 1):
        starts[bucket + 2] += starts[bucket + 1]

    members, bounds = np.empty(count, np.int64), np.empty((count, 4))
    for k in range(count):
        slot = starts[filed_under[k] + 1]
        starts[filed_under[k] + 1] += 1
        members[slot], bounds[slot, 0], bounds[slot, 1] = k, shapes[k, X], shapes[k, Y]
        bounds[slot, 2], bounds[slot, 3] = reach(shape_at(shapes, k))
    return Index(tiers[: last_tier + 1], starts, members, bounds)


@helper
def find_neighbours(index: Index, shape: Shape, found: Array) -> int:
    """Write to `found` each box whose upright bounds meet the shape's, once; return how many."""
    x, y = shape[X], shape[Y]
    reach_x, reach_y = reach(shape)
    # A hair wider, so that rounding here never overrules the exact test that follows.
    slack = 1e-14 * (reach_x + reach_y + abs(x) + abs(y))
    reach_x, reach_y = reach_x + slack, reach_y + slack
    count = 0
    for level in range(len(index.tiers)):
        tier = index.tiers[level]
        if tier.boxes == 0:
            continue
        left = cell_of(x - reach_x - tier.reach, tier.per_cell)
        bottom = cell_of(y - reach_y - tier.reach, tier.per_cell)
        columns = cell_of(x + reach_x + tier.reach, tier.per_cell) - left + 1
        rows = cell_of(y + reach_y + tier.reach, tier.per_cell) - bottom + 1
        if max(columns, rows + 2) > tier.pitch - 1:  # would lap the table: read all of it
            left, bottom, columns, rows = 0, 0, tier.mask + 1, 1
        for row in range(bottom, bottom + rows):
            bucket, remaining = (row * tier.pitch + left) & tier.mask, columns
            while remaining > 0:  # twice where the run of buckets wraps
                run = min(remaining, tier.mask + 1 - bucket)
                start = np.uint64(index.starts[tier.first + bucket])
                for slot in range(start, np.uint64(index.starts[tier.first + bucket + run])):
                    found[np.uint64(count)] = index.members[slot]
                    count += (abs(index.bounds[slot, 0] - x) <= index.bounds[slot, 2] + reach_x) & (
                        abs(index.bounds[slot, 1] - y) <= index.bounds[slot, 3] + reach_y
                    )
                bucket, remaining = 0, remaining - run
    return count
