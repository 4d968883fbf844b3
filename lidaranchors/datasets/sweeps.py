"""Point clouds."""

import functools
from pathlib import Path

import numpy as np

from ..aliases import Array, Pathish
from .dataset import Sweep
from .folders import files_by_id


def read_points(path: Pathish) -> Array:
    """Return a KITTI `.bin` sweep as (P, 4): x, y, z, intensity."""
    if Path(path).stat().st_size % 16:
        raise ValueError(f"{path}: not a whole number of points of 4 floats")
    return np.fromfile(path, "<f4").reshape(-1, 4)


def sweeps_in(folder: Path | None) -> dict[str, Sweep]:
    """Return a loader for each sweep in a folder, by frame id."""
    files = files_by_id(folder, [".bin"])
    return {frame_id: functools.partial(read_points, path) for frame_id, path in files.items()}
