"""Recognises a dataset's layout and opens it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..aliases import Pathish
from ..boxes.arrays import choose
from .dataset import Dataset
from .declaring import as_declared, check_keys
from .description import Description
from .folders import files_by_id, subfolder
from .formats import (
    argoverse2,
    datumaro,
    infos,
    kitti,
    kitti_tracking,
    labelcloud,
    nuscenes,
    openlabel,
    openpcdet,
    recordings,
    submission,
    supervisely,
    sustechpoints,
    table,
    tao,
    tracklets,
    unlabelled,
    waymo,
)
from .locating import describe, for_testing
from .rotations import LARGE_TILT
from .splits import is_test_split, narrowed, read_split
from .uncalibrated import UncalibratedResults

# A format is a module or an object with:
#   read(path, ids)   the frames; given `ids`, it may save itself the work of reading the others
#   recognises(path)  whether `path` has this layout, told cheaply
#   READS             optional: keys of `dataset.yaml` that `read` acts on, by a third argument
FORMATS: dict[str, Any] = {
    "table": table,
    "infos": infos,
    "waymo": waymo,
    "recording": recordings,
    "openlabel": openlabel,
    "cvat": datumaro,
    "supervisely": supervisely,
    "tracklets": tracklets,
    "submission": submission,
    "nuscenes": nuscenes,
    "argoverse2": argoverse2,
    "kitti_tracking": kitti_tracking,
    "tao": tao,
    "kitti": kitti,
    "sustechpoints": sustechpoints,
    "labelcloud": labelcloud,
    "openpcdet": openpcdet,
    "sweeps": unlabelled,
}


def read_dataset(
    path: Pathish,
    split: Pathish | Sequence[str] | None = None,
    format: Any = None,
    *,
    calibration: Dataset | Pathish | None = None,
) -> Dataset | Any:
    """Return a dataset's frames, with boxes in the LiDAR frame and points loaded on demand.

    Parameters
    ----------
    path : path
        A folder or a file of labels, sweeps with no labels, a recording, or a `dataset.yaml`. One
        that lies in the dataset's folder is read too.
    split : str, path or list, optional
        Frame ids or sequence names, a file with one a line, or its name in `ImageSets`.
    format : str or reader, optional
        A name in `FORMATS`, or a reader of your own. By default it is recognised.
    calibration : Dataset or path, optional
        The labels, which bare KITTI results and nuScenes submissions need.

    Returns
    -------
    Dataset
        Or for such results with no calibration `UncalibratedResults`, which `evaluate` takes as
        well.

    Raises
    ------
    ValueError
        For a file that cannot be read, with its path, the line and the cause.

    Examples
    --------
    >>> _ = Path("a.txt").write_text("9 0 -1 4 2 1.5 0 Car")
    >>> read_dataset(".").counts()
    {'Car': 1}
    """
    Path(path).stat()
    description = describe(Path(path))
    source = description.labels
    ids = None if split is None else read_split(source, split)
    root = Path(path) if Path(path).is_dir() else description.file.parent
    if is_test_split(split) and subfolder(root, "training") and source.is_dir():
        source = subfolder(root, "testing") or source
    if "testing" in (source.name.lower(), source.parent.name.lower()):
        part = source if source.name.lower() == "testing" else source.parent
        description = for_testing(description, part)
    reader = _reader(format, source, description)

    reads = getattr(reader, "READS", None)
    if source == description.labels:
        check_keys(description, reads or ())
    found = reader.read(source, ids) if reads is None else reader.read(source, ids, description)
    if len(found) == 0 and ids is None and source.is_dir():
        raise ValueError(f"{source}: holds no label files of that format")
    if isinstance(found, UncalibratedResults):
        if ids is not None and not found.is_by_position:
            found = dataclasses.replace(found, as_stated=narrowed(found.as_stated, ids, source))
        found = found.then(partial(as_declared, description=description, reads=reads or ()))
        if calibration is None and found.as_stated.scores is None and len(found.as_stated.boxes):
            raise ValueError(found.reason)  # labels, which nothing else will calibrate
        return found if calibration is None else found.with_calibration(calibration)

    dataset = as_declared(
        found if ids is None else narrowed(found, ids, source), description, reads or ()
    )
    _report_tilts(dataset, source)
    return dataset


def _named(name: str, path: Path, what: str) -> Any:
    if name == "cvat":  # it exports in three formats
        return next((own for own in (tracklets, supervisely) if own.recognises(path)), datumaro)
    return choose(FORMATS, name, what)


def _reader(format: Any, path: Path, description: Description) -> Any:
    if isinstance(format, str):
        return _named(format.lower(), path, "format")
    if format is not None:
        return format
    if description.declared.layout:
        return _named(description.declared.layout, path, f"{description.file}: layout")
    if isinstance(description.declared.columns, tuple) and path.is_dir():
        return openpcdet
    if description.declared.box_frame and path.is_dir():
        return tao if tao.recognises(path) else kitti
    for reader in FORMATS.values():
        if reader.recognises(path):
            return reader
    if tables := files_by_id(path, table.SUFFIXES):
        advice = description.advice(labels=description.written(next(iter(tables.values()))))
        raise ValueError(
            f"{path}: for sweeps with no labels, the format is `sweeps`. If a table in it has the "
            f"labels, give that file, or {advice}"
        )
    if description.declared.sweeps and description.declared.labels is None and path.is_dir():
        return unlabelled
    if path.suffix.lower() == ".zip":
        raise ValueError(f"{path}: unzip it, and give the folder")
    layouts = "".join(
        f"\n  {name}: {getattr(reader, 'LAYOUT', '')}" for name, reader in FORMATS.items()
    )
    raise ValueError(f"{path}: not a layout of labels that is known. These are:{layouts}")


def _report_tilts(dataset: Dataset, path: Path) -> None:
    if dataset.tilts is None or dataset.camera_from_lidar is not None:  # that names the camera
        return
    if len(rows := np.flatnonzero(dataset.tilts > LARGE_TILT)):
        warnings.warn(
            f"{path}: boxes that are tilted by up to {np.degrees(dataset.tilts.max()):.0f} degrees "
            f"were set upright: {len(rows):,}, the first in frame "
            f"{dataset.ids[dataset.frame_codes[rows[0]]]}.",
            stacklevel=3,
        )
