"""ASAM OpenLABEL's cuboids: one file for a sequence, or one for each frame."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...aliases import Array
from ..dataset import Dataset
from ..folders import SWEEP_FOLDERS, files_by_id, starts_with, subfolder, with_progress
from ..rotations import from_quaternions
from ..sweeps import sweep_paths
from .collecting import Collector, matrix_of
from .records import read_json, reading

LAYOUT = "an ASAM OpenLABEL file, or a folder of them"
_LABEL_FOLDERS = ("labels_point_clouds", "labels", "label", "annotations")


def recognises(path: Path) -> bool:
    return any(starts_with(file, b'"openlabel"') for file in list(_files(path).values())[:3])


def _files(path: Path) -> dict[str, str]:
    if path.is_file():
        return {path.stem: str(path)} if path.suffix.lower() == ".json" else {}
    folder = subfolder(path, *_LABEL_FOLDERS) or path
    files = files_by_id(folder, [".json"])
    if not files and folder.name.lower() == _LABEL_FOLDERS[0]:  # TUMTraf has one for each sensor
        for sensor in sorted(folder.iterdir()):
            files |= files_by_id(sensor, [".json"])
    return files


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    found, sweeps_by_folder = Collector(), {}
    for stem, file in with_progress(_files(path).items(), "Reading labels"):
        if not starts_with(file, b'"openlabel"') and path.is_dir() and read_json(file) is not None:
            continue  # such as a calibration
        if (folder := Path(file).absolute().parent) not in sweeps_by_folder:
            sweeps_by_folder[folder] = _sweeps_near(folder)
        content = read_json(file)
        with reading(file):
            _add_scene(found, content["openlabel"], stem, file, sweeps_by_folder[folder])
    return found.dataset(None)


def _sweeps_near(folder: Path) -> dict[str, str]:
    names = (*SWEEP_FOLDERS, "point_clouds")
    by_sensor = subfolder(folder.parent.parent, "point_clouds")
    places = [folder, subfolder(folder, *names), by_sensor and by_sensor / folder.name]
    if folder.name.lower() in _LABEL_FOLDERS:
        places.append(subfolder(folder.parent, *names))
    return {name: own for place in reversed(places) for name, own in sweep_paths(place).items()}


def _add_scene(found: Collector, scene: Any, stem: str, file: str, sweeps: dict[str, str]) -> None:
    objects, lidars = scene.get("objects") or {}, _lidars(scene)
    frames = scene.get("frames") or {"0": {"objects": dict.fromkeys(objects)}}
    for key, frame in frames.items():
        properties = frame.get("frame_properties") or {}
        name = _sweep_name(properties, lidars) or (stem if len(frames) == 1 else key)
        index = found.frame(name, stem * (len(frames) > 1), sweeps.get(name), _seconds(properties))
        for uid, own in (frame.get("objects") or {}).items():
            static, data = objects.get(uid) or {}, (own or {}).get("object_data") or {}
            cuboids = data.get("cuboid") or (static.get("object_data") or {}).get("cuboid") or []
            cuboids = [cuboids] if isinstance(cuboids, dict) else cuboids
            in_lidars = [own for own in cuboids if own.get("coordinate_system") in lidars]
            for cuboid in in_lidars or cuboids:
                if cuboid["val"] is None:
                    continue
                system = cuboid.get("coordinate_system") or static.get("coordinate_system")
                numbers = _numbers(cuboid["val"], _lidar_from(system, lidars, scene, properties))
                figures = (cuboid.get("attributes") or {}).get("num") or ()
                named = {own.get("name"): own["val"] for own in figures}
                score = named.get("score") if named.get("score", -1) >= 0 else None
                kind, place = static.get("type") or data.get("type"), f"{file}, frame {key}"
                found.box(index, kind, numbers, place, uid, score, named.get("num_points"))


def _lidars(scene: Any) -> list[str]:
    streams, systems = scene.get("streams") or {}, scene.get("coordinate_systems") or {}
    typed = [name for name, own in streams.items() if own.get("type") == "lidar"]
    return typed or [name for name in systems if "lidar" in name.lower()]


def _sweep_name(properties: Any, lidars: list[str]) -> str | None:
    streams = properties.get("streams") or {}
    files = [
        properties.get("point_cloud_file_name"),
        *(properties.get("point_cloud_file_names") or ()),
    ]
    files += [streams[name].get("uri") for name in lidars if name in streams]
    file = next(filter(None, files), None)
    return file and PurePosixPath(file.replace("\\", "/")).stem


def _seconds(properties: Any) -> float:
    """The standard allows any text, such as a date."""
    try:
        stamp = float(properties["timestamp"])
    except (KeyError, TypeError, ValueError):
        return np.nan
    return next((stamp / unit for unit in (1, 1e3, 1e6, 1e9) if stamp / unit < 1e11), np.nan)


def _numbers(values: list[float], lidar_from_own: Array) -> list[float]:
    if len(values) not in (9, 10):
        raise ValueError(f"a cuboid has {len(values)} numbers, and not 9 or 10")
    rotation = matrix_of(values[3:6], "xyz") if len(values) == 9 else _of_quaternion(values[3:7])
    centre = lidar_from_own[:3] @ [*values[:3], 1]
    return [*centre, *values[-3:], *(lidar_from_own[:3, :3] @ rotation).ravel()]


def _of_quaternion(xyzw: list[float]) -> Array:
    return from_quaternions(np.roll(np.array([xyzw], float), 1))[0]


def _lidar_from(system: str | None, lidars: list[str], scene: Any, properties: Any) -> Array:
    """Return the transform from a cuboid's coordinate system to the LiDAR's."""
    if not system or not lidars or system in lidars[:1]:
        return np.eye(4)
    links = list(_links(scene, properties))
    known, pending = {lidars[0]: np.eye(4)}, [lidars[0]]
    for name in pending:
        for source, target, matrix in links:
            for near, far in ((target, source), (source, target)):
                if near == name and far not in known:
                    known[far] = known[name] @ (matrix if near == target else np.linalg.inv(matrix))
                    pending.append(far)
    if system not in known:
        raise ValueError(f"no pose leads from the cuboids' system {system!r} to {lidars[0]!r}")
    return known[system]


def _links(scene: Any, properties: Any) -> Iterator[tuple[str, str, Array]]:
    """Yield a source, a target and the transform between. A frame's own come first."""
    for own in (properties.get("transforms") or {}).values():
        yield own["src"], own["dst"], _transform(own["transform_src_to_dst"])
    for name, own in (scene.get("coordinate_systems") or {}).items():
        if own.get("parent") and own.get("pose_wrt_parent"):
            yield name, own["parent"], _transform(own["pose_wrt_parent"])


def _transform(pose: Any) -> Array:
    if "matrix4x4" in pose:
        return np.array(pose["matrix4x4"], float).reshape(4, 4)
    matrix = np.eye(4)
    matrix[:3, 3] = pose["translation"]
    if "quaternion" in pose:
        matrix[:3, :3] = _of_quaternion(pose["quaternion"])
    elif (sequence := pose.get("sequence", "ZYX")) == "ZYX":
        matrix[:3, :3] = matrix_of(pose["euler_angles"][::-1], "xyz")
    else:
        raise ValueError(f"Euler angles in the sequence {sequence!r:.20} are not read")
    return matrix
