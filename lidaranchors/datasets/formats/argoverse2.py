"""Argoverse 2's logs, or one of its tables of labels or detections.

A frame's id is `log/timestamp`; boxes and points are in the ego frame.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array
from ...files import require
from ..coded import Coded
from ..dataset import Dataset
from ..folders import with_progress
from ..rotations import from_quaternions, poses_of, set_upright
from ..sweeps import SweepFiles, sweep_paths
from .records import reading
from .text import check_numbers

LAYOUT = "annotations.feather in a log's folder, or a folder of logs"
_FILE, _POSES = "annotations.feather", "city_SE3_egovehicle.feather"
_CENTRE, _SIZE = ("tx_m", "ty_m", "tz_m"), ("length_m", "width_m", "height_m")
_QUATERNION = ("qw", "qx", "qy", "qz")


def recognises(path: Path) -> bool:
    if path.suffix.lower() == ".feather" and path.name != _FILE and path.is_file():
        ipc = require("pyarrow.ipc", "formats", f"{path}: a Feather file")
        with reading(path), ipc.open_file(path) as file:
            return _SIZE[0] in file.schema.names
    return bool(_tables(path))


def _tables(path: Path) -> list[Path]:
    if path.suffix.lower() == ".feather":
        return [path]
    return (
        [*path.glob(_FILE)] or sorted(path.glob(f"*/{_FILE}")) or sorted(path.glob(f"*/*/{_FILE}"))
    )


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    feather = require("pyarrow.feather", "formats", f"{path}: Argoverse 2")
    parts = [_read_table(feather, file) for file in with_progress(_tables(path), "Reading logs")]
    if not parts:
        return Dataset([], [], [])
    columns: dict[str, Any] = {}
    for key in set.intersection(*map(set, parts)):
        own = [part[key] for part in parts]
        if key == "points":
            columns[key] = SweepFiles({name: file for files in own for name, file in files.items()})
        else:
            columns[key] = Coded.joined(own) if isinstance(own[0], Coded) else np.concatenate(own)
    with reading(path):
        return Dataset.adopting(**columns)


def _read_table(feather: Any, file: Path) -> dict[str, Any]:
    """Return the arguments of a `Dataset`."""
    folder = file.absolute().parent
    with reading(file):
        table = feather.read_table(file)
        has = set(table.column_names).__contains__
        turns = from_quaternions(_stacked(table, _QUATERNION))
        boxes, tilts = set_upright(_stacked(table, _CENTRE), _stacked(table, _SIZE), turns)
        logs = (
            Coded.of_arrow(table["log_id"])
            if has("log_id")
            else Coded([folder.name], np.zeros(len(boxes), int))
        )
        stamps, stamp_codes = np.unique(table["timestamp_ns"], return_inverse=True)
        pairs, frames = np.unique(
            logs.codes * np.int64(len(stamps)) + stamp_codes, return_inverse=True
        )
        log_codes, stamps = pairs // max(len(stamps), 1), stamps[pairs % max(len(stamps), 1)]
        ids = [
            f"{logs.values[k]}/{stamp}"
            for k, stamp in zip(log_codes.tolist(), stamps.tolist(), strict=True)
        ]
        sweeps = sweep_paths(folder / "sensors/lidar")
        columns = {
            "boxes": boxes,
            "names": Coded.of_arrow(table["category"]),
            "frames": Coded(ids, frames),
            "points": {f"{folder.name}/{stamp}": sweep for stamp, sweep in sweeps.items()},
            "tilts": tilts,
            "sequences": Coded(logs.values, log_codes),
            "timestamps": stamps / 1e9,
        }
        columns["track_ids"] = Coded([""], np.zeros(len(boxes), int))
        columns["point_counts"] = np.full(len(boxes), -1)
        if has("track_uuid"):
            columns["track_ids"] = Coded.of_arrow(table["track_uuid"])
        for ours, theirs in (("point_counts", "num_interior_pts"), ("scores", "score")):
            if has(theirs):
                columns[ours] = table[theirs].to_numpy()
    check_numbers(boxes, boxes[:, 3:6], lambda row: f"{file}, row {row}")
    return columns | _poses(feather, folder / _POSES, stamps)


def _poses(feather: Any, file: Path, stamps: Array) -> dict[str, Array]:
    if not file.is_file():
        return {}
    with reading(file):
        table = feather.read_table(file)
        rows = {stamp: row for row, stamp in enumerate(table["timestamp_ns"].to_pylist())}
        if not rows.keys() >= set(stamps.tolist()):
            return {}
        table = table.take(np.array([rows[stamp] for stamp in stamps.tolist()], int))
        return {
            "world_from_lidar": poses_of(_stacked(table, _QUATERNION), _stacked(table, _CENTRE))
        }


def _stacked(table: Any, names: Sequence[str]) -> Array:
    return np.array([table[name].to_numpy() for name in names], float).T
