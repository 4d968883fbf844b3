"""Argoverse 2's logs. A frame's id is `log/timestamp`; boxes and points are in the ego frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...files import require
from ..coded import Coded
from ..dataset import Dataset, Sweep
from ..folders import with_progress
from ..sweeps import sweeps_in
from .records import reading, rotations, yaws_of
from .text import check_numbers

LAYOUT = "annotations.feather in a log's folder, or a folder of logs"
_FILE = "annotations.feather"
_EXTENT = ("tx_m", "ty_m", "tz_m", "length_m", "width_m", "height_m")


def recognises(path: Path) -> bool:
    return bool(_logs(path))


def _logs(path: Path) -> list[Path]:
    if path.name == _FILE:
        return [path]
    return (
        [*path.glob(_FILE)] or sorted(path.glob(f"*/{_FILE}")) or sorted(path.glob(f"*/*/{_FILE}"))
    )


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    feather = require("pyarrow.feather", "formats", f"{path}: Argoverse 2")
    boxes, frames, counts = [np.empty((0, 7))], [np.empty(0, int)], [np.empty(0, int)]
    names: list[Coded] = []
    frame_ids: list[str] = []
    sweeps: dict[str, Sweep] = {}
    for file in with_progress(_logs(path), "Reading logs"):
        with reading(file):
            table = feather.read_table(file)
            turns = rotations(np.column_stack([table[name] for name in ("qw", "qx", "qy", "qz")]))
            rows = np.column_stack([*(table[name] for name in _EXTENT), yaws_of(turns)])
            stamps, codes = np.unique(table["timestamp_ns"], return_inverse=True)
            categories = table["category"].combine_chunks().dictionary_encode()
            names.append(Coded(categories.dictionary.to_pylist(), categories.indices.to_numpy()))
            is_counted = "num_interior_pts" in table.column_names
            counts.append(
                table["num_interior_pts"].to_numpy() if is_counted else np.full(len(rows), -1)
            )
        check_numbers(rows, rows[:, 3:6], lambda row, file=file: f"{file}, row {row}")  # type: ignore[misc]
        log = file.absolute().parent
        boxes.append(rows)
        frames.append(codes + len(frame_ids))
        frame_ids += [f"{log.name}/{stamp}" for stamp in stamps]
        sweeps |= {f"{log.name}/{k}": load for k, load in sweeps_in(log / "sensors/lidar").items()}
    return Dataset(
        np.concatenate(boxes),
        Coded.joined(names),
        Coded(frame_ids, np.concatenate(frames)),
        points=sweeps,
        box_data={"point_count": np.concatenate(counts)},
        frame_data={"sequence": np.array([name.partition("/")[0] for name in frame_ids], str)},
    )
