"""Scans that let the public functions check their input at memory speed."""

import numpy as np

from ..aliases import Array
from .jit import kernel

# Products of three such values still fit a float64.
LARGEST_VALUE = 1e30


@kernel
def is_sound(values: Array, has_sizes: bool) -> bool:
    """Tell whether a contiguous (N, K) array is finite and, for boxes, has no negative size."""
    flat = values.reshape(-1)
    sound = True
    for start in range(0, len(values), 512):  # the second look finds its rows in the cache
        part = flat[start * values.shape[1] : (start + 512) * values.shape[1]]
        faults = 0
        for k in range(len(part)):
            faults += not abs(np.float64(part[k])) <= LARGEST_VALUE
        if has_sizes:
            rows = values[start : start + 512]
            for k in range(len(rows)):
                faults += min(rows[k, 3], rows[k, 4], rows[k, 5]) < 0.0
        sound &= faults == 0
    return sound


@kernel
def all_below(indices: Array, limit: int) -> bool:
    """Tell whether every index is in [0, limit)."""
    faults = 0
    for k in range(len(indices)):
        faults += (indices[k] < 0) | (indices[k] >= limit)
    return faults == 0
