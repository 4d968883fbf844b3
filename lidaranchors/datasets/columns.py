"""What a dataset may carry beside its boxes, and the checks on each."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.arrays import to_numpy
from ..frozen import read_only
from ..kernels.checks import LARGEST_VALUE
from .coded import Coded


class Column(NamedTuple):
    per: Literal["box", "frame"]
    holds: type  # float, int, bool or str; or list, for any number of entries of floats
    shape: tuple[int, ...] = ()  # of one entry
    unknown: Any = None  # marks an entry that is not known; None if all must be
    restates_box: bool = False  # so it becomes unknown where the box is replaced


# `Dataset` says what each means.
COLUMNS = {
    "scores": Column("box", float),
    "track_ids": Column("box", str, unknown=""),
    "point_counts": Column("box", int, unknown=-1),
    "attributes": Column("box", str, unknown=""),
    "tilts": Column("box", float, unknown=0.0),
    "has_velocity": Column("box", bool, unknown=True),
    "difficulties": Column("box", int, unknown=-1),
    "in_no_label_zone": Column("box", bool, unknown=False),
    "image_labels": Column("box", float, (6,), np.nan),
    "camera_boxes": Column("box", float, (8,), np.nan, restates_box=True),
    "world_boxes": Column("box", float, (9,), np.nan, restates_box=True),
    "sequences": Column("frame", str, unknown=""),
    "timestamps": Column("frame", float, unknown=np.nan),
    "world_from_lidar": Column("frame", float, (4, 4)),
    "ego_from_lidar": Column("frame", float, (4, 4)),
    "camera_from_lidar": Column("frame", float, (4, 4)),
    "image_from_camera": Column("frame", float, (3, 4)),
    "image_sizes": Column("frame", int, (2,), -1),
    "dont_care": Column("frame", list, (4,)),
}


def checked_column(name: str, values: Any, count: int) -> Array:
    """Return a read-only copy of a column with `count` entries, or raise `ValueError`."""
    column = COLUMNS[name]
    if column.holds is str:
        text = Coded.of(values, name, missing="")
        array = np.array(text.values, object)[text.codes]
    elif column.holds is list:
        array = _lists(name, values)
    else:
        array = _numbers(name, to_numpy(values, name), count)
    if len(array) != count:
        raise ValueError(
            f"{name} must have {count} entries, one per {column.per}, not {len(array)}"
        )
    return read_only(array)


def unknown_entries(name: str, count: int) -> Array:
    column = COLUMNS[name]
    dtype = object if column.holds is str else column.holds
    return np.full((count, *column.shape), column.unknown, dtype)


def _numbers(name: str, given: Array, count: int) -> Array:
    column = COLUMNS[name]
    shape = (count, *column.shape)
    if given.shape != shape and (given.size or count):
        raise ValueError(f"{name} must have shape {shape}, one per {column.per}, not {given.shape}")
    values = given.astype(float).reshape(shape)
    is_fine, expected = np.abs(values) <= LARGEST_VALUE, "a finite number"
    if column.unknown is np.nan:
        is_fine |= np.isnan(values)
    elif column.holds is int:
        is_fine = (values >= -1) & (values < 2**53) & (values == np.floor(values))
        expected = "a whole number from 0 up, or -1 for unknown"
    elif column.holds is bool:
        is_fine, expected = (values == 0) | (values == 1), "true or false"
    if not is_fine.all():
        place = tuple(np.argwhere(~is_fine)[0])
        raise ValueError(f"{name}, row {place[0]}: {values[place]} is not {expected}")
    if column.shape == (4, 4):
        _check_transforms(name, values)
    return values.astype(column.holds, copy=False)


def _check_transforms(name: str, matrices: Array) -> None:
    """Catch a matrix that was transposed or left blank."""
    volumes = (np.cross(matrices[:, 0, :3], matrices[:, 1, :3]) * matrices[:, 2, :3]).sum(axis=1)
    is_odd = (np.abs(matrices[:, 3] - [0, 0, 0, 1]) > 1e-6).any(axis=1) | (np.abs(volumes) < 1e-9)
    if is_odd.any():
        raise ValueError(
            f"{name}, row {is_odd.argmax()}: not a transform with an inverse, whose last row is "
            "0, 0, 0, 1"
        )


class Ragged(NamedTuple):
    """Lists of rows, joined: list k is `rows[starts[k]:starts[k + 1]]`."""

    rows: Array
    starts: Array

    def split(self) -> Array:
        """Return an array of the lists."""
        rows, edges, count = self.rows, self.starts.tolist(), len(self.starts) - 1
        return np.fromiter((rows[edges[k] : edges[k + 1]] for k in range(count)), object, count)


def _lists(name: str, values: Any) -> Array:
    """Return an array of read-only (K, width) arrays, with K free to differ."""
    (width,) = COLUMNS[name].shape
    if not isinstance(values, Ragged):
        parts = [to_numpy(part, name) for part in values]
        filled = [part for part in parts if len(part)]
        if any(part.shape[1:] != (width,) for part in filled):
            raise ValueError(f"{name} must have a (K, {width}) array for each frame")
        joined = np.concatenate([np.empty((0, width)), *filled])
        values = Ragged(joined, np.cumsum([0, *map(len, parts)]))
    if not np.isfinite(values.rows).all():
        raise ValueError(f"{name} holds a number that is not finite")
    return Ragged(read_only(values.rows.copy()), values.starts).split()
