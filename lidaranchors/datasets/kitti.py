"""KITTI's object benchmark: `label_2`, `calib` and `velodyne`, or a bare folder of results."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..aliases import Array
from .dataset import Coded, Dataset
from .folders import files_by_id, only, subfolder, with_progress
from .kitti_camera import IMAGE_BOX, SIZE, read_calibration, to_lidar
from .sweeps import sweeps_in
from .text import check_numbers, first_fields, is_number, read_text_boxes

LAYOUT = "label_2/ and calib/, or a folder of result files"


def recognises(path: Path) -> bool:
    folder = _label_folder(path)
    if folder.name.lower() == "label_2":
        return True
    fields = first_fields(files_by_id(folder, [".txt"]))
    return fields is not None and len(fields) >= 15 and not is_number(fields[0])


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    folder = _label_folder(path)
    files = files_by_id(folder, [".txt"])
    is_labels = folder.name.lower() == "label_2"
    if ids is not None:  # a detector may write no file for a frame in which it finds nothing
        files = only(files, [i for i in ids if is_labels or i in files], folder)
    text = read_text_boxes(files, _parse_line, 14, "a class, 14 numbers and perhaps a score")

    is_region = np.array([name.lower() == "dontcare" for name in text.names.values], bool)
    is_object = ~is_region[text.names.codes]
    check_numbers(text.numbers, text.numbers[:, SIZE] * is_object[:, None], text.where)
    if text.scores is not None:
        check_numbers(text.scores[:, None], np.empty(0), text.where)
    names = [name for name in text.names.values if name.lower() != "dontcare"]
    name_codes = (np.cumsum(~is_region) - 1)[text.names.codes[is_object]]
    labels = text.numbers[is_object]
    dataset = Dataset(
        np.zeros((len(labels), 7)),
        Coded(names, name_codes),
        Coded(text.frames.values, text.frames.codes[is_object]),
        None if text.scores is None else text.scores[is_object],
        points=sweeps_in(subfolder(folder.parent, "velodyne", "velodyne_reduced")),
        box_data={"kitti": labels},
        frame_data={
            "dont_care": _by_frame(
                text.numbers[~is_object, IMAGE_BOX], text.frames.codes[~is_object], len(files)
            )
        },
    )

    calibrations = subfolder(folder.parent, "calib")
    if calibrations is not None:
        return with_calibration(dataset, calibrations)
    if text.scores is None and len(labels):
        raise ValueError(
            f"{folder}: KITTI labels are in the camera's frame, and there is no "
            f"{folder.parent / 'calib'} to bring them to the LiDAR's"
        )
    dataset.unplaced = (
        f"{folder}: KITTI results are in the camera's frame, and have no calib folder beside "
        "them; read them with read_dataset(path, calibration=labels)"
    )
    return dataset


def with_calibration(results: Dataset, source: Dataset | Path) -> Dataset:
    """Place KITTI rows in the LiDAR frame, by a calib folder or by a dataset that had one."""
    if isinstance(source, Dataset):
        if "calibration" not in source.frame_data:
            raise ValueError("KITTI results can be paired only with labels that have calibration")
        matrices = source.frame_data["calibration"][[source.place_of(i) for i in results.ids]]
    else:
        files = files_by_id(subfolder(_label_folder(source).parent, "calib") or source, [".txt"])
        if missing := [frame_id for frame_id in results.ids if frame_id not in files]:
            raise ValueError(f"{source / missing[0]}.txt: the calibration of this frame is missing")
        ids = with_progress(results.ids, "Reading calibration")
        matrices = np.array([read_calibration(files[i]) for i in ids]).reshape(-1, 2, 4, 4)
    placed = copy.copy(results)
    placed._boxes = to_lidar(results.box_data["kitti"], matrices[:, 0], results.frame_codes)
    placed.frame_data, placed.unplaced = {**results.frame_data, "calibration": matrices}, None
    return placed


def _label_folder(path: Path) -> Path:
    root = subfolder(path, "training") or path
    return subfolder(root, "label_2", "data") or path.absolute()


def _parse_line(fields: list[str]) -> tuple[str, list[str]]:
    words = 1
    while len(fields) - words > 14 and fields[words][:1].isalpha() and not is_number(fields[words]):
        words += 1
    return " ".join(fields[:words]), fields[words:]


def _by_frame(rows: Array, frames: Array, count: int) -> Array:
    starts = np.searchsorted(frames, np.arange(count + 1)).tolist()
    return np.fromiter((rows[starts[k] : starts[k + 1]] for k in range(count)), object, count)
