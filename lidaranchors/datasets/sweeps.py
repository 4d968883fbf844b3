"""Point clouds, in whichever format their suffix names, alone or as a dataset's."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..aliases import Array, Pathish
from ..boxes.arrays import to_numpy
from ..config.validation import validated
from ..frozen import FrozenDict, read_only
from .clouds import feather, las, npy, pcd, ply, raw
from .clouds.fields import from_columns
from .clouds.width import UnclearWidth, check_width, settle_width
from .convention import METRES
from .description import Declared, Description
from .folders import files_by_id

Sweep: TypeAlias = Array | Callable[[], Array]

POINT_READERS: dict[str, Callable[..., Array]] = {
    ".bin": raw.read,
    ".npy": npy.read,
    ".pcd": pcd.read,
    ".ply": ply.read,
    ".las": las.read,
    ".laz": las.read,
    ".feather": feather.read,
}
_NOTHING_DECLARED = Declared()


def read_points(
    path: Pathish, *, columns: int | Sequence[str] | None = None, dtype: str = "float32"
) -> Array:
    """Read one sweep. Points without a finite position, as for missing returns, are left out.

    Parameters
    ----------
    path : path
        A `.bin`, `.npy`, `.pcd`, `.ply`, `.las`, `.laz` or Argoverse `.feather` file.
    columns : int or list of str, optional
        How many numbers a `.bin` file's point has, or names like `point_columns` in `dataset.yaml`.
        By default the size and the values tell, or else the file is refused. A dataset has more to
        go by: see `read_dataset`.
    dtype : str
        Of a `.bin` file's numbers.

    Returns
    -------
    (P, 3 + features) array
        x, y and z in metres, then intensity if the file has it. It is float32, or float64 where the
        file's coordinates are.

    Examples
    --------
    >>> np.ones((5, 4), np.float32).tofile("sweep.bin")
    >>> read_points("sweep.bin", columns=4).shape
    (5, 4)
    """
    declared = _NOTHING_DECLARED
    if columns is not None or dtype != "float32":
        given = {} if columns is None else {"point_columns": np.asarray(columns).tolist()}
        declared = validated(Declared, given | {"point_type": _type_name(dtype)}, "read_points")
    if isinstance(declared.point_columns, int) and not _is_raw(os.fspath(path)):
        raise ValueError(f"{path}: a number of columns is for .bin files; this one states its own")
    try:
        return as_declared(_as_stored(Path(path), declared, None), declared)
    except UnclearWidth as error:
        names = {"point_columns": "columns", "point_type": "dtype"}
        options = ", ".join(f"{names[key]}={value!r}" for key, value in error.likeliest.items())
        raise ValueError(f"{path}: {error}. If you know better, say so, as in {options}") from None


def _type_name(dtype: Any) -> str:
    """Return the name to check. Any that is not of a little-endian number will be refused."""
    try:
        return str(np.dtype(dtype))
    except TypeError:
        return str(dtype)


def _is_raw(path: str) -> bool:
    return path.lower().endswith(".bin")


def _as_stored(path: Path, declared: Declared, width: int | None) -> Array:
    if (reader := POINT_READERS.get(path.suffix.lower())) is None:
        raise ValueError(f"{path}: not a point cloud format; expected {', '.join(POINT_READERS)}")
    names = declared.point_columns if isinstance(declared.point_columns, tuple) else None
    path.stat()  # so that a missing file is reported as such, whatever the library would say
    try:
        if reader is raw.read:
            width = len(names) if names else declared.point_columns or width
            points = from_columns(raw.read(path, width, declared.point_type), names)
        else:
            points = reader(path) if names is None else reader(path, names)
    except (ImportError, UnclearWidth):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"{path}: {error or type(error).__name__}") from None
    return points


def finite(points: Array) -> Array:
    """Return the points that have a position, with 0 for any other number that is not finite."""
    if np.isfinite(points).all():
        return points
    return np.nan_to_num(points[np.isfinite(points[:, :3]).all(axis=1)], posinf=0, neginf=0)


def as_declared(points: Array, declared: Declared) -> Array:
    points = finite(points)
    if declared.point_units != "m":
        points[:, :3] *= np.float64(METRES[declared.point_units])
    if any(declared.point_origin):
        points[:, :3] -= declared.point_origin
    if declared.intensity_scale != 1:
        points[:, 3:4] /= declared.intensity_scale
    return points


class SweepFiles(Mapping[str, Sweep]):
    """A dataset's sweeps by frame id, loaded on demand. Its `.bin` files have one width."""

    def __init__(
        self,
        paths: Mapping[str, str],
        usual_width: int | None = None,
        description: Description | None = None,
    ) -> None:
        self.paths, self.usual_width = FrozenDict(paths), usual_width
        self._description = description
        self._checked: set[str] = set()

    def described(self, description: Description) -> SweepFiles:
        return SweepFiles(self.paths, self.usual_width, description)

    @functools.cached_property
    def _width(self) -> int:
        paths = [path for path in self.paths.values() if _is_raw(path)]
        usual = self.usual_width or raw.usual_width(paths[0])
        return settle_width(paths, np.dtype(self._declared.point_type[0]), usual)

    @property
    def _declared(self) -> Declared:
        return self._description.declared if self._description else _NOTHING_DECLARED

    def _load(self, path: str) -> Array:
        return as_declared(self.as_stored(path), self._declared)

    def as_stored(self, path: str) -> Array:
        """Return a file's points in its own units, with those that are not finite."""
        declared = self._declared
        is_open = _is_raw(path) and not declared.point_columns and len(declared.point_type) == 1
        try:
            points = _as_stored(Path(path), declared, self._width if is_open else None)
            if is_open and len(points) and path not in self._checked:
                check_width(path, np.dtype(declared.point_type[0]), self._width)
                self._checked.add(path)
            return points
        except UnclearWidth as error:
            advice = self._description.advice(**error.likeliest) if self._description else ""
            raise ValueError(f"{path}: {error}. With the right values, {advice}") from None

    def __getitem__(self, frame_id: str) -> Sweep:
        return functools.partial(self._load, self.paths[frame_id])

    def __contains__(self, frame_id: object) -> bool:
        return frame_id in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def sweep_paths(folder: Path | None) -> dict[str, str]:
    """Return a folder's sweeps by frame id. That of `a.pcd.bin` is `a`."""
    files = files_by_id(folder, POINT_READERS)
    return {name.removesuffix(".pcd"): path for name, path in files.items()}


