"""Scans that let the public functions check their input at memory speed."""

import numpy as np

from ..aliases import Array
from .jit import kernel

# Products of three such values still fit a float64.
LARGEST_VALUE = 2.0**100


@kernel
def is_sound(values: Array, has_sizes: bool) -> bool:
    """Tell whether a contiguous (N, K) array is finite and, for boxes, has no negative size."""
    flat = values.ravel()
    for start in range(0, len(values), 512):  # the second look finds its rows in the cache
        part, rows = flat[start * values.shape[1] : (start + 512) * values.shape[1]], values[start:]
        sound = True
        for k in range(len(part)):
            sound &= abs(part[k]) <= np.float32(LARGEST_VALUE)
        if not sound:
            return False
        for k in range(min(len(rows), 512) * has_sizes):
            if (rows[k, 3] < 0) | (rows[k, 4] < 0) | (rows[k, 5] < 0):
                return False
    return True


@kernel
def all_below(indices: Array, limit: int) -> bool:
    """Tell whether every index is in [0, limit)."""
    faults = 0
    for k in range(len(indices)):
        faults += (indices[k] < 0) | (indices[k] >= limit)
    return faults == 0
