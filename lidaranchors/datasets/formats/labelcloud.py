"""The labelCloud tool's centroid and vertex labels. Its two KITTI dialects are in `kitti.py`."""

import colorsys
import json
import math
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array
from ...boxes.convert import wrap_angles
from ..dataset import Dataset
from ..description import Description
from ..folders import files_by_id, only, subfolder
from ..rotations import set_upright, set_upright_by_angles
from ..sweeps import sweeps_in
from .records import (
    JsonObject,
    as_xyz,
    read_json,
    read_json_frames,
    reading,
    score_in,
    with_scores,
    xyz,
)

LAYOUT = "labels/*.json, with pointclouds/ beside it"
READS = {"yaw_units"}
_SETTINGS = "_classes.json"


def recognises(path: Path) -> bool:
    folder = _label_folder(path)
    is_marked = folder.name.lower() == "labels" or (folder / _SETTINGS).exists()
    return is_marked and bool(files_by_id(folder, [".json"]))


def stated_format(folder: Path) -> str | None:
    """Return the format in which labelCloud says that it wrote a folder's labels."""
    if not (settings := folder / _SETTINGS).is_file():
        return None
    content = read_json(settings)
    with reading(settings):
        return content.get("format")


def read(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    folder = _label_folder(path)
    files = only(files_by_id(folder, [".json"]), ids)
    found = read_json_frames(files, itemgetter("objects"), _parse, 18)
    rows = found.numbers
    has_angles = ~rows[:, 9:].any(axis=1)
    boxes, tilts = set_upright(rows[:, :3], rows[:, 3:6], rows[:, 9:].reshape(-1, 3, 3))
    turned = rows[has_angles, :9]
    if _is_in_degrees(folder, turned[:, 6:], description):
        turned[:, 6:] = wrap_angles(np.radians(turned[:, 6:]))
    boxes[has_angles], tilts[has_angles] = set_upright_by_angles(turned, "xyz")
    sweeps = sweeps_in(subfolder(folder.parent, "pointclouds"))
    return Dataset(boxes, found.names, found.frames, found.scores, points=sweeps, tilts=tilts)


def _label_folder(path: Path) -> Path:
    return subfolder(path, "labels") or path.absolute()


def _parse(record: Any) -> JsonObject:
    """Return the centre, the size, and either three angles or a rotation matrix."""
    if "vertices" not in record:
        size = [float(record["dimensions"][side]) for side in ("length", "width", "height")]
        angles = xyz({"x": 0, "y": 0} | record["rotations"])
        numbers = [*xyz(record["centroid"]), *size, *angles, *[0.0] * 9]
        return JsonObject(record["name"], numbers, score=score_in(record))
    vertices = np.asarray_chkfinite(record["vertices"], float).reshape(8, 3)
    edges = vertices[[3, 1, 4]] - vertices[0]  # along the length, the width and the height
    size = [math.hypot(*edge) for edge in edges]
    axes = [
        edge / side if side else own for edge, side, own in zip(edges, size, np.eye(3), strict=True)
    ]
    return JsonObject(
        record["name"], [*vertices.mean(axis=0), *size, 0, 0, 0, *np.ravel(axes, "F")]
    )


def _is_in_degrees(folder: Path, angles: Array, description: Description) -> bool:
    """labelCloud writes degrees from 0 to 360, or radians from -pi to pi."""
    if units := description.declared.yaw_units:
        return units == "degrees"
    if (kind := stated_format(folder)) in ("centroid_abs", "centroid_rel"):
        return kind == "centroid_abs"
    if (np.abs(angles) > math.tau).any():
        return True
    if angles.any() and angles.min() >= 0:
        raise ValueError(
            f"{folder}: the rotations could be degrees or radians, and no {_SETTINGS} says which. "
            f"With the right one, {description.advice(yaw_units='radians')}"
        )
    return False


def documents(dataset: Dataset, stems: list[str]) -> Iterator[str]:
    for frame, stem in zip(dataset, stems, strict=True):
        records = [
            {
                "name": name,
                "centroid": as_xyz(box[:3]),
                "dimensions": dict(zip(("length", "width", "height"), box[3:6], strict=True)),
                "rotations": as_xyz([0, 0, math.degrees(box[6]) % 360]),
            }
            for box, name in zip(frame.boxes.tolist(), frame.names.tolist(), strict=True)
        ]
        place = {
            "folder": "pointclouds",
            "filename": f"{stem}.pcd",
            "path": f"pointclouds/{stem}.pcd",
        }
        yield json.dumps(place | {"objects": with_scores(frame, records)})


def write_settings(dataset: Dataset, folder: Path) -> None:
    classes = []
    for k, name in enumerate(dataset.class_names or ["unassigned"]):
        colour = bytes(round(255 * part) for part in colorsys.hsv_to_rgb(0.618 * k % 1, 0.7, 1))
        classes.append({"name": name, "id": k, "color": f"#{colour.hex()}"})
    settings = {"classes": classes, "default": 0, "type": "object_detection"}
    (folder / _SETTINGS).write_text(json.dumps(settings | {"format": "centroid_abs"}, indent=2))
