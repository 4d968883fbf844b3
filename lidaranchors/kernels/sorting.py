"""Sorting small integers."""

import numpy as np

from ..aliases import Array
from .jit import kernel, unsigned


@kernel
def stable_order(rows: Array) -> Array:
    """Radix sort: several times faster than Numba's own sort at these sizes."""
    keys, spare = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    highest = 0
    for k in range(len(rows)):
        keys[k], highest = (np.int64(rows[k]) << 32) | k, max(highest, rows[k])
    bits = 7 if len(rows) < 1024 else 11
    starts, digit, shift = np.empty((1 << bits) + 1, np.uint32), (1 << bits) - 1, 32
    while highest >> (shift - 32):
        starts[:] = 0
        for key in keys:
            starts[unsigned((key >> shift & digit) + 1)] += 1
        for k in range(digit):
            starts[k + 1] += starts[k]
        for key in keys:
            slot = unsigned(key >> shift & digit)
            spare[starts[slot]] = key
            starts[slot] += 1
        keys, spare, shift = spare, keys, shift + bits
    for k in range(len(keys)):
        keys[k] &= 0xFFFFFFFF
    return keys.view(np.uint64)
