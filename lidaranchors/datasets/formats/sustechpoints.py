"""A scene of the SUSTechPOINTS labelling tool. A box's pitch and roll are dropped."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..dataset import Dataset
from ..folders import files_by_id, only, subfolder
from ..sweeps import sweeps_in
from .records import read_json_frames, xyz

LAYOUT = "label/*.json, with lidar/ beside it"


def recognises(path: Path) -> bool:
    return bool(_files(path))


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    sweeps = sweeps_in(subfolder(_root(path), "lidar", "pcd"))
    return read_json_frames(only(_files(path), ids), _objects, _parse, sweeps)


def _root(path: Path) -> Path:
    return path.absolute().parent if path.absolute().name.lower() == "label" else path


def _files(path: Path) -> dict[str, str]:
    return files_by_id(subfolder(_root(path), "label"), [".json"])


def _objects(content: Any) -> list[Any]:
    return content["objs"] if isinstance(content, dict) else content


def _parse(record: Any) -> tuple[str, list[float]]:
    pose = record["psr"]
    return record["obj_type"], [
        *xyz(pose["position"]),
        *xyz(pose["scale"]),
        xyz(pose["rotation"])[2],
    ]
