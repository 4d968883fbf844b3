"""A nuScenes detection submission. Its boxes are global, so they need the labels' poses."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...aliases import Array
from ..coded import Coded
from ..columns import Ragged
from ..dataset import Dataset
from ..locating import describe
from ..uncalibrated import UncalibratedResults
from . import nuscenes
from .records import read_json, reading
from .text import check_numbers

LAYOUT = "a nuScenes submission's .json file"


def recognises(path: Path) -> bool:
    return path.suffix.lower() == ".json" and path.is_file()


def read(path: Path, ids: Sequence[str] | None) -> UncalibratedResults:
    content = read_json(path)
    if not isinstance(content, dict) or "results" not in content:
        raise ValueError(f"{path}: not a nuScenes submission; for labels, give their folder")
    with reading(path):
        results = content["results"]
        records = [record for listed in results.values() for record in listed]
        frames = Coded(
            list(results), np.repeat(np.arange(len(results)), [*map(len, results.values())])
        )
        velocities = np.array([r.get("velocity", (0, 0)) for r in records], float).reshape(
            len(records), 2
        )
        world = nuscenes.in_world(records, velocities)
        scores = np.array([float(record["detection_score"]) for record in records])
        numbers = np.column_stack([world.boxes, scores])
        check_numbers(
            numbers, numbers[:, 3:6], lambda row: f"sample {frames.values[frames.codes[row]]}"
        )
        stated = Dataset(
            world.boxes,
            [record["detection_name"] for record in records],
            frames,
            scores,
            attributes=[record.get("attribute_name", "") for record in records],
            has_velocity=world.has_velocity,
        )
    reason = (
        f"{path}: a submission is in the global frame; read it with "
        "read_dataset(path, calibration=labels), where the labels are nuScenes' tables or infos"
    )
    rotations = dict(zip(stated.ids, Ragged(world.rotations, stated.starts).split(), strict=True))
    return UncalibratedResults(reason, stated, partial(_to_lidar, reason, rotations))


def _to_lidar(
    refusal: str, rotations: dict[str, Array], stated: Dataset, labels: Dataset | Path
) -> Dataset:
    if isinstance(labels, Path) and nuscenes.recognises(folder := describe(labels).labels):
        labels = nuscenes.read(folder, None)
    if isinstance(labels, Path) or labels.world_from_lidar is None:
        raise ValueError(refusal)
    poses = labels.world_from_lidar[[labels.index_of(name) for name in stated.ids]]
    turns = np.concatenate(
        [np.empty((0, 3, 3)), *(rotations[k] for k in stated.ids if k in rotations)]
    )
    world = nuscenes.WorldBoxes(stated.boxes, turns, np.asarray(stated.has_velocity))
    boxes, tilts = nuscenes.to_lidar(world, poses[stated.frame_codes])
    return stated.replace(
        boxes=boxes, tilts=tilts, world_boxes=stated.boxes, world_from_lidar=poses
    )
