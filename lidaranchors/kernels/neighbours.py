"""Finds the boxes near a box, in time that follows how many there are.

Boxes are sorted into tiers by size, a factor of 4 apart, so that one giant does not coarsen the
search among the small. Each tier has a grid with cells as wide as its largest box, and a box is
filed under the cell of its centre. The grid wraps around a table with about one bucket a box, so
that a far outlier costs nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel, record, unsigned
from .lanes import WIDTH, as_bits, load, trailing_zeros
from .ops import at_least, clamp
from .overlap import Shape, X, Y, half_extent, volume
from .shapes import shape_at

_TIERS, _OCTAVES_A_TIER = 24, 2
_FEW = 320  # boxes that are quicker to scan than to look up
_FARTHEST_CELL = 2.0**50
_SMALLEST_EXTENT = 1e-6
_TIER = record(
    [("half_extent", "f8"), ("per_cell", "f8"), ("boxes", "i8"), ("first", "i8"), ("mask", "i8"),
     ("pitch", "i8")]
)  # fmt: skip


class Index(NamedTuple):
    tiers: Array
    starts: Array  # where each bucket begins in `members`
    members: Array  # box numbers, bucket by bucket
    slots: Array  # each box's place in `members`
    bounds: Array  # rows of left, right, bottom and top, with a column per member


@formula
def _octave(value: float) -> int:
    """Return floor(log2(value)), read off the float's exponent."""
    return int(np.float64(value).view(np.int64) >> 52) - 1023


@formula
def cell_of(position: float, per_cell: float) -> int:
    return int(np.floor(clamp(position * per_cell, -_FARTHEST_CELL, _FARTHEST_CELL)))


@kernel
def build_index(shapes: Array) -> Index:
    """Index the shapes that have a volume; the others overlap nothing."""
    count = len(shapes)
    slots, members = np.arange(count), np.empty(count, np.int64)
    if count <= _FEW:
        tiers, starts = np.empty(0, _TIER), slots
    else:
        tiers = _sort_into_tiers(shapes, slots)
        starts = _sort_into_buckets(shapes, tiers, slots)

    bounds = np.empty((4, count + WIDTH))
    for spare in range(count, count + WIDTH):
        bounds[0, spare] = bounds[1, spare] = bounds[2, spare] = bounds[3, spare] = 0.0
    for k in range(count):
        shape, slot = shape_at(shapes, k), unsigned(slots[k])
        half_x, half_y = half_extent(shape)
        members[slot] = k
        bounds[0, slot], bounds[1, slot] = shape[X] - half_x, shape[X] + half_x
        bounds[2, slot], bounds[3, slot] = shape[Y] - half_y, shape[Y] + half_y
        if volume(shape) <= 0.0:
            bounds[0, slot] = np.inf
    return Index(tiers, starts, members, slots, bounds)


