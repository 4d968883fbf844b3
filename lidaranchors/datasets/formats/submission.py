"""A nuScenes detection submission. Its boxes are global, so they need the labels' poses."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..coded import Coded
from ..dataset import Dataset, Unplaced
from . import nuscenes
from .records import read_json, reading
from .text import check_numbers

LAYOUT = "a nuScenes submission's .json file"


def recognises(path: Path) -> bool:
    return path.suffix.lower() == ".json" and path.is_file()


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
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
        columns = nuscenes.global_columns(records, velocities)
        scores = np.array([float(record["detection_score"]) for record in records])
        numbers = np.column_stack([columns["global"][:, :7], scores])
        check_numbers(
            numbers, numbers[:, 3:6], lambda row: f"sample {frames.values[frames.codes[row]]}"
        )
        columns["attribute"] = np.array([r.get("attribute_name", "") for r in records], object)
        columns["place"] = np.arange(len(records))
        names = Coded.of([record["detection_name"] for record in records])
    dataset = Dataset(np.zeros((len(records), 9)), names, frames, scores, box_data=columns)
    reason = (
        f"{path}: a submission is in the global frame; read it with "
        "read_dataset(path, calibration=labels), where the labels are nuScenes' tables"
    )
    dataset.unplaced = Unplaced(reason, partial(_with_poses, reason))
    return dataset


def _with_poses(refusal: str, results: Dataset, labels: Dataset | Path) -> Dataset:
    if isinstance(labels, Path) and nuscenes.recognises(labels):
        labels = nuscenes.read(labels, None)
    if isinstance(labels, Path) or "to_global" not in labels.frame_data:
        raise ValueError(refusal)
    poses = labels.frame_data["to_global"][[labels.place_of(name) for name in results.ids]]
    boxes = nuscenes.to_lidar(results.box_data, poses[results.frame_codes])
    return results.with_boxes(boxes, to_global=poses).tracking_edits()
