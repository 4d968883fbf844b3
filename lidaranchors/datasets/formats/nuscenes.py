"""nuScenes' and Lyft's JSON tables. A frame is a sample, and its id the sample's token.

Boxes come from the global frame to that of LIDAR_TOP, and gain two columns of velocity, 0 where
it is unknown. `world_boxes` keeps them as they were, for evaluation.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...aliases import Array
from ..coded import Coded
from ..dataset import Dataset
from ..folders import with_progress
from ..rotations import from_quaternions, poses_of, set_upright, yaws_of
from ..sweeps import SweepFiles
from .records import read_json, reading
from .text import check_numbers

LAYOUT = "sample_annotation.json and the other tables, in the folder or one below it"
_TABLES = (
    *("sensor", "calibrated_sensor", "sample_data", "ego_pose", "sample", "scene"),
    *("category", "instance", "attribute", "sample_annotation"),
)
_LONGEST_GAP_S = 1.5  # between annotations from which a velocity is taken, as in the devkit

Records = list[dict[str, Any]]


def recognises(path: Path) -> bool:
    return bool(_versions(path))


def _versions(path: Path) -> list[Path]:
    files = [*path.glob("sample_annotation.json")] or sorted(path.glob("*/sample_annotation.json"))
    return [file.parent for file in files]


class _Table(dict[str, Any]):
    def __init__(self, path: Path) -> None:
        records = read_json(path)
        with reading(path):
            super().__init__((record["token"], record) for record in records)
        self._name = path.name

    def __missing__(self, token: str) -> Any:
        raise ValueError(f"{self._name} has no record with the token {token}")


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    folder, *others = _versions(path) or [path]
    if others:
        names = ", ".join(version.name for version in (folder, *others))
        raise ValueError(f"{path}: holds several versions ({names}); give the folder of one")
    tables = {
        name: _Table(folder / f"{name}.json") for name in with_progress(_TABLES, "Reading tables")
    }
    with reading(folder):
        return _assemble(tables, folder.absolute())


def _assemble(tables: dict[str, _Table], folder: Path) -> Dataset:
    mounts, samples = tables["calibrated_sensor"], tables["sample"]
    top = {
        token
        for token, mount in mounts.items()
        if tables["sensor"][mount["sensor_token"]]["channel"] == "LIDAR_TOP"
    }
    scans = {
        record["sample_token"]: record
        for record in tables["sample_data"].values()
        if record["is_key_frame"] and record["calibrated_sensor_token"] in top
    }
    if missing := [token for token in samples if token not in scans]:
        raise ValueError(f"sample_data.json has no LIDAR_TOP key frame for sample {missing[0]}")
    ego_from_lidar = _poses([mounts[scans[token]["calibrated_sensor_token"]] for token in samples])
    egos = _poses([tables["ego_pose"][scans[token]["ego_pose_token"]] for token in samples])
    world_from_lidar = egos @ ego_from_lidar

    records = list(tables["sample_annotation"].values())
    places = {token: k for k, token in enumerate(samples)}
    frames = np.array([places[samples[r["sample_token"]]["token"]] for r in records], int)
    velocities = [_velocity(record, tables["sample_annotation"], samples) for record in records]
    world = in_world(records, np.array(velocities).reshape(-1, 3))
    boxes, tilts = to_lidar(world, world_from_lidar[frames])
    check_numbers(boxes, boxes[:, 3:6], lambda row: f"annotation {records[row]['token']}")

    categories = [tables["instance"][r["instance_token"]]["category_token"] for r in records]
    attributes = [
        tables["attribute"][tokens[0]]["name"] if (tokens := r.get("attribute_tokens")) else ""
        for r in records
    ]
    counts = [r.get("num_lidar_pts", -1) + r.get("num_radar_pts", 0) for r in records]
    scenes = [tables["scene"][sample["scene_token"]]["name"] for sample in samples.values()]
    files = {token: os.path.join(folder.parent, scan["filename"]) for token, scan in scans.items()}
    return Dataset(
        boxes,
        Coded.of([tables["category"][token]["name"] for token in categories]),
        Coded(list(samples), frames),
        points=SweepFiles(
            {token: file for token, file in files.items() if os.path.isfile(file)}, 5
        ),
        track_ids=[record["instance_token"] for record in records],
        point_counts=np.maximum(counts, -1),
        attributes=attributes,
        tilts=tilts,
        has_velocity=world.has_velocity,
        world_boxes=world.boxes,
        sequences=scenes,
        timestamps=[1e-6 * sample["timestamp"] for sample in samples.values()],
        world_from_lidar=world_from_lidar,
        ego_from_lidar=ego_from_lidar,
    )


def _vectors(records: Records, key: str, width: int) -> Array:
    return np.array([record[key] for record in records], float).reshape(len(records), width)


def _poses(records: Records) -> Array:
    return poses_of(_vectors(records, "rotation", 4), _vectors(records, "translation", 3))


def _velocity(record: dict[str, Any], annotations: _Table, samples: _Table) -> list[float]:
    first, last = (annotations.get(record.get(side) or "", record) for side in ("prev", "next"))
    times = [1e-6 * samples[end["sample_token"]]["timestamp"] for end in (first, last)]
    steps = (first is not record) + (last is not record)
    if not 0 < (seconds := times[1] - times[0]) <= steps * _LONGEST_GAP_S:
        return [np.nan] * 3
    return [
        (b - a) / seconds for a, b in zip(first["translation"], last["translation"], strict=True)
    ]


class WorldBoxes(NamedTuple):
    boxes: Array  # (N, 9), with the yaw that the devkit takes
    rotations: Array  # (N, 3, 3)
    has_velocity: Array


def in_world(records: Records, velocities: Array) -> WorldBoxes:
    turns = from_quaternions(_vectors(records, "rotation", 4))
    sizes = _vectors(records, "size", 3)[:, [1, 0, 2]]
    has_velocity = ~np.isnan(velocities[:, 0] + velocities[:, 1])
    known = np.where(has_velocity[:, None], velocities[:, :2], 0)
    columns = [_vectors(records, "translation", 3), sizes, yaws_of(turns), known]
    return WorldBoxes(np.column_stack(columns), turns, has_velocity)


def to_lidar(world: WorldBoxes, world_from_lidar: Array) -> tuple[Array, Array]:
    """Return (N, 9) boxes in the LiDAR frame and their tilts, given each one's sensor pose."""
    back = world_from_lidar[:, :3, :3].swapaxes(1, 2)
    centres = np.einsum("nij,nj->ni", back, world.boxes[:, :3] - world_from_lidar[:, :3, 3])
    boxes, tilts = set_upright(centres, world.boxes[:, 3:6], back @ world.rotations)
    return np.hstack([boxes, np.einsum("nij,nj->ni", back[:, :2, :2], world.boxes[:, 7:9])]), tilts


def world_boxes(dataset: Dataset, world_from_lidar: Array | None) -> Array:
    """Return (N, 9) boxes in the world frame: as stated, or else by each frame's pose, if any."""
    if world_from_lidar is None or dataset.world_boxes is None:
        boxes = np.full((len(dataset.boxes), 9), np.nan)
    else:
        boxes = dataset.world_boxes.copy()
    rows = np.flatnonzero(np.isnan(boxes).any(axis=1))
    own = np.zeros((len(rows), 9))
    own[:, : dataset.boxes.shape[1]] = dataset.boxes[rows, :9]
    if world_from_lidar is not None:
        poses = world_from_lidar[dataset.frame_codes[rows]]
        level = np.stack([np.column_stack([np.cos(own[:, 6]), np.sin(own[:, 6])]), own[:, 7:9]])
        heading, own[:, 7:9] = np.einsum("nij,knj->kni", poses[:, :2, :2], level)
        own[:, 6] = np.arctan2(heading[:, 1], heading[:, 0])
        own[:, :3] = np.einsum("nij,nj->ni", poses[:, :3, :3], own[:, :3]) + poses[:, :3, 3]
    boxes[rows] = own
    return boxes
