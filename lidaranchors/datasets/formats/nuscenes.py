"""nuScenes' and Lyft's JSON tables. A frame is a sample, and its id the sample's token.

Boxes come from the global frame to that of LIDAR_TOP, and gain two columns of velocity, 0 where
it is unknown. `box_data["global"]` keeps them as they were, with NaN there, for evaluation.
"""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array
from ..coded import Coded
from ..dataset import Dataset, Sweep
from ..folders import with_progress
from ..sweeps import read_points
from .records import read_json, reading, rotations, yaws_of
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
        return _assemble(tables, folder.absolute()).tracking_edits()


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
    ego = _poses([tables["ego_pose"][scans[token]["ego_pose_token"]] for token in samples])
    to_global = ego @ _poses([mounts[scans[token]["calibrated_sensor_token"]] for token in samples])

    records = list(tables["sample_annotation"].values())
    places = {token: k for k, token in enumerate(samples)}
    frames = np.array([places[samples[r["sample_token"]]["token"]] for r in records], int)
    velocities = [_velocity(record, tables["sample_annotation"], samples) for record in records]
    kept = global_columns(records, np.array(velocities).reshape(-1, 3))
    boxes = to_lidar(kept, to_global[frames])
    check_numbers(boxes, boxes[:, 3:6], lambda row: f"annotation {records[row]['token']}")

    categories = [tables["instance"][r["instance_token"]]["category_token"] for r in records]
    attributes = [
        tables["attribute"][tokens[0]]["name"] if (tokens := r.get("attribute_tokens")) else ""
        for r in records
    ]
    counts = [r.get("num_lidar_pts", -1) + r.get("num_radar_pts", 0) for r in records]
    scenes = [tables["scene"][sample["scene_token"]]["name"] for sample in samples.values()]
    sweeps: dict[str, Sweep] = {
        token: functools.partial(read_points, file, columns=5)
        for token, scan in scans.items()
        if os.path.isfile(file := folder.parent / scan["filename"])
    }
    return Dataset(
        boxes,
        Coded.of([tables["category"][token]["name"] for token in categories]),
        Coded(list(samples), frames),
        points=sweeps,
        box_data={
            **kept,
            "attribute": np.array(attributes, object),
            "point_count": np.array(counts, int),
        },
        frame_data={
            "to_global": to_global,
            "ego": ego[:, :3, 3],
            "sequence": np.array(scenes, str),
        },
    )


def _vectors(records: Records, key: str, width: int) -> Array:
    return np.array([record[key] for record in records], float).reshape(len(records), width)


def _poses(records: Records) -> Array:
    poses = np.tile(np.eye(4), (len(records), 1, 1))
    poses[:, :3, :3] = rotations(_vectors(records, "rotation", 4))
    poses[:, :3, 3] = _vectors(records, "translation", 3)
    return poses


def _velocity(record: dict[str, Any], annotations: _Table, samples: _Table) -> list[float]:
    first, last = (annotations.get(record.get(side) or "", record) for side in ("prev", "next"))
    times = [1e-6 * samples[end["sample_token"]]["timestamp"] for end in (first, last)]
    steps = (first is not record) + (last is not record)
    if not 0 < (seconds := times[1] - times[0]) <= steps * _LONGEST_GAP_S:
        return [np.nan] * 3
    return [
        (b - a) / seconds for a, b in zip(first["translation"], last["translation"], strict=True)
    ]


def global_columns(records: Records, velocities: Array) -> dict[str, Array]:
    """Return (N, 9) boxes in the global frame, and (N, 3) unit vectors along their lengths."""
    turns = rotations(_vectors(records, "rotation", 4))
    sizes = _vectors(records, "size", 3)[:, [1, 0, 2]]
    columns = [_vectors(records, "translation", 3), sizes, yaws_of(turns), velocities[:, :2]]
    return {"global": np.column_stack(columns), "heading": turns[:, :, 0].copy()}


def to_lidar(columns: dict[str, Array], to_global: Array) -> Array:
    """Return the boxes of `global_columns` in the LiDAR frame, given each one's sensor pose."""

    def turned(vectors: Array) -> Array:
        return np.einsum("nji,nj->ni", to_global[:, : vectors.shape[1], :3], vectors)

    boxes, heading = columns["global"], turned(columns["heading"])
    centres = turned(boxes[:, :3] - to_global[:, :3, 3])
    yaws = np.arctan2(heading[:, 1], heading[:, 0])
    return np.column_stack(
        [centres, boxes[:, 3:6], yaws, turned(np.nan_to_num(boxes[:, 7:9]))[:, :2]]
    )


def global_boxes(dataset: Dataset, labels: Dataset) -> Array:
    """Return (N, 9) boxes of the labels' frames in the global frame, if the labels have one."""
    as_read = dataset.box_data.get("global") if "to_global" in labels.frame_data else None
    if as_read is None:
        return _to_global(dataset, labels)
    if len(edited := dataset.edited_rows()) == 0:
        return as_read
    boxes = as_read.copy()
    boxes[edited] = _to_global(dataset, labels)[edited]
    return np.where(np.isnan(as_read), np.nan, boxes)  # an unknown velocity stays unknown


def _to_global(dataset: Dataset, labels: Dataset) -> Array:
    boxes = np.full((len(dataset.boxes), 9), np.nan if dataset is labels else 0.0)
    boxes[:, : dataset.boxes.shape[1]] = dataset.boxes[:, :9]
    if "to_global" in labels.frame_data:
        poses = labels.frame_data["to_global"][dataset.frame_codes]
        level = np.stack(
            [np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])]), boxes[:, 7:9]]
        )
        heading, boxes[:, 7:9] = np.einsum("nij,knj->kni", poses[:, :2, :2], level)
        boxes[:, 6] = np.arctan2(heading[:, 1], heading[:, 0])
        boxes[:, :3] = np.einsum("nij,nj->ni", poses[:, :3, :3], boxes[:, :3]) + poses[:, :3, 3]
    return boxes
