"""OpenPCDet's infos and results, for each of its datasets."""

from typing import Any

import numpy as np

from ...aliases import Array
from ..camera import IMAGE_BOX
from ..folders import with_progress
from ..rotations import poses_of
from .info import Info, kitti_columns

_BOX_KEYS = ("gt_boxes_lidar", "gt_boxes", "boxes_lidar", "boxes_3d")

Record = dict[str, Any]


def read_infos(records: list[Record]) -> list[Info]:
    if any("annos" in record for record in records):  # ONCE lists its unlabelled frames too
        records = [record for record in records if "annos" in record]
    return [_info(record) for record in with_progress(records, "Reading infos")]


def _info(record: Record) -> Info:
    if "cuboids_path" in record:
        raise ValueError(
            "PandaSet's infos hold no boxes, only the paths of pandas pickles, and loading those "
            "would run code. Save the cuboids as a table"
        )
    labels, frame_id = record.get("annos", record), _frame_id(record)
    listed = labels.get("gt_names", labels.get("name"))
    listed = [] if listed is None else list(map(str, listed))
    is_object = np.array([name != "DontCare" for name in listed], bool)
    names = [name for name in listed if name != "DontCare"]
    boxes = _boxes(record, labels) if names else np.empty((0, 7))
    if boxes.ndim != 2 or len(boxes) != len(names) or boxes.shape[1] < 7:
        raise ValueError(
            f"frame {frame_id} has {len(names)} names, but boxes of shape {boxes.shape}"
        )

    carried = _about_frame(record)
    # Label files have a `score` too, of -1.
    if "annos" not in record and "score" in record:
        carried["scores"] = np.array(record["score"], float)
    if names and "num_lidar_pts" in labels:
        counts = np.add(labels["num_lidar_pts"], labels.get("num_radar_pts", 0))
        carried["point_counts"] = np.maximum(counts, -1)
    elif names and "num_points_in_gt" in labels:
        carried["point_counts"] = np.asarray(labels["num_points_in_gt"])[is_object]
    if "obj_ids" in labels:
        carried["track_ids"] = np.array(list(map(str, labels["obj_ids"])), object)
    if _states_camera_boxes(record, labels, boxes):
        columns = kitti_columns(labels)
        carried["dont_care"] = columns["image_labels"][~is_object, IMAGE_BOX]
        carried |= {name: column[is_object] for name, column in columns.items()}
    cloud = record.get("point_cloud", {})
    width = cloud.get("num_features", 5 if "token" in record else 4)
    return Info(frame_id, names, boxes, carried, _sweep_files(record, frame_id), width)


def _frame_id(record: Record) -> str:
    """A result of nuScenes or Lyft has its sweep's name as `frame_id`, and its token apart."""
    metadata = record.get("metadata")
    token = metadata.get("token") if isinstance(metadata, dict) else record.get("token")
    options = (token, record.get("frame_id"), record.get("point_cloud", {}).get("lidar_idx"))
    for option in (*options, record.get("sample_idx") if "uuid" in record else None):
        if option is not None:
            return str(option)
    if "image" in record:
        raise ValueError("these are MMDetection3D 0.x infos; update them to 1.x first")
    raise ValueError(f"a frame has no id, but only {', '.join(map(str, record)):.200}")


def _boxes(record: Record, labels: Record) -> Array:
    if key := next((key for key in _BOX_KEYS if key in labels), None):
        return np.array(labels[key], float)
    if "uuid" in record:  # Argoverse 2 has boxes of the LiDAR frame under KITTI's keys
        return np.column_stack(
            [labels[key] for key in ("location", "dimensions", "rotation_y")]
        ).astype(float)
    raise ValueError(f"a frame has names, but none of {', '.join(_BOX_KEYS)}")


def _states_camera_boxes(record: Record, labels: Record, boxes: Array) -> bool:
    """Other datasets fill KITTI's keys with zeros, or with boxes of the LiDAR frame."""
    if np.shape(labels.get("bbox", ()))[1:] != (4,) or "rotation_y" not in labels:
        return False
    if "annos" in record:
        return "P2" in record.get("calib", {})
    return bool(np.any(labels["dimensions"])) and not np.allclose(labels["location"], boxes[:, :3])


def _about_frame(record: Record) -> dict[str, Any]:
    cloud, calibration, carried = record.get("point_cloud", {}), record.get("calib", {}), {}
    if "P2" in calibration:
        carried["camera_from_lidar"] = np.dot(calibration["R0_rect"], calibration["Tr_velo_to_cam"])
        carried["image_from_camera"] = np.array(calibration["P2"])[:3]
        carried["image_sizes"] = np.array(record.get("image", {}).get("image_shape", (-1, -1)))[
            1::-1
        ]
    if "ref_from_car" in record:  # nuScenes and Lyft
        carried["ego_from_lidar"] = mounting = np.linalg.inv(record["ref_from_car"])
        if "car_from_global" in record:
            carried["world_from_lidar"] = np.linalg.inv(record["car_from_global"]) @ mounting
        carried["timestamps"] = record.get("timestamp", np.nan)
    elif "lidar_sequence" in cloud:  # Waymo
        carried["sequences"] = str(cloud["lidar_sequence"])
        carried["timestamps"] = 1e-6 * record.get("metadata", {}).get("timestamp_micros", np.nan)
        if "pose" in record:
            carried["world_from_lidar"] = np.array(record["pose"])
    elif "sequence_id" in record:  # ONCE: milliseconds, and a pose of x, y, z, w and a position
        carried["sequences"] = str(record["sequence_id"])
        carried["timestamps"] = 1e-3 * record.get("timestamp", np.nan)
        if len(pose := np.array(record.get("pose", ()), float)) == 7 and pose[:4].any():
            carried["world_from_lidar"] = poses_of(pose[None, [3, 0, 1, 2]], pose[None, 4:])[0]
    elif "uuid" in record:  # Argoverse 2
        carried["sequences"], _, nanoseconds = str(record["uuid"]).partition("/")
        carried["timestamps"] = int(nanoseconds) / 1e9
    return carried


def _sweep_files(record: Record, frame_id: str) -> tuple[str, ...]:
    cloud = record.get("point_cloud", {})
    if "lidar_sequence" in cloud:
        return (f"{cloud['lidar_sequence']}/{cloud['sample_idx']:04d}.npy",)
    if "sequence_id" in record:
        return (f"data/{record['sequence_id']}/lidar_roof/{frame_id}.bin",)
    if stated := record.get("lidar_path") or cloud.get("velodyne_path"):
        return (str(stated),)
    return f"{frame_id}.bin", f"{frame_id}.npy"
