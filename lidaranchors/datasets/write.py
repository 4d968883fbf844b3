"""Writes labels or detections."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..aliases import Pathish
from ..boxes.arrays import choose
from ..files import check_is_new, writing, writing_folder
from .camera import calibration_of
from .dataset import Dataset
from .folders import SLASH, is_stray
from .formats import kitti, openpcdet, table
from .uncalibrated import AnyFrames, UncalibratedResults, as_dataset

FORMATS = ("table", "openpcdet", "kitti")


def write_dataset(
    dataset: AnyFrames,
    path: Pathish,
    format: str = "table",
    *,
    calibration: Dataset | Pathish | None = None,
) -> None:
    """Write boxes, names and scores, whole or not at all. Points are not written.

    | `format`  | `path` is                            | Also keeps                              |
    |-----------|--------------------------------------|-----------------------------------------|
    | table     | a .csv, .tsv or .parquet file        | columns after yaw, track ids, point     |
    |           |                                      | counts, sequences and timestamps        |
    | openpcdet | a new folder, to hold `labels/*.txt` |                                         |
    | kitti     | a new folder, to hold `*.txt`        | KITTI's own fields and DontCare rows    |

    KITTI's files are in the camera's frame, so they need the labels, or their folder, as
    `calibration`, unless the dataset was read with its own.
    """
    source = (
        calibration
        if calibration is None or isinstance(calibration, Dataset)
        else Path(calibration)
    )
    if isinstance(dataset, UncalibratedResults):
        if source is not None:
            dataset = dataset.with_calibration(source)
        elif (
            format == "kitti"
            and dataset.as_stated.camera_boxes is not None
            and not dataset.is_by_position
        ):
            dataset = dataset.as_stated
    path, dataset = Path(path), as_dataset(dataset)
    if format == "table":
        with writing(path) as scratch:
            table.write(dataset, scratch)
    elif format == "openpcdet":
        _write_folder(dataset, path, "labels", openpcdet.lines(dataset))
    elif format == "kitti":
        _write_folder(
            dataset, path, ".", kitti.lines(dataset, source), kitti.dont_care_lines(dataset)
        )
    else:
        choose(dict.fromkeys(FORMATS), format, "format")


def check_writable(path: Path, format: str, calibration: Dataset) -> None:
    """Refuse now what `write_dataset` would, ahead of long work."""
    choose(dict.fromkeys(FORMATS), format, "format")
    if format == "table" and path.suffix.lower() not in table.SUFFIXES:
        raise ValueError(f"a table's path must end in .csv, .tsv or .parquet, not {path.suffix!r}")
    if format != "table":
        check_is_new(path)
    if format == "kitti":
        calibration_of(calibration)


def _write_folder(
    dataset: Dataset, path: Path, inner: str, lines: Iterator[str], endings: Iterable[str] = ()
) -> None:
    stems = [frame_id.replace("/", SLASH) for frame_id in dataset.ids]
    are_distinct = len({stem.casefold() for stem in stems}) == len(stems)
    if not are_distinct or any(is_stray(stem) or "\\" in stem for stem in stems):
        raise ValueError("these frame ids do not make distinct, plain file names; write a table")
    with writing_folder(path) as root:
        (root / inner).mkdir(exist_ok=True)
        last_lines = iter(endings)
        for stem, start, stop in zip(stems, dataset.starts, dataset.starts[1:], strict=False):
            text = "".join(next(lines) for _ in range(start, stop)) + next(last_lines, "")
            (root / inner / f"{stem}.txt").write_text(text, encoding="utf-8")
