"""Writes labels or detections, and says what a format cannot keep of them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..aliases import Pathish
from ..boxes.arrays import choose
from ..files import check_is_new, writing, writing_folder
from . import layouts
from .camera import calibration_of
from .dataset import Dataset
from .formats import table, waymo
from .uncalibrated import AnyFrames, UncalibratedResults, as_dataset


class _Target(NamedTuple):
    keeps: str  # of `_KEPT`, beside boxes, names and scores
    layout: Callable[[Dataset, Path], list[str]] | None = None  # writes a folder with sweeps


FORMATS = {
    "table": _Target("velocity track_ids point_counts sequences timestamps"),
    "openpcdet": _Target("", layouts.for_openpcdet),
    "kitti": _Target("image_labels camera_from_lidar", layouts.for_kitti),
    "cvat": _Target("track_ids", layouts.for_cvat),
    "sustechpoints": _Target("track_ids", layouts.for_sustechpoints),
    "labelcloud": _Target("", layouts.for_labelcloud),
    "waymo": _Target("track_ids point_counts difficulties sequences timestamps"),
}
_KEPT = {
    "velocity": "velocity",
    "track_ids": "track ids",
    "point_counts": "point counts",
    "attributes": "attributes",
    "difficulties": "difficulty levels",
    "image_labels": "image boxes, occlusion and truncation",
    "sequences": "sequences",
    "timestamps": "timestamps",
    "world_from_lidar": "poses",
    "camera_from_lidar": "the calibration",
}


def write_dataset(
    dataset: AnyFrames,
    path: Pathish,
    format: str = "table",
    *,
    calibration: Dataset | Pathish | None = None,
    sweeps: bool | None = None,
) -> list[str]:
    """Write boxes, names and scores, whole or not at all.

    Parameters
    ----------
    dataset : Dataset or list of Frame
        Labels or detections.
    path : path
        A .csv, .tsv or .parquet file for a table, a .bin file for Waymo, and otherwise a new
        folder.
    format : str
        "table", "openpcdet", "kitti", "waymo", or for a labelling tool "cvat", "sustechpoints" or
        "labelcloud".
    calibration : Dataset or path, optional
        The labels, for bare KITTI files, unless the dataset was read with its own.
    sweeps : bool, optional
        Write them too; by default only for a labelling tool. With them, "openpcdet" and "kitti" are
        whole datasets to train on.

    Returns
    -------
    list of str
        Notes on what the format could not keep.

    Examples
    --------
    >>> tracked = Dataset([[9, 0, -1, 4, 2, 1.5, 0]], ["Car"], ["a"], track_ids=["7"])
    >>> write_dataset(tracked, "labels", "labelcloud")
    ['The format labelcloud cannot keep: track ids.']
    """
    target, path = choose(FORMATS, format, "format"), Path(path)
    source = calibration if isinstance(calibration, Dataset | None) else Path(calibration)
    if isinstance(dataset, UncalibratedResults):
        is_kittis = dataset.as_stated.camera_boxes is not None and not dataset.is_by_position
        if source is not None:
            dataset = dataset.with_calibration(source)
        elif format == "kitti" and is_kittis:
            dataset, sweeps = dataset.as_stated, False
    dataset = as_dataset(dataset)
    notes = _losses(dataset, format, bool(sweeps))
    if target.layout is None:
        with writing(path) as scratch:
            (table if format == "table" else waymo).write(dataset, scratch)
        return notes
    with writing_folder(path) as root:
        if format == "openpcdet" and not sweeps:
            layouts.openpcdet_labels(dataset, root)
        elif format == "kitti" and not sweeps:
            layouts.kitti_labels(dataset, root, source)
        else:
            notes += target.layout(
                dataset.replace(points=None) if sweeps is False else dataset, root
            )
    return notes


def _losses(dataset: Dataset, format: str, with_sweeps: bool) -> list[str]:
    target, notes = FORMATS[format], []
    has = {key for key in _KEPT if getattr(dataset, key, None) is not None}
    has |= {"velocity"} if dataset.boxes[:, 7:].any() else set()
    lost = [words for key, words in _KEPT.items() if key in has - set(target.keeps.split())]
    if with_sweeps and dataset.sweeps and target.layout is None:
        lost.append("sweeps")
    if dataset.labelled_area is not None and format != "kitti":
        lost.append("the labelled area")
    if format == "waymo":
        if (dataset.starts[1:] == dataset.starts[:-1]).any():
            lost.append("frames with no boxes")
        renamed = {name: waymo.TYPES[waymo.type_of(name)] for name in dataset.counts()}
        if pairs := [f"{old} is {new}" for old, new in renamed.items() if old != new]:
            notes.append(f"Waymo has four classes, so {', '.join(pairs)}.")
    return [f"The format {format} cannot keep: {', '.join(lost)}."] * bool(lost) + notes


def format_for(path: Path, format: str | None) -> str:
    """Return the format that was asked for, or else the one that the path's name suggests."""
    suffix = path.suffix.lower()
    by_name = "table" if suffix in table.SUFFIXES else "waymo" if suffix == ".bin" else "openpcdet"
    return (format or by_name).lower()


def check_writable(path: Path, format: str, calibration: Dataset | None = None) -> None:
    """Refuse now what `write_dataset` would, ahead of long work."""
    if choose(FORMATS, format, "format").layout:
        check_is_new(path)
        if path.suffix.lower() == ".zip":
            raise ValueError(f"{path}: the format {format} is a folder; zip it afterwards")
    if format == "table" and path.suffix.lower() not in table.SUFFIXES:
        raise ValueError(f"a table's path must end in .csv, .tsv or .parquet, not {path.suffix!r}")
    if format == "kitti" and calibration is not None:
        calibration_of(calibration)
