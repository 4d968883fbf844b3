"""CVAT's "Datumaro 3D", the one of its formats that keeps all that we have."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..dataset import Dataset
from ..folders import SLASH, files_by_id, starts_with, subfolder
from ..sweeps import sweeps_below
from .collecting import THREE_JS, Collector
from .records import read_json, reading

LAYOUT = "CVAT's Datumaro 3D: annotations/*.json, with point_clouds/ beside it"
SWEEP_FOLDER = "point_clouds/default"


def recognises(path: Path) -> bool:
    return any(starts_with(file, b'"categories"') for file in _files(path).values())


def _files(path: Path) -> dict[str, str]:
    if path.is_file():
        is_json = path.suffix.lower() == ".json" and path.parent.name.lower() == "annotations"
        return {path.stem: str(path)} if is_json else {}
    is_inner = path.absolute().name.lower() == "annotations"
    return files_by_id(path if is_inner else subfolder(path, "annotations"), [".json"])


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    found, files = Collector(), _files(path)
    for subset, file in files.items():
        clouds = subfolder(Path(file).absolute().parent.parent, "point_clouds")
        sweeps = sweeps_below(clouds and subfolder(clouds, subset.lower()))
        content = read_json(file)
        with reading(file):
            names = [own["name"] for own in content["categories"]["label"]["labels"]]
            items = list(content["items"])
        for number, item in enumerate(items, 1):
            with reading(where := f"{file}, item {number}"):
                name = str(item["id"]).replace(SLASH, "/")
                stem = ((item.get("point_cloud") or {}).get("path") or "").removesuffix(".pcd")
                sweep = sweeps.get(stem) or sweeps.get(name)
                frame = found.frame(name, subset * (len(files) > 1), sweep)
                for own in item["annotations"]:
                    _add(found, frame, own, names, where)
    return found.dataset(THREE_JS)


def _add(found: Collector, frame: int, record: Any, names: list[str], where: str) -> None:
    attributes = record.get("attributes") or {}
    if record["type"] != "cuboid_3d" or attributes.get("outside"):
        return
    if record["label_id"] not in range(len(names)):
        raise ValueError(f"label_id {record['label_id']!r:.20} is none of the {len(names)} labels")
    (x, y, z), (length, width, height) = record["position"], map(abs, record["scale"])
    roll, pitch, yaw = record["rotation"]
    numbers, name = (
        [x, y, z, length, width, height, roll, pitch, yaw],
        names[int(record["label_id"])],
    )
    found.box(frame, name, numbers, where, attributes.get("track_id"), attributes.get("score"))


def write(dataset: Dataset, root: Path, stems: list[str]) -> None:
    labels = [{"name": name, "parent": "", "attributes": []} for name in dataset.class_names]
    items = [
        {
            "id": stem,
            "annotations": [_record(dataset, row) for row in range(own.rows.start, own.rows.stop)],
            "attr": {"frame": own.index},
            "point_cloud": {"path": f"{stem}.pcd"},
        }
        for own, stem in zip(dataset, stems, strict=True)
    ]
    categories = {"label": {"labels": labels, "attributes": ["occluded"]}}
    (root / "annotations").mkdir()
    content = {"info": {}, "categories": categories, "items": items}
    (root / "annotations/default.json").write_text(json.dumps(content))


def _record(dataset: Dataset, row: int) -> dict[str, Any]:
    box = dataset.boxes[row].tolist()
    attributes: dict[str, Any] = {"occluded": False}
    if dataset.scores is not None:
        attributes["score"] = float(dataset.scores[row])
    if dataset.track_ids is not None and (track := dataset.track_ids[row]):
        is_number = track.isascii() and track.isdecimal() and str(int(track)) == track
        attributes["track_id"] = int(track) if is_number else track
    return {
        "id": int(row),
        "type": "cuboid_3d",
        "attributes": attributes,
        "group": 0,
        "label_id": int(dataset.name_codes[row]),
        "position": box[:3],
        "rotation": [0.0, 0.0, box[6]],
        "scale": box[3:6],
    }
