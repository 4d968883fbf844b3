"""KITTI's lines: its object benchmark, a bare folder of results, and other tools' dialects."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array
from ...boxes.convert import wrap_angles
from ..camera import IMAGE_BOX
from ..coded import Coded
from ..columns import Ragged
from ..convention import Convention
from ..dataset import Dataset
from ..description import Description
from ..folders import LABEL_FOLDERS, SWEEP_FOLDERS, files_by_id, only, subfolder
from ..locating import describe
from ..sweeps import SweepFiles, sweeps_in
from ..uncalibrated import UncalibratedResults
from .kitti_calibration import camera_tilts, read_calibrations
from .kitti_camera import (
    ALPHA,
    LOCATION,
    ROTATION,
    SIZE,
    from_level,
    in_camera,
    is_labelled_in_view,
    level_boxes,
    to_lidar,
)
from .labelcloud import stated_format
from .text import TextBoxes, as_fields, check_numbers, first_fields, is_number, read_text_boxes

LAYOUT = "label_2/ and calib/, or a folder of result files"
READS = {"box_frame", "calibration", "image_size", *Convention.model_fields}
# Where a line's 14 numbers hold each of these columns of a dataset.
_IMAGE_LABELS, _CAMERA_BOXES = [0, 1, 3, 4, 5, 6], [2, *range(7, 14)]
_CAMERA_AXES = ("z", "-x", "-y")
_CALIBRATION = ("camera_from_lidar", "image_from_camera", "image_sizes")


def recognises(path: Path) -> bool:
    folder = _label_folder(path)
    if folder.name.lower() == "label_2":
        return True
    fields = first_fields(files_by_id(folder, [".txt"]))
    return fields is not None and len(fields) >= 15 and not is_number(fields[0])


def read(
    path: Path, ids: Sequence[str] | None, description: Description
) -> Dataset | UncalibratedResults:
    folder, declared = _label_folder(path), description.declared
    dialect = stated_format(folder)
    box_frame = declared.box_frame or ("lidar" if dialect == "kitti_untransformed" else "camera")
    if box_frame == "lidar":
        return in_lidar_frame(path, ids, description)
    stated = _read_lines(folder, ids)
    lines = np.asarray(stated.camera_boxes)
    if declared.model_fields_set & Convention.model_fields.keys():
        lines = _as_kitti_has_them(lines, convention_of(description, True))
        stated = stated.replace(boxes=level_boxes(lines), camera_boxes=lines)

    calibration = description.resolve("calibration") or subfolder(folder.parent, "calib")
    if calibration is not None:
        matrices = read_calibrations(calibration, stated.ids, description)
        if dialect == "kitti":
            return _as_labelcloud_drew_them(_placed(stated, matrices))
        return calibrated(stated, matrices)

    problem = (
        f"{folder}: KITTI's boxes are in the camera's frame, and the calibration is missing: there "
        f"is no {folder.parent / 'calib'}."
    )
    otherwise = f"If the lines are in the LiDAR frame, {description.advice(box_frame='lidar')}"
    reason = f"{problem} For results, use read_dataset(path, calibration=labels). {otherwise}"
    return UncalibratedResults(reason, stated, partial(results_to_lidar, reason))


def in_lidar_frame(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    stated = _read_lines(_label_folder(path), ids)
    lines = np.asarray(stated.camera_boxes)
    numbers = np.column_stack([lines[:, LOCATION], lines[:, SIZE], lines[:, ROTATION]])
    boxes = convention_of(description, False).to_ours(numbers)
    return stated.replace(boxes=boxes, camera_boxes=None, image_labels=None, dont_care=None)


def calibrated(stated: Dataset, calibration: dict[str, Array]) -> Dataset:
    placed = _placed(stated, calibration)
    return placed.replace(labelled_area="camera" if is_labelled_in_view(placed) else None)


def convention_of(description: Description, is_in_camera: bool) -> Convention:
    """Return what is declared, with KITTI's own habit for what is not."""
    declared = description.declared
    habits: dict[str, Any] = {"sizes": ("height", "width", "length")}
    habits |= {"z": "bottom"} if is_in_camera else {}
    own = declared.changed(**{k: habits[k] for k in habits.keys() - declared.model_fields_set})
    if not is_in_camera:
        return own
    is_turned = declared.axes != _CAMERA_AXES or own.yaw_zero_deg or own.yaw_clockwise
    if any(own.origin) or ("axes" in declared.model_fields_set and is_turned):
        raise ValueError(
            f"{description.file}: in the camera's frame the calibration turns the boxes, so leave "
            "out axes and origin; or declare `box_frame: lidar`"
        )
    return own.changed(axes=("x", "y", "z"))


def _as_kitti_has_them(lines: Array, convention: Convention) -> Array:
    """Return `camera_boxes` for lines in the camera's frame whose numbers are declared."""
    x, down, z = lines[:, LOCATION].T
    numbers = np.column_stack([x, z, -down, lines[:, SIZE], -lines[:, ROTATION]])
    return np.column_stack([lines[:, ALPHA], from_level(convention.to_ours(numbers))[:, 1:]])


def _label_folder(path: Path) -> Path:
    root = subfolder(path, "training") or path
    return subfolder(root, "label_2", "data", *LABEL_FOLDERS) or path.absolute()


