"""The info pickles of MMDetection3D 1.x and OpenPCDet, and OpenPCDet's `result.pkl`."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...aliases import Array
from ..coded import Coded
from ..dataset import Dataset, Sweep
from ..folders import with_progress
from ..sweeps import read_points
from .kitti_camera import LOCATION, ROTATION, SIZE, to_lidar
from .records import reading
from .safe_pickle import load_plain_pickle
from .text import check_numbers

LAYOUT = "a .pkl file of MMDetection3D 1.x or OpenPCDet"
# The class order of MMDetection3D's converters, for files that do not state it.
_CLASSES = {
    "kitti": ("Pedestrian", "Cyclist", "Car", "Van", "Truck", "Person_sitting", "Tram", "Misc"),
    "waymo": ("Car", "Pedestrian", "Cyclist", "Sign"),
    "nuscenes": (),
    "lyft": (),
}
_SWEEP_FOLDERS = (
    ".",
    "training/velodyne",
    "points",
    "samples/LIDAR_TOP",
    "lidar",
    "waymo_processed*",
)


class _Info(NamedTuple):
    id: str
    names: list[str]
    boxes: Array
    scores: Array | None
    sweep_files: list[str]  # where its sweep may be, below one of _SWEEP_FOLDERS
    columns: int | None
    point_counts: Any  # -1 where unknown
    ego: Any  # the vehicle's origin in the LiDAR frame


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (".pkl", ".pickle") and path.is_file()


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    content = load_plain_pickle(path)
    root = path.absolute().parent
    folders = [f for name in _SWEEP_FOLDERS for f in ([root] if name == "." else root.glob(name))]
    with reading(path):
        if isinstance(content, dict) and "data_list" in content:
            infos = list(_mmdet3d(content))
        elif isinstance(content, list):
            infos = [_openpcdet(record) for record in with_progress(content, "Reading infos")]
        else:
            raise ValueError("not an info file of OpenPCDet or of MMDetection3D 1.x")
        filled = [info for info in infos if info.names]
        boxes = np.concatenate([info.boxes for info in filled]) if filled else np.empty((0, 7))
        boxes[:, 7:] = np.nan_to_num(boxes[:, 7:])  # both frameworks take unknown velocity as 0
        frames = np.repeat(np.arange(len(infos)), [len(info.names) for info in infos])
        check_numbers(boxes, boxes[:, 3:6], lambda row: f"frame {infos[frames[row]].id}")
        scores = [info.scores for info in infos if info.scores is not None]
        return Dataset(
            boxes,
            Coded.of([name for info in infos for name in info.names]),
            Coded([info.id for info in infos], frames),
            np.concatenate(scores) if scores else None,
            points={info.id: sweep for info in infos if (sweep := _sweep(info, folders))},
            box_data={"point_count": np.array([n for i in infos for n in i.point_counts], int)},
            frame_data={"ego": np.array([info.ego for info in infos], float).reshape(-1, 3)},
        )


def _sweep(info: _Info, folders: list[Path]) -> Sweep | None:
    for file in (os.path.join(folder, name) for folder in folders for name in info.sweep_files):
        if os.path.isfile(file):
            return functools.partial(
                read_points, file, columns=info.columns if file.endswith(".bin") else None
            )
    return None


def _openpcdet(record: dict[str, Any]) -> _Info:
    cloud, labels = record.get("point_cloud", {}), record.get("annos", record)
    key = next((k for k in ("gt_boxes_lidar", "gt_boxes", "boxes_lidar") if k in labels), None)
    if key is None and "name" in labels and len(labels["name"]):
        raise ValueError("has no gt_boxes_lidar; update MMDetection3D 0.x infos to 1.x first")
    listed = labels.get("gt_names", labels.get("name", [])) if key else []
    names = [name for name in map(str, listed) if name != "DontCare"]
    boxes = np.array(labels[key], float) if names else np.empty((0, 7))
    frame_id = str(record.get("frame_id") or record.get("token") or cloud["lidar_idx"])
    if boxes.ndim != 2 or len(boxes) != len(names) or boxes.shape[1] < 7:
        raise ValueError(
            f"frame {frame_id} has {len(names)} names, but boxes of shape {boxes.shape}"
        )

    files = [f"{frame_id}.bin", f"{frame_id}.npy"]
    if "lidar_sequence" in cloud:
        files = [f"{cloud['lidar_sequence']}/{cloud['sample_idx']:04d}.npy"]
    elif "lidar_path" in record:
        files = [str(record["lidar_path"])]
    # Label files have a `score` too, of -1.
    scores = np.array(labels["score"], float) if key == "boxes_lidar" else None
    counts = np.broadcast_to(
        np.add(labels.get("num_lidar_pts", -1), labels.get("num_radar_pts", 0)), len(names)
    )
    ego = np.array(record.get("ref_from_car", np.eye(4)), float)[:3, 3]
    return _Info(frame_id, names, boxes, scores, files, cloud.get("num_features", 5), counts, ego)


def _mmdet3d(content: dict[str, Any]) -> Iterator[_Info]:
    meta = {key.lower(): value for key, value in content.get("metainfo", {}).items()}
    source = str(meta.get("dataset")).lower()
    if source not in _CLASSES:
        raise ValueError(
            f"metainfo.dataset is {meta.get('dataset')!r}, so what its z means is unknown; "
            f"known are {', '.join(_CLASSES)}. Build a Dataset from the arrays instead"
        )
    stated = {label: name for name, label in meta.get("categories", {}).items() if label >= 0}
    classes = stated or dict(enumerate(_CLASSES[source]))
    is_in_camera = source == "kitti" or (
        source == "waymo" and meta.get("info_version") != "mmdet3d_v1.4"
    )

    for record in with_progress(content["data_list"], "Reading infos"):
        # KITTI's DontCare regions have no class and a size of -1.
        objects = [
            o for o in record.get("instances", []) if o["bbox_label_3d"] >= 0 or o["bbox_3d"][3] > 0
        ]
        boxes = np.array([o["bbox_3d"][:7] for o in objects], float).reshape(len(objects), 7)
        if is_in_camera and objects:  # x y z l h w ry
            labels = np.zeros((len(boxes), 14))
            camera = "CAM2" if source == "kitti" else "CAM_FRONT"
            labels[:, LOCATION], labels[:, SIZE] = boxes[:, :3], boxes[:, [4, 5, 3]]
            labels[:, ROTATION] = boxes[:, 6]
            to_camera = np.array([record["images"][camera]["lidar2cam"]], float)
            boxes = to_lidar(labels, to_camera, np.zeros(len(boxes), int))
        elif source == "waymo":
            boxes[:, 2] += boxes[:, 5] / 2
        elif source == "nuscenes":
            velocities = np.array([o.get("velocity", (0, 0))[:2] for o in objects], float)
            boxes = np.hstack([boxes, velocities.reshape(-1, 2)])

        cloud = record["lidar_points"]
        names = [classes.get(o["bbox_label_3d"], "other") for o in objects]
        frame_id = record.get("token") or Path(cloud["lidar_path"]).stem
        counts = [o.get("num_lidar_pts", -1) + o.get("num_radar_pts", 0) for o in objects]
        ego = np.linalg.inv(np.array(cloud.get("lidar2ego", np.eye(4)), float))[:3, 3]
        files, columns = [cloud["lidar_path"]], cloud.get("num_pts_feats")
        yield _Info(str(frame_id), names, boxes, None, files, columns, counts, ego)
