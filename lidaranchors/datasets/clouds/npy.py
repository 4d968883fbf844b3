"""NumPy arrays, as OpenPCDet stores custom and Waymo sweeps."""

from pathlib import Path

import numpy as np

from ...aliases import Array
from .fields import Wanted, from_columns, from_fields


def read(path: Path, wanted: Wanted = None) -> Array:
    # Mapping the file checks the header's claim against its size, and admits no objects.
    values = np.lib.format.open_memmap(path, mode="r")
    if values.dtype.names:
        return from_fields(values.dtype.names, values.ravel().__getitem__, wanted)
    if values.ndim != 2 or values.shape[1] < 3 or values.dtype.kind not in "fiu":
        raise ValueError(f"must hold (P, 3) or wider numbers, not {values.shape} {values.dtype}")
    return from_columns(
        np.array(values, np.result_type(np.float32, values.dtype), order="C"), wanted
    )
