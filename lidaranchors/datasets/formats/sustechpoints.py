"""A scene of the SUSTechPOINTS labelling tool."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..dataset import Dataset
from ..folders import files_by_id, only, subfolder
from ..rotations import set_upright_by_angles
from ..sweeps import sweeps_in
from .records import JsonObject, read_json_frames, xyz

LAYOUT = "label/*.json, with lidar/ beside it"


def recognises(path: Path) -> bool:
    return bool(_files(path))


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    sweeps = sweeps_in(subfolder(_root(path), "lidar", "pcd"))
    found = read_json_frames(only(_files(path), ids), _objects, _parse, 9)
    boxes, tilts = set_upright_by_angles(found.numbers, "zyx")  # as three.js turns them
    return Dataset(
        boxes, found.names, found.frames, points=sweeps, tilts=tilts, track_ids=found.track_ids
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
    return JsonObject(record["obj_type"], numbers, record.get("obj_id"))
