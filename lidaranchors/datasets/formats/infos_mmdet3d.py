"""MMDetection3D 1.x's infos, and its pickle of KITTI results."""

from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array
from ..camera import IMAGE_BOX
from ..description import Description
from ..folders import with_progress
from .info import Info, kitti_columns
from .kitti_camera import LOCATION, ROTATION, SIZE, level_boxes, to_lidar

# The class order of MMDetection3D's converters, for files that do not state it.
_CLASSES = {
    "kitti": ("Pedestrian", "Cyclist", "Car", "Van", "Truck", "Person_sitting", "Tram", "Misc"),
    "waymo": ("Car", "Pedestrian", "Cyclist", "Sign"),
    "nuscenes": (),
    "lyft": (),
}

Record = dict[str, Any]


def are_results(records: list[Record]) -> bool:
    return bool(records) and {"sample_idx", "rotation_y", "score"} <= set(records[0])


def read_results(records: list[Record]) -> list[Info]:
    """Return them on the camera's own axes. `sample_idx` is only a position in the info file."""
    infos = []
    for place, record in enumerate(records):
        carried = kitti_columns(record) | {"scores": np.array(record["score"], float)}
        names = list(map(str, record["name"]))
        infos.append(Info(str(place), names, level_boxes(carried["camera_boxes"]), carried))
    return infos


def read_infos(content: Record, description: Description) -> list[Info]:
    meta = {key.lower(): value for key, value in content.get("metainfo", {}).items()}
    source = str(meta.get("dataset")).lower()
    if source not in _CLASSES and "z" not in description.declared.model_fields_set:
        raise ValueError(
            f"metainfo.dataset is {meta.get('dataset')!r}, so what its z means is unknown. If it "
            f"is the bottom, as in MMDetection3D's custom layout, {description.advice(z='bottom')}"
        )
    stated = {label: name for name, label in meta.get("categories", {}).items() if label >= 0}
    classes = stated or dict(enumerate(meta.get("classes") or _CLASSES.get(source, ())))
    is_old_waymo = source == "waymo" and meta.get("info_version") != "mmdet3d_v1.4"
    camera = "CAM2" if source == "kitti" else "CAM_FRONT" if is_old_waymo else None
    records = with_progress(content["data_list"], "Reading infos")
    return [_info(record, source, classes, camera) for record in records]


def _info(record: Record, source: str, classes: dict[int, str], camera: str | None) -> Info:
    listed, cloud = record.get("instances", []), record["lidar_points"]
    # KITTI's DontCare regions have no class and a size of -1.
    is_object = np.array([o["bbox_label_3d"] >= 0 or o["bbox_3d"][3] > 0 for o in listed], bool)
    objects = [each for each, counts in zip(listed, is_object, strict=True) if counts]
    boxes = np.array([each["bbox_3d"][:7] for each in objects], float).reshape(len(objects), 7)
    counts = [o.get("num_lidar_pts", -1) + o.get("num_radar_pts", 0) for o in objects]
    carried = _about_frame(record) | {"point_counts": np.maximum(counts, -1)}

    if camera:
        view = record["images"][camera]
        transform, stated = np.array(view["lidar2cam"], float), _camera_boxes(boxes, objects)
        boxes = to_lidar(stated, transform[None], np.zeros(len(boxes), int))
        if source == "kitti" and "cam2img" in view:
            pictures = np.reshape(
                [[o["truncated"], o["occluded"], *o["bbox"]] for o in listed], (-1, 6)
            )
            carried |= {
                "camera_boxes": stated,
                "image_labels": pictures[is_object],
                "dont_care": pictures[~is_object, IMAGE_BOX],
                "camera_from_lidar": transform,
                "image_from_camera": np.array(view["cam2img"], float)[:3],
                "image_sizes": (view.get("width") or -1, view.get("height") or -1),
            }
    elif source == "waymo":
        boxes[:, 2] += boxes[:, 5] / 2
    elif source == "nuscenes":
        velocities = np.array([each.get("velocity", (0, 0))[:2] for each in objects], float)
        boxes = np.hstack([boxes, velocities.reshape(-1, 2)])

    labels = [each["bbox_label_3d"] for each in objects]
    names = [str(classes.get(k, "other" if classes or k < 0 else k)) for k in labels]
    frame_id = str(record.get("token") or Path(cloud["lidar_path"]).stem)
    files = (str(cloud["lidar_path"]),)
    return Info(frame_id, names, boxes, carried, files, cloud.get("num_pts_feats") or 4)


def _camera_boxes(stated: Array, objects: list[Record]) -> Array:
    """Its order is x, y, z, length, height, width, ry."""
    boxes = np.empty((len(stated), 8))
    boxes[:, 0] = [each.get("alpha", -10) for each in objects]
    boxes[:, LOCATION], boxes[:, SIZE] = stated[:, :3], stated[:, [4, 5, 3]]
    boxes[:, ROTATION] = stated[:, 6]
    return boxes


def _about_frame(record: Record) -> dict[str, Any]:
    carried: dict[str, Any] = {}
    mounting = record["lidar_points"].get("lidar2ego")
    if mounting is not None:
        carried["ego_from_lidar"] = np.array(mounting, float)
    if record.get("ego2global") is not None:
        own = carried.get("ego_from_lidar", np.eye(4))
        carried["world_from_lidar"] = np.array(record["ego2global"], float) @ own
    if (stamp := record.get("timestamp")) is not None:
        carried["timestamps"] = stamp * (1e-6 if stamp > 1e12 else 1)  # Waymo's are microseconds
    if record.get("context_name"):
        carried["sequences"] = str(record["context_name"])
    return carried