@kernel
def _sort_into_tiers(shapes: Array, places: Array) -> Array:
    """Return the tiers, and write each box's tier to `places`."""
    sizes, largest = np.empty(len(shapes)), _SMALLEST_EXTENT
    for k in range(len(shapes)):
        sizes[k] = at_least(at_least(*half_extent(shape_at(shapes, k))), _SMALLEST_EXTENT)
        largest = at_least(largest, sizes[k])

    tiers, last_tier, per_largest = np.zeros(_TIERS, _TIER), 0, 1 / largest
    for k in range(len(shapes)):
        level = min(max(-1 - _octave(sizes[k] * per_largest), 0) // _OCTAVES_A_TIER, _TIERS - 1)
        places[k], last_tier = level, max(last_tier, level)
        tier = tiers[unsigned(level)]
        tier.boxes += 1
        if sizes[k] > tier.half_extent:
            tier.half_extent = sizes[k]

    buckets = 0
    for tier in tiers[: last_tier + 1]:
        side = 1
        while side * side < tier.boxes > _FEW:
            side *= 2
        tier.per_cell, tier.first = 0.5 / tier.half_extent, buckets
        # With an odd pitch, boxes in a line along y still spread over the whole table.
        tier.mask, tier.pitch = side * side - 1, side + 1
        buckets += side * side
    return tiers[: last_tier + 1]


@kernel
def _sort_into_buckets(shapes: Array, tiers: Array, places: Array) -> Array:
    """Return where each bucket starts, and turn each box's tier in `places` into its slot."""
    starts = np.zeros(tiers[-1].first + tiers[-1].mask + 3, np.int64)
    for k in range(len(shapes)):
        tier = tiers[unsigned(places[k])]
        places[k] = tier.first
        if tier.mask:
            row, column = cell_of(shapes[k, Y], tier.per_cell), cell_of(shapes[k, X], tier.per_cell)
            places[k] += (row * tier.pitch + column) & tier.mask
        starts[unsigned(places[k] + 2)] += 1
    total = 0
    for bucket in range(len(starts)):
        starts[bucket] = total = total + starts[bucket]
    for k in range(len(shapes)):
        bucket = unsigned(places[k] + 1)
        places[k] = starts[bucket]
        starts[bucket] += 1
    return starts


@formula
def remove(index: Index, box: int) -> None:
    """Hide a box from later searches."""
    index.bounds[0, unsigned(index.slots[unsigned(box)])] = np.inf


@helper
def find_neighbours(index: Index, shape: Shape, found: Array, count: int) -> int:
    """Append to `found[:count]` each box whose upright bounds meet the shape's; count anew."""
    x, y = shape[X], shape[Y]
    half_x, half_y = half_extent(shape)
    # A hair wider, so that rounding here never overrules the exact test that follows.
    slack = 1e-14 * (half_x + half_y + abs(x) + abs(y))
    box = x - half_x - slack, x + half_x + slack, y - half_y - slack, y + half_y + slack
    if len(index.members) <= _FEW:
        return _scan(index, 0, len(index.members), box, found, count)
    for level in range(len(index.tiers)):
        tier = index.tiers[level]
        left, bottom, columns, rows = 0, 0, tier.mask + 1, 1  # the whole table
        if tier.mask:
            x0, x1 = (
                cell_of(box[0] - tier.half_extent, tier.per_cell),
                cell_of(box[1] + tier.half_extent, tier.per_cell),
            )
            y0, y1 = (
                cell_of(box[2] - tier.half_extent, tier.per_cell),
                cell_of(box[3] + tier.half_extent, tier.per_cell),
            )
            if max(x1 - x0, y1 - y0 + 1) < tier.pitch - 1:  # or else the cells lap the table
                left, bottom, columns, rows = x0, y0, x1 - x0 + 1, y1 - y0 + 1
        for row in range(bottom, bottom + rows):
            bucket, remaining = (row * tier.pitch + left) & tier.mask, columns
            while remaining > 0:  # twice where the run of buckets wraps
                run = min(remaining, tier.mask + 1 - bucket)
                start = index.starts[unsigned(tier.first + bucket)]
                stop = index.starts[unsigned(tier.first + bucket + run)]
                count = _scan(index, start, stop, box, found, count)
                bucket, remaining = 0, remaining - run
    return count


@formula
def _scan(index: Index, start: int, stop: int, box: Any, found: Array, count: int) -> int:
    bounds, pitch = index.bounds, index.bounds.shape[1]
    for word in range(start, stop, 64):
        bits, size = 0, min(stop - word, 64)
        for lane in range(0, size, WIDTH):
            at = word + lane
            along_x = (load(bounds, at) <= box[1]) & (load(bounds, at + pitch) >= box[0])
            along_y = (load(bounds, at + 2 * pitch) <= box[3]) & (
                load(bounds, at + 3 * pitch) >= box[2]
            )
            bits |= as_bits(along_x & along_y) << lane
        bits &= ~(-2 << (size - 1))
        while bits:
            found[unsigned(count)] = index.members[unsigned(word + trailing_zeros(bits))]
            bits, count = bits & (bits - 1), count + 1
    return count
