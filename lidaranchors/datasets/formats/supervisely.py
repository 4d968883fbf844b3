"""Supervisely's point clouds and episodes, and CVAT's export in that format."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...boxes.convert import wrap_angles
from ..dataset import Dataset
from ..folders import files_by_id, starts_with, subfolder, with_progress
from ..sweeps import sweeps_below
from .collecting import THREE_JS, Collector, frame_count
from .records import read_json, reading, xyz

LAYOUT = "a project or one of its datasets, with ann/ or annotation.json"
_EPISODE, _FRAME_MAP = "annotation.json", "frame_pointcloud_map.json"


def recognises(path: Path) -> bool:
    return any(_datasets(path))


def _datasets(path: Path, depth: int = 4) -> Iterator[Path]:
    """Yield the folders that hold labels. Datasets nest under `datasets`."""
    if path.name == _EPISODE or path.name.lower() == "ann":
        path = path.absolute().parent
    if not path.is_dir():
        return
    episode, files = path / _EPISODE, files_by_id(subfolder(path, "ann"), [".json"])
    is_episode = episode.is_file() and starts_with(episode, b'"objects"')
    if is_episode or any(stem.lower().endswith(".pcd") for stem in files):
        yield path
    holder = path if (path / "meta.json").is_file() else subfolder(path, "datasets")
    if holder and depth:
        for inner in sorted(holder.iterdir()):
            yield from _datasets(inner, depth - 1)


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    found, folders = Collector(), list(dict.fromkeys(_datasets(path)))
    drawn_by_cvat: list[bool] = []
    for folder in folders:
        sweeps = sweeps_below(subfolder(folder, "pointcloud"))
        is_episode = (folder / _EPISODE).is_file()
        sequence = folder.absolute().name * (is_episode or len(folders) > 1)
        for name, figures, classes, where in (_episode if is_episode else _clouds)(folder):
            frame = found.frame(name, sequence, sweeps.get(name))
            with reading(where):
                for figure in (own for own in figures if own["geometryType"] == "cuboid_3d"):
                    key, shape = figure["objectKey"], figure["geometry"]
                    size = map(abs, xyz(shape["dimensions"]))
                    numbers = [*xyz(shape["position"]), *size, *xyz(shape["rotation"])]
                    found.box(frame, classes[key], numbers, where, key)
                    drawn_by_cvat.append("-" in key)  # Supervisely's own keys have no dashes
    return _facing_forward(found.dataset(THREE_JS), drawn_by_cvat)


def _facing_forward(dataset: Dataset, drawn_by_cvat: list[bool]) -> Dataset:
    """An unturned box faces along y in Supervisely, and along x in CVAT."""
    boxes, rows = (
        dataset.boxes.copy(),
        [k for k, is_cvats in enumerate(drawn_by_cvat) if not is_cvats],
    )
    boxes[rows, 3:5] = boxes[rows, 4:2:-1]
    boxes[rows, 6] = wrap_angles(boxes[rows, 6] + math.pi / 2)
    return dataset.replace(boxes=boxes)


_Frames = Iterator[tuple[str, Any, dict[str, Any], str]]  # name, figures, class by key, and where


def _classes(content: Any) -> dict[str, Any]:
    return {own["key"]: own["classTitle"] for own in content["objects"]}


def _clouds(folder: Path) -> _Frames:
    files = files_by_id(subfolder(folder, "ann"), [".json"])
    for name, file in with_progress(files.items(), "Reading labels"):
        content = read_json(file)
        with reading(file):
            figures, classes = content["figures"], _classes(content)
        yield name.rpartition(".")[0] or name, figures, classes, file


def _episode(folder: Path) -> _Frames:
    content = read_json(file := folder / _EPISODE)
    files = read_json(folder / _FRAME_MAP) if (folder / _FRAME_MAP).is_file() else {}
    with reading(folder / _FRAME_MAP):
        names = {int(k): name.rpartition(".")[0] for k, name in files.items()}
    with reading(file):
        content = content[0] if isinstance(content, list) else content
        classes = _classes(content)
        figures = {int(own["index"]): own["figures"] for own in content["frames"]}
        if min(figures, default=0) < 0:
            raise ValueError("a frame's index is negative")
        count = frame_count(max([int(content.get("framesCount", 0)) - 1, *figures, *names]))
    for k in range(count):
        yield names.get(k, f"{k:06}"), figures.get(k, ()), classes, f"{file}, frame {k}"
