"""Writes labels or detections."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..aliases import Pathish
from ..files import writing
from .dataset import Dataset, as_dataset
from .folders import SLASH, is_stray
from .formats import kitti, openpcdet, table


def write_dataset(
    dataset: Dataset,
    path: Pathish,
    format: str = "table",
    *,
    calibration: Dataset | Pathish | None = None,
) -> None:
    """Write boxes, names and scores, whole or not at all. Points are not written.

    | `format`  | `path` is                            | Columns after yaw       |
    |-----------|--------------------------------------|-------------------------|
    | table     | a .csv, .tsv or .parquet file        | kept: vx, vy, extra2... |
    | openpcdet | a new folder, to hold `labels/*.txt` | have no place           |
    | kitti     | a new folder, to hold `*.txt`        | have no place           |

    KITTI's files are in the camera's frame, so they need the labels, or their folder, as
    `calibration`, unless the dataset was read with its own.
    """
    path, dataset = Path(path), as_dataset(dataset)
    if format == "table":
        with writing(path) as scratch:
            table.write(dataset, scratch)
    elif format == "openpcdet":
        _write_folder(dataset, path, "labels", openpcdet.lines(dataset))
    elif format == "kitti":
        source = Path(calibration) if isinstance(calibration, str | os.PathLike) else calibration
        _write_folder(
            dataset, path, ".", kitti.lines(dataset, source), kitti.dont_care_lines(dataset)
        )
    else:
        raise ValueError(f"format must be one of table, openpcdet, kitti, not {format!r}")


def _write_folder(
    dataset: Dataset, path: Path, inner: str, lines: Iterator[str], endings: Iterable[str] = ()
) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ValueError(f"{path}: is there already; give a new or empty folder")
    stems = [frame_id.replace("/", SLASH) for frame_id in dataset.ids]
    are_distinct = len({stem.casefold() for stem in stems}) == len(stems)
    if not are_distinct or any(is_stray(stem) or "\\" in stem for stem in stems):
        raise ValueError("these frame ids do not make distinct, plain file names; write a table")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        root = Path(scratch, "new")
        (root / inner).mkdir(parents=True)
        last_lines = iter(endings)
        for stem, start, stop in zip(stems, dataset.starts, dataset.starts[1:], strict=False):
            text = "".join(next(lines) for _ in range(start, stop)) + next(last_lines, "")
            (root / inner / f"{stem}.txt").write_text(text, encoding="utf-8")
        if path.exists():
            path.rmdir()
        root.rename(path)