def _read_lines(folder: Path, ids: Sequence[str] | None) -> Dataset:
    files = only(files_by_id(folder, [".txt"]), ids)
    text = read_text_boxes(files, parse_line, 14, "a class, 14 numbers and perhaps a score")
    return objects_in(text, sweeps_in(subfolder(folder.parent, *SWEEP_FOLDERS)))


def objects_in(text: TextBoxes, sweeps: SweepFiles, track_ids: Array | None = None) -> Dataset:
    """Return the objects on the camera's own axes."""
    pictures, solids = text.numbers[:, _IMAGE_LABELS], text.numbers[:, _CAMERA_BOXES]
    regions = [name for name in text.names.values if name.lower() == "dontcare"]
    is_object = np.array([name not in regions for name in text.names.values], bool)
    is_object, frames = is_object[text.names.codes], text.frames.codes
    check_numbers(text.numbers, solids[:, SIZE] * is_object[:, None], text.where)
    rows = np.flatnonzero(~is_object)[np.argsort(frames[~is_object], kind="stable")]
    region_starts = np.searchsorted(frames[rows], np.arange(len(text.frames.values) + 1))
    return Dataset(
        level_boxes(solids[is_object]),
        text.names.without(regions, is_object),
        Coded(text.frames.values, frames[is_object]),
        None if text.scores is None else text.scores[is_object],
        points=sweeps,
        track_ids=None if track_ids is None else track_ids[is_object],
        camera_boxes=solids[is_object],
        image_labels=pictures[is_object],
        dont_care=Ragged(pictures[rows, IMAGE_BOX], region_starts),
    )


def parse_line(fields: list[str]) -> tuple[str, list[str]]:
    if len(fields) <= 15:
        return fields[0], fields[1:]
    words = 1
    while len(fields) - words > 14 and fields[words][:1].isalpha() and not is_number(fields[words]):
        words += 1
    return " ".join(fields[:words]), fields[words:]


def _placed(stated: Dataset, calibration: dict[str, Array]) -> Dataset:
    transforms, frames = calibration["camera_from_lidar"], stated.frame_codes
    tilts = camera_tilts(transforms)
    return stated.replace(
        boxes=to_lidar(np.asarray(stated.camera_boxes), transforms, frames),
        camera_boxes=stated.camera_boxes,
        tilts=np.minimum(tilts, math.pi - tilts)[frames],
        **calibration,
    )


def _as_labelcloud_drew_them(placed: Dataset) -> Dataset:
    """labelCloud moves the bottom centre alone, writes pi/2 - yaw, and has no image boxes."""
    lines, boxes = np.asarray(placed.camera_boxes), placed.boxes.copy()
    back = np.linalg.inv(np.asarray(placed.camera_from_lidar))[placed.frame_codes, :3]
    boxes[:, :3] = np.einsum("nij,nj->ni", back[:, :, :3], lines[:, LOCATION]) + back[:, :, 3]
    boxes[:, 2] += boxes[:, 5] / 2
    boxes[:, 6] = wrap_angles(math.pi / 2 - lines[:, ROTATION])
    return placed.replace(boxes=boxes, camera_boxes=None, image_labels=None, tilts=None)


def _calibration_for(ids: list[str], source: Dataset | Path) -> dict[str, Array]:
    """Return some frames' calibration from labels, their folder or a `calib` folder; else {}."""
    if isinstance(source, Path):
        description = describe(source)
        if description.declared.box_frame == "lidar":
            raise ValueError(
                f"{description.file} puts the labels in the LiDAR frame, with no calibration. If "
                "the results are too, give their folder a dataset.yaml with `box_frame: lidar`"
            )
        beside = subfolder(_label_folder(description.labels).parent, "calib")
        return read_calibrations(
            description.resolve("calibration") or beside or source, ids, description
        )
    if source.camera_from_lidar is None:
        return {}
    indices = [source.index_of(name) for name in ids]
    columns = {name: getattr(source, name) for name in _CALIBRATION}
    return {name: column[indices] for name, column in columns.items() if column is not None}


def results_to_lidar(refusal: str, stated: Dataset, source: Dataset | Path) -> Dataset:
    if calibration := _calibration_for(stated.ids, source):
        return _placed(stated, calibration)
    if len(stated.boxes):
        raise ValueError(refusal)
    return stated


def lines(dataset: Dataset, source: Dataset | Path | None) -> Iterator[str]:
    if isinstance(source, Path):
        source = dataset.replace(**_calibration_for(dataset.ids, source))
    numbers = np.empty((len(dataset.boxes), 14))
    solids, pictures = in_camera(dataset, dataset if source is None else source)
    numbers[:, _CAMERA_BOXES], numbers[:, _IMAGE_LABELS] = solids, pictures
    for text, name, score in as_fields(dataset, numbers):
        truncation, occlusion, rest = text.split(" ", 2)
        yield f"{name} {truncation} {float(occlusion):.0f} {rest}{score}\n"


def dont_care_lines(dataset: Dataset) -> Iterator[str]:
    """Yield each frame's DontCare rows, if the dataset is KITTI's labels."""
    template = "DontCare -1 -1 -10 {} {} {} {} -1 -1 -1 -1000 -1000 -1000 -10\n"
    if dataset.scores is None and dataset.dont_care is not None:
        for regions in dataset.dont_care:
            yield "".join(template.format(*corners) for corners in regions.tolist())
