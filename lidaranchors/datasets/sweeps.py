"""Point clouds, in whichever format their suffix names."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..aliases import Array, Pathish
from .clouds import feather, las, npy, pcd, ply, raw
from .dataset import Sweep
from .folders import files_by_id

POINT_READERS: dict[str, Callable[[Path], Array]] = {
    ".bin": raw.read,
    ".npy": npy.read,
    ".pcd": pcd.read,
    ".ply": ply.read,
    ".las": las.read,
    ".laz": las.read,
    ".feather": feather.read,
}


def read_points(path: Pathish, *, columns: int | None = None) -> Array:
    """Return a sweep as (P, 3 + features): x, y, z, then intensity if the file has it.

    Reads `.bin`, `.npy`, `.pcd`, `.ply`, `.las`, `.laz` and Argoverse's `.feather`. The result is
    float32, or float64 where the file's coordinates are. Points without a finite position, which
    organised clouds use for missing returns, are left out.

    A `.bin` file has no header. It is read as 4 floats a point, or as nuScenes' 5 where its name
    or content says so; any other number must be given as `columns`.
    """
    path = Path(path)
    if (reader := POINT_READERS.get(path.suffix.lower())) is None:
        raise ValueError(f"{path}: not a point cloud format; expected {', '.join(POINT_READERS)}")
    if columns is not None and reader is not raw.read:
        raise ValueError(f"{path}: columns is only for .bin files; this one describes itself")
    path.stat()  # so that a missing file is reported as such, whatever the library would say
    try:
        points = reader(path) if columns is None else raw.read(path, columns)
    except ImportError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"{path}: {error or type(error).__name__}") from None
    if np.isfinite(points).all():
        return points
    return np.nan_to_num(points[np.isfinite(points[:, :3]).all(axis=1)], posinf=0, neginf=0)


def sweeps_in(folder: Path | None) -> dict[str, Sweep]:
    """Return a loader for each sweep in a folder, by frame id."""
    files = files_by_id(folder, POINT_READERS)
    return {frame_id: functools.partial(read_points, path) for frame_id, path in files.items()}