def sweeps_below(folder: Path | None) -> dict[str, str]:
    """Like `sweep_paths`, with those of inner folders as `inner/name`."""
    found: dict[str, str] = {}
    for inner, _, _ in os.walk(folder) if folder else ():
        start = Path(os.path.relpath(inner, folder)).parts
        found |= {"/".join([*start, name]): own for name, own in sweep_paths(Path(inner)).items()}
    return found


def sweeps_in(folder: Path | None) -> SweepFiles:
    return SweepFiles(sweep_paths(folder))


def held_sweeps(points: Mapping[Any, Any]) -> Mapping[str, Sweep]:
    """Return sweeps as a dataset holds them: loaders as they are, and arrays as its own."""
    if isinstance(points, SweepFiles):
        return points
    if not isinstance(points, Mapping):
        raise ValueError("points must map each frame's id to its sweep, or to a function for it")
    held = {}
    for frame_id, sweep in points.items():
        if not callable(sweep):
            name = f"points[{frame_id!r}]"
            sweep = read_only(np.array(to_numpy(sweep, name)))
            if sweep.ndim != 2 or sweep.shape[1] < 3:
                raise ValueError(f"{name} must have shape (P, 3) or wider, not {sweep.shape}")
        held[str(frame_id)] = sweep
    return FrozenDict(held)
