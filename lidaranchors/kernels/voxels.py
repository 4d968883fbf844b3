"""Points into voxels, numbered in order of their first point.

A voxel's *key* holds its z, y and x as fields of bits.
"""

from typing import Any

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel, unsigned

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # spreads neighbouring keys over a hash table


@kernel
def voxel_keys(
    start: int, stop: int, points: Array, grid: Array, x_bits: int, y_bits: int, keys: Array
) -> bool:
    """Write each point's key, or -1; tell whether all values are finite.

    `grid` has rows for the low corner, the voxel's size and the counts. The sums are in its type.
    """
    axes = _axis(grid, 0), _axis(grid, 1), _axis(grid, 2), x_bits, y_bits
    flat, out, width = points[start:stop].ravel(), keys[start:stop], points.shape[1]
    # The loop vectorises where its width is a constant, as a tuple's length is.
    if width == 4:
        return _write_keys(flat, (0, 1, 2, 3), axes, out)
    if width == 5:
        return _write_keys(flat, (0, 1, 2, 3, 4), axes, out)
    return _write_keys(flat, range(width), axes, out)


@formula
def _axis(grid: Array, axis: int) -> Any:
    return grid[0, axis], grid[1, axis], grid[2, axis]


@helper
def _write_keys(flat: Array, columns: Any, axes: Any, out: Array) -> bool:
    (x0, dx, nx), (y0, dy, ny), (z0, dz, nz), x_bits, y_bits = axes
    width, zero, is_finite = len(columns), np.float32(0), True
    for k in range(len(out)):
        for column in range(width):
            is_finite &= abs(flat[k * width + column]) < np.float32(np.inf)
        x, y = (flat[k * width] - x0) / dx, (flat[k * width + 1] - y0) / dy
        z = (flat[k * width + 2] - z0) / dz
        is_inside = (x >= zero) & (x < nx) & (y >= zero) & (y < ny) & (z >= zero) & (z < nz)
        out[k] = ((_whole(z) << y_bits | _whole(y)) << x_bits | _whole(x)) if is_inside else -1
    return is_finite


@formula
def _whole(value: Any) -> Any:
    return np.int64(np.int32(value))


@kernel
def number_voxels(voxel_of: Array, key_limit: int, most: int) -> Array:
    """Turn each point's key into its voxel's number, in place; return the voxels' keys."""
    if key_limit <= max(2**20, 8 * len(voxel_of)):
        return _number_by_table(voxel_of, key_limit, most)
    return _number_by_hash(voxel_of, min(most, len(voxel_of)))


@formula
def _number_by_table(voxel_of: Array, key_limit: int, most: int) -> Array:
    """One pass only writes the table and the next only reads it, so no point waits for another."""
    count, found = len(voxel_of), 0
    first_point = np.empty(key_limit + 1, np.int32)
    for point in range(count - 1, -1, -1):
        first_point[unsigned(voxel_of[unsigned(point)] + 1)] = point
    keys = np.empty(min(most, count) + 1, np.int64)
    for point in range(count):
        key = voxel_of[point]
        first = first_point[unsigned(key + 1)]
        if first == point:
            is_kept = (key >= 0) & (found < most)
            keys[unsigned(found)], voxel_of[point] = key, found if is_kept else -1
            found += is_kept
        else:
            voxel_of[point] = voxel_of[unsigned(first)]
    return keys[:found]


@formula
def _number_by_hash(voxel_of: Array, most: int) -> Array:
    bits, found = 6, 0
    while 1 << bits < 8 * most:
        bits += 1
    table, keys = np.zeros(1 << bits, np.int32), np.empty(most + 2, np.int64)  # counted from 1
    for point in range(len(voxel_of)):
        key = voxel_of[point]
        if key < 0:
            continue
        slot, keys[0] = np.int64(np.uint64(key) * _GOLDEN >> np.uint64(64 - bits)), key
        while keys[unsigned(table[unsigned(slot)])] != key:
            slot = (slot + 1) & (len(table) - 1)
        number = table[unsigned(slot)]
        if number == 0 and found < most:
            number = found = found + 1
            keys[unsigned(found)], table[unsigned(slot)] = key, found
        voxel_of[point] = number - 1
    return keys[1 : found + 1]


@kernel
def coords_of(keys: Array, x_bits: int, y_bits: int) -> Array:
    coords = np.empty(3 * len(keys), np.int32)
    for k in range(len(keys)):
        coords[unsigned(3 * k)] = keys[k] >> (x_bits + y_bits)
        coords[unsigned(3 * k + 1)] = keys[k] >> x_bits & ((1 << y_bits) - 1)
        coords[unsigned(3 * k + 2)] = keys[k] & ((1 << x_bits) - 1)
    return coords.reshape(-1, 3)


@kernel
def count_members(voxel_of: Array, voxels: int) -> Array:
    counts = np.zeros(voxels, np.int32)
    for voxel in voxel_of:
        if voxel >= 0:
            counts[unsigned(voxel)] += 1
    return counts


@kernel
def fill_voxels(points: Array, voxel_of: Array, voxels: int, cap: int) -> tuple[Array, Array]:
    """Return (voxels, cap, C) first points, padded with zeros, and how many each voxel has."""
    width, spare = points.shape[1], voxels * cap
    out, counts = np.zeros((spare + 1) * width, points.dtype), np.zeros(voxels, np.int32)
    source = points.ravel()
    for point in range(len(points)):
        voxel = voxel_of[point]
        if voxel >= 0:
            rank = counts[unsigned(voxel)]
            counts[unsigned(voxel)] = rank + 1
            place = spare + ((voxel * cap + rank - spare) & -np.int64(rank < cap))
            copy_row(source, point * width, out, place * width, width)
    for voxel in range(voxels):
        counts[voxel] = min(counts[voxel], cap)
    return out[: spare * width].reshape(voxels, cap, width), counts


@helper
def copy_row(source: Array, first: int, target: Array, place: int, width: int) -> None:
    """Copy within flat arrays. A loop's set-up would cost more than the usual four values."""
    if width == 4:
        x, y = source[unsigned(first)], source[unsigned(first + 1)]
        z, last = source[unsigned(first + 2)], source[unsigned(first + 3)]
        target[unsigned(place)], target[unsigned(place + 1)] = x, y
        target[unsigned(place + 2)], target[unsigned(place + 3)] = z, last
        return
    for column in range(width):
        target[unsigned(place + column)] = source[unsigned(first + column)]
