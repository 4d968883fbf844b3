"""Sweeps with no labels: one file, a folder of them, or the folder above that."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..dataset import Dataset
from ..description import Description
from ..folders import PART_FOLDERS, SWEEP_FOLDERS, files_by_id, is_stray, subfolder
from ..sweeps import POINT_READERS, SweepFiles, sweep_paths
from .kitti_calibration import read_calibrations

LAYOUT = "a sweep, or a folder of sweeps with no labels"
READS = {"calibration", "image_size"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pkl")
_LABEL_SUFFIXES = (".txt", ".json", ".xml", *_TABLE_SUFFIXES)
_NO_LABELS = ("imagesets", "calib", "image_2", "image_3", "images", "camera", "sensors")


def recognises(path: Path) -> bool:
    """Labels of an unknown layout must not pass for none."""
    if path.is_file():
        return path.suffix.lower() in POINT_READERS
    if not (sweeps := sweep_paths(folder := _sweep_folder(path))):
        return False
    if folder == path:
        has_table = bool(files_by_id(path, _TABLE_SUFFIXES))
        return not has_table and sweeps.keys().isdisjoint(files_by_id(path, _LABEL_SUFFIXES))
    expected = (*SWEEP_FOLDERS, *PART_FOLDERS, *_NO_LABELS)
    entries = [entry for own in {path, folder.parent} for entry in os.scandir(own)]
    others = [Path(e) for e in entries if e.name.lower() not in expected and not is_stray(e.name)]
    return not any(map(_may_hold_labels, others))


def _may_hold_labels(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in _LABEL_SUFFIXES
    if re.search("label|anno", path.name.lower()):
        return any(own.is_file() and not is_stray(own.name) for own in path.rglob("*"))
    return bool(files_by_id(path, _LABEL_SUFFIXES))


def _sweep_folder(path: Path) -> Path:
    return subfolder(subfolder(path, "sensors", "training") or path, *SWEEP_FOLDERS) or path


def read(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    if path.is_file():
        files = {path.stem.removesuffix(".pcd"): str(path)}
        return Dataset([], [], [], ids=files, points=SweepFiles(files))
    folder = description.resolve("sweeps") or _sweep_folder(path)
    files = sweep_paths(folder)
    ids = list(files) if ids is None else [name for name in ids if name in files]
    calibration = description.resolve("calibration")
    carried = read_calibrations(calibration, ids, description) if calibration else {}
    return Dataset([], [], [], ids=ids, points=SweepFiles(files), **carried)
