"""Waymo's `.bin` files of objects: its labels, and what its evaluator and submission tool take."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...config.sections import name_key
from ...files import require
from ..coded import Coded
from ..dataset import Dataset
from ..folders import with_progress
from .text import check_numbers

LAYOUT = "a .bin file of Waymo's objects"
TYPES = ("Unknown", "Vehicle", "Pedestrian", "Sign", "Cyclist")
_SPELLINGS = (
    "",
    "vehicle type_vehicle 1 car van truck bus regular_vehicle",
    "pedestrian type_pedestrian 2 person",
    "sign type_sign 3",
    "cyclist type_cyclist 4",
)
# A box's tag and length, and its numbers, each after a tag. Fields may come in any order.
_A_BOX = re.compile(rb"\x0a[\x36\x3f]([\x09\x11\x19\x21\x29\x31\x39].{8}){6}", re.DOTALL)
_BOX = ("center_x", "center_y", "center_z", "length", "width", "height", "heading")
_FIELDS: dict[str, list[tuple[int, str, str]]] = {
    "Box": [(k, name, "double") for k, name in zip((1, 2, 3, 5, 4, 6, 7), _BOX, strict=True)],
    "Label": [
        (1, "box", "Box"),
        (3, "type", "int32"),
        (4, "id", "string"),
        (5, "difficulty", "int32"),
        (7, "points", "int32"),
    ],
    "Object": [
        (1, "label", "Label"),
        (2, "score", "float"),
        (3, "in_zone", "bool"),
        (4, "context", "string"),
        (5, "micros", "int64"),
        (6, "camera", "int32"),
    ],
    "Objects": [(1, "objects", "Object")],
}


def type_of(name: str) -> int:
    """Return Waymo's number for a class name, or 0."""
    return next((k for k, words in enumerate(_SPELLINGS) if name_key(name) in words.split()), 0)


@functools.cache
def _objects_class() -> Any:
    """Declare the fields that we use, so that neither TensorFlow nor Waymo's package is needed."""
    require("google.protobuf", "formats", "Waymo's format")
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="objects.proto")
    kinds = descriptor_pb2.FieldDescriptorProto
    for name, fields in _FIELDS.items():
        message = file.message_type.add(name=name)
        for number, key, kind in fields:
            label = kinds.LABEL_REPEATED if key == "objects" else kinds.LABEL_OPTIONAL
            field = message.field.add(name=key, number=number, label=label)
            if kind in _FIELDS:
                field.type, field.type_name = kinds.TYPE_MESSAGE, kind
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if key == "score":
                field.default_value = "1"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Objects"))


def recognises(path: Path) -> bool:
    if path.suffix.lower() != ".bin" or not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(1) == b"\x0a" and bool(_A_BOX.search(file.read(4096)))


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    message = _objects_class()()
    from google.protobuf.message import DecodeError

    try:
        message.ParseFromString(path.read_bytes())
    except DecodeError:
        raise ValueError(f"{path}: not a whole file of Waymo's objects; is it cut short?") from None
    objects = message.objects
    numbers, tracks = np.empty((len(objects), 14)), []
    keys: dict[tuple[str, int], int] = {}
    for row, own in enumerate(with_progress(objects, "Reading labels")):
        label, frame = own.label, keys.setdefault((own.context, own.micros), len(keys))
        box = label.box
        numbers[row] = (
            *(box.center_x, box.center_y, box.center_z, box.length, box.width, box.height),
            *(box.heading, own.score, label.type, label.difficulty, label.points),
            *(own.in_zone, own.camera, frame),
        )
        tracks.append(label.id)
    check_numbers(numbers, numbers[:, 3:6], lambda row: f"{path}, object {row + 1}")
    scores, types, levels, points, in_zone, cameras, frames = numbers[:, 7:].T
    if cameras.any() and not numbers[:, 5].any():
        raise ValueError(f"{path}: holds boxes in camera images, and not in 3D")
    is_scored = len(objects) == 0 or (not points.any() and objects[0].HasField("score"))
    is_scored |= bool(len(scores) and np.ptp(scores))
    return Dataset(
        numbers[:, :7],
        Coded(list(TYPES), np.where((types > 0) & (types < len(TYPES)), types, 0).astype(int)),
        Coded([f"{name}/{at}" if at else name for name, at in keys], frames.astype(int)),
        scores if is_scored else None,
        track_ids=tracks if any(tracks) else None,
        point_counts=points.clip(0) if points.any() else None,
        difficulties=np.where(levels > 0, levels, -1),
        in_no_label_zone=in_zone if in_zone.any() else None,
        sequences=[name if at else "" for name, at in keys],
        timestamps=[at / 1e6 if at else np.nan for _, at in keys],
    )


def write(dataset: Dataset, path: Path) -> None:
    message, types = _objects_class()(), list(map(type_of, dataset.class_names))
    for frame in with_progress(dataset, "Writing"):
        context, micros = _frame_key(frame.id, frame.sequence, frame.timestamp)
        for row in range(frame.rows.start, frame.rows.stop):
            box = dict(zip(_BOX, dataset.boxes[row, :7].tolist(), strict=True))
            label = {"box": box, "type": types[dataset.name_codes[row]]}
            for key, column in (("points", "point_counts"), ("difficulty", "difficulties")):
                if (values := getattr(dataset, column)) is not None and values[row] >= 0:
                    label[key] = int(values[row])
            own = message.objects.add(label=label, context=context, micros=micros)
            if dataset.track_ids is not None:
                own.label.id = dataset.track_ids[row]
            if dataset.scores is not None:
                own.score = dataset.scores[row]
            if dataset.in_no_label_zone is not None:
                own.in_zone = bool(dataset.in_no_label_zone[row])
    path.write_bytes(message.SerializeToString())


def _frame_key(frame_id: str, sequence: str | None, seconds: float | None) -> tuple[str, int]:
    """Return the context's name and the time in microseconds, or else the id and 0."""
    if match := re.fullmatch(r"(.+)/([1-9][0-9]{0,17})", frame_id):
        return match[1], int(match[2])
    segment = re.fullmatch(r"(?:segment-)?(\d+(?:_\d+){4})(?:_with_camera_labels)?", sequence or "")
    if segment and seconds is not None and np.isfinite(seconds):
        return segment[1], round(seconds * 1e6)
    return frame_id, 0
