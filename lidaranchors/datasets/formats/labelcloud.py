"""The labelCloud tool's centroid and vertex labels. A box's pitch and roll are dropped."""

import math
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ...boxes.convert import wrap_angles
from ..dataset import Dataset
from ..folders import files_by_id, only, subfolder
from ..sweeps import sweeps_in
from .records import read_json, read_json_frames, reading, xyz

LAYOUT = "labels/*.json, with pointclouds/ beside it"


def recognises(path: Path) -> bool:
    folder = _label_folder(path)
    is_marked = folder.name.lower() == "labels" or (folder / "_classes.json").exists()
    return is_marked and bool(files_by_id(folder, [".json"]))


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    folder = _label_folder(path)
    has_angle: list[bool] = []

    def parse(record: Any) -> tuple[str, list[float]]:
        has_angle.append("vertices" not in record)
        return record["name"], (_from_centroid if has_angle[-1] else _from_vertices)(record)

    files = files_by_id(folder, [".json"])
    sweeps = sweeps_in(subfolder(folder.parent, "pointclouds"))
    dataset = read_json_frames(only(files, ids), itemgetter("objects"), parse, sweeps)
    yaws = dataset.boxes[:, 6]
    if _is_in_degrees(folder, yaws[has_angle].tolist()):
        yaws[has_angle] = wrap_angles(np.radians(yaws[has_angle]))
    return dataset


def _label_folder(path: Path) -> Path:
    return subfolder(path, "labels") or path.absolute()


def _from_centroid(record: Any) -> list[float]:
    size = [float(record["dimensions"][side]) for side in ("length", "width", "height")]
    return [*xyz(record["centroid"]), *size, float(record["rotations"]["z"])]


def _from_vertices(record: Any) -> list[float]:
    vertices = np.asarray_chkfinite(record["vertices"], float).reshape(8, 3)
    edges = vertices[[3, 1, 4]] - vertices[0]  # along the length, the width and the height
    size = [math.hypot(*edge) for edge in edges]
    return [*vertices.mean(axis=0), *size, math.atan2(edges[0, 1], edges[0, 0])]


def _is_in_degrees(folder: Path, angles: list[float]) -> bool:
    """labelCloud writes degrees from 0 to 360, or radians from -pi to pi."""
    settings = folder / "_classes.json"
    if settings.is_file():
        content = read_json(settings)
        with reading(settings):
            if (kind := content.get("format")) in ("centroid_abs", "centroid_rel"):
                return kind == "centroid_abs"
    if any(abs(angle) > math.tau for angle in angles):
        return True
    if any(angles) and min(angles) >= 0:
        raise ValueError(
            f"{folder}: the rotations could be degrees or radians. Add {settings.name} with "
            '{"format": "centroid_abs"} for degrees, or "centroid_rel" for radians'
        )
    return False
