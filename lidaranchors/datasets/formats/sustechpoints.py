"""A scene of the SUSTechPOINTS labelling tool."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..dataset import Dataset
from ..folders import files_by_id, only, subfolder
from ..rotations import set_upright_by_angles
from ..sweeps import sweeps_in
from .collecting import THREE_JS
from .records import JsonObject, as_xyz, read_json_frames, score_in, with_scores, xyz

LAYOUT = "label/*.json, with lidar/ beside it"


def recognises(path: Path) -> bool:
    return bool(_files(path))


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    sweeps = sweeps_in(subfolder(_root(path), "lidar", "pcd"))
    found = read_json_frames(only(_files(path), ids), _objects, _parse, 9)
    boxes, tilts = set_upright_by_angles(found.numbers, THREE_JS)
    tracks = found.track_ids if any(found.track_ids) else None
    return Dataset(
        boxes, found.names, found.frames, found.scores, points=sweeps, tilts=tilts, track_ids=tracks
    )


def _root(path: Path) -> Path:
    return path.absolute().parent if path.absolute().name.lower() == "label" else path


def _files(path: Path) -> dict[str, str]:
    return files_by_id(subfolder(_root(path), "label"), [".json"])


def _objects(content: Any) -> list[Any]:
    return content["objs"] if isinstance(content, dict) else content


def _parse(record: Any) -> JsonObject:
    pose = record["psr"]
    numbers = [*xyz(pose["position"]), *xyz(pose["scale"]), *xyz(pose["rotation"])]
    return JsonObject(record["obj_type"], numbers, record.get("obj_id"), score_in(record))


def documents(dataset: Dataset) -> Iterator[str]:
    for frame in dataset:
        tracks = [""] * len(frame.names) if frame.track_ids is None else frame.track_ids.tolist()
        records = []
        for box, name, track in zip(
            frame.boxes.tolist(), frame.names.tolist(), tracks, strict=True
        ):
            parts = {"position": box[:3], "scale": box[3:6], "rotation": [0, 0, box[6]]}
            pose = {key: as_xyz(values) for key, values in parts.items()}
            records.append({"psr": pose, "obj_type": name, "obj_id": track})
        yield json.dumps(with_scores(frame, records))
