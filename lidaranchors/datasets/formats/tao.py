"""NVIDIA TAO's layout: KITTI-style lines in the LiDAR frame, in a folder for each split."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..convention import Convention
from ..dataset import Dataset
from ..description import Description
from ..folders import files_by_id, subfolder
from ..frame import Frame
from ..sweeps import SweepFiles
from . import kitti
from .text import first_fields

LAYOUT = "train/ and val/, each with label/ and lidar/"
READS = {"box_frame", *Convention.model_fields}
_SPLITS = ("train", "val", "test")


def recognises(path: Path) -> bool:
    parts = _parts(path)
    return bool(parts) and all(map(_has_lines_in_lidar_frame, parts))


def _parts(path: Path) -> list[Path]:
    is_part = path.absolute().name.lower() in _SPLITS
    folders = [path.absolute()] if is_part else [subfolder(path, name) for name in _SPLITS]
    return [own for own in folders if own and subfolder(own, "label")]


def _has_lines_in_lidar_frame(part: Path) -> bool:
    fields = first_fields(files_by_id(subfolder(part, "label"), [".txt"])) or ()
    return len(fields) >= 15 and bool(subfolder(part, "lidar")) and not subfolder(part, "calib")


def read(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    parts = {own.name.lower(): kitti.in_lidar_frame(own, None, description) for own in _parts(path)}
    repeats = len({name for own in parts.values() for name in own.ids}) < sum(
        map(len, parts.values())
    )
    frames: list[Frame] = []
    sweeps: dict[str, str] = {}
    for split, own in parts.items():
        names = [f"{split}/{name}" if repeats else name for name in own.ids]
        files: Mapping[str, str] = own.sweeps.paths if isinstance(own.sweeps, SweepFiles) else {}
        sweeps |= {new: files[old] for old, new in zip(own.ids, names, strict=True) if old in files}
        frames += own.replace(ids=names, sequences=[split] * len(own))
    return Dataset.from_frames(frames).replace(points=SweepFiles(sweeps))
