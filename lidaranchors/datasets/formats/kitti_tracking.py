"""KITTI's tracking benchmark: a file a sequence, with a frame and a track before each line."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..coded import Coded
from ..dataset import Dataset
from ..description import Description
from ..folders import files_by_id, subfolder
from ..sweeps import SweepFiles, sweep_paths
from .collecting import frame_count
from .kitti import calibrated, objects_in, parse_line
from .kitti_calibration import read_calibrations
from .records import reading
from .text import check_numbers, read_text_boxes

LAYOUT = "label_02/ and calib/"
READS = {"calibration", "image_size"}


def recognises(path: Path) -> bool:
    return _label_folder(path).name.lower() == "label_02"


def _label_folder(path: Path) -> Path:
    return subfolder(subfolder(path, "training") or path, "label_02") or path.absolute()


def read(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    folder = _label_folder(path)
    files = files_by_id(folder, [".txt"])
    text = read_text_boxes(files, _parse, 16, "a frame, a track, a class and 14 numbers")
    check_numbers(text.numbers, np.empty(0), text.where)
    steps, tracks = text.numbers[:, :2].T
    if (is_odd := (steps < 0) | (steps % 1 != 0)).any():
        raise ValueError(f"{text.where(int(is_odd.argmax()))}: the frame is no whole number")

    clouds, counts = subfolder(folder.parent, "velodyne"), []
    sweeps: dict[str, str] = {}
    for k, (sequence, file) in enumerate(files.items()):
        own = sweep_paths(clouds and clouds / sequence)
        sweeps |= {f"{sequence}/{name}": sweep for name, sweep in own.items()}
        last = steps[text.frames.codes == k].max(initial=-1)
        with reading(file):
            counts.append(frame_count(max([int(last), *map(int, filter(str.isdecimal, own))])))
    sequences = np.repeat(np.arange(len(files)), counts)
    names = [f"{name}/{k:06}" for name, n in zip(files, counts, strict=True) for k in range(n)]
    frames = np.cumsum([0, *counts])[text.frames.codes] + steps.astype(int)

    stated = objects_in(
        text._replace(numbers=text.numbers[:, 2:], frames=Coded(names, frames)),
        SweepFiles(sweeps),
        np.where(tracks < 0, "", tracks.astype(int).astype(str)),
    ).replace(sequences=Coded(list(files), sequences))
    source = description.resolve("calibration") or folder.parent / "calib"
    calibration = read_calibrations(source, list(files), description)
    return calibrated(stated, {key: own[sequences] for key, own in calibration.items()})


def _parse(fields: list[str]) -> tuple[str, list[str]]:
    name, numbers = parse_line(fields[2:] or [""])
    return name, [*fields[:2], *numbers]
