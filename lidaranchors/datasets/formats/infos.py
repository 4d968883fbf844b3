"""The info pickles of MMDetection3D 1.x and OpenPCDet, and their pickles of results."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..coded import Coded
from ..columns import COLUMNS, unknown_entries
from ..dataset import Dataset
from ..description import Description
from ..sweeps import SweepFiles
from ..uncalibrated import UncalibratedResults
from . import infos_mmdet3d, infos_openpcdet
from .info import Info
from .kitti import results_to_lidar
from .kitti_camera import is_labelled_in_view
from .records import reading
from .safe_pickle import load_plain_pickle
from .text import check_numbers

LAYOUT = "a .pkl file of MMDetection3D 1.x or OpenPCDet"
READS: set[str] = set()
_SWEEP_FOLDERS = ("points", "samples/LIDAR_TOP", "lidar", "waymo_processed*")


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (".pkl", ".pickle") and path.is_file()


def read(
    path: Path, ids: Sequence[str] | None, description: Description
) -> Dataset | UncalibratedResults:
    content = load_plain_pickle(path)
    with reading(path):
        if isinstance(content, dict) and "data_list" in content:
            infos = infos_mmdet3d.read_infos(content, description)
        elif not isinstance(content, list):
            raise ValueError("not an info file of OpenPCDet or of MMDetection3D 1.x")
        elif infos_mmdet3d.are_results(content):
            reason = (
                f"{path}: MMDetection3D's results are in the camera's frame, and do not name their "
                f"frames. They need labels of the same {len(content):,} frames in the same order: "
                "its info file, or that file's split"
            )
            stated = _joined(infos_mmdet3d.read_results(content), path)
            return UncalibratedResults(reason, stated, partial(results_to_lidar, reason), True)
        else:
            infos = infos_openpcdet.read_infos(content)
        dataset = _joined(infos, path)
    is_in_view = dataset.image_from_camera is not None and is_labelled_in_view(dataset)
    return dataset.replace(labelled_area="camera" if is_in_view else None)


def _joined(infos: list[Info], path: Path) -> Dataset:
    filled = [info.boxes for info in infos if info.names]
    boxes = np.concatenate(filled) if filled else np.empty((0, 7))
    frames = np.repeat(np.arange(len(infos)), [len(info.names) for info in infos])
    ids = [info.id for info in infos]
    carried = {name: _column(name, infos) for name in COLUMNS}
    if boxes.shape[1] > 7:  # both frameworks take unknown velocity as 0
        carried["has_velocity"] = ~np.isnan(boxes[:, 7:9]).any(axis=1)
        boxes[:, 7:] = np.nan_to_num(boxes[:, 7:])
    check_numbers(boxes, boxes[:, 3:6], lambda row: f"frame {infos[frames[row]].id}")
    return Dataset(
        boxes,
        [name for info in infos for name in info.names],
        Coded(ids, frames),
        ids=ids,
        points=_sweeps(infos, path),
        **carried,
    )


def _column(name: str, infos: list[Info]) -> Any:
    if not any(name in info.carried for info in infos):
        return None
    if COLUMNS[name].per == "frame":
        is_whole = all(name in info.carried for info in infos)
        return [info.carried[name] for info in infos] if is_whole else None
    parts = [
        info.carried[name] if name in info.carried else unknown_entries(name, len(info.names))
        for info in infos
        if info.names
    ]
    return np.concatenate(parts) if parts else []


def _sweeps(infos: list[Info], path: Path) -> SweepFiles:
    root = path.absolute().parent
    # KITTI's training and testing frames have the same ids, and only the former have labels.
    is_test = not any(info.names for info in infos) or path.stem.lower().endswith("_test")
    names = (f"{'testing' if is_test else 'training'}/velodyne", *_SWEEP_FOLDERS)
    folders, files = [root, *(folder for name in names for folder in root.glob(name))], {}
    for info in infos:
        places = (os.path.join(folder, name) for folder in folders for name in info.sweep_files)
        if file := next(filter(os.path.isfile, places), None):
            files[info.id] = file
    return SweepFiles(files, int(infos[0].point_width) if infos else None)
