"""Bare numbers with no header, as KITTI and nuScenes store sweeps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...aliases import Array
from .width import settle_width


def usual_width(path: str) -> int:
    return 5 if path.lower().endswith(".pcd.bin") else 4


def read(path: Path, width: int | None = None, types: Sequence[str] = ("float32",)) -> Array:
    """Read points of `width` numbers of one type, or of one number of each of several `types`."""
    if len(types) > 1:
        point = np.dtype(",".join(types))
    else:
        width = width or settle_width([str(path)], np.dtype(types[0]), usual_width(path.name))
        point = np.dtype((types[0], width))
    if (size := path.stat().st_size) % point.itemsize:
        raise ValueError(
            f"{size:,} bytes is not a whole number of points of {point.itemsize} bytes; the file "
            "is cut short, or its points have another width"
        )
    values = np.fromfile(path, point)
    dtype = np.result_type(np.float32, *types[:3])
    if values.dtype.names:
        return np.stack([values[name] for name in values.dtype.names], axis=1, dtype=dtype)
    return values.astype(dtype, copy=False)
