"""KITTI's object benchmark: `label_2`, `calib` and `velodyne`, or a bare folder of results."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...aliases import Array
from ..coded import Coded
from ..dataset import Dataset, Unplaced
from ..folders import files_by_id, only, subfolder, with_progress
from ..sweeps import sweeps_in
from .kitti_camera import (
    ALPHA,
    IMAGE_BOX,
    LOCATION,
    ROTATION,
    SIZE,
    from_lidar,
    read_calibration,
    to_lidar,
)
from .text import as_fields, check_numbers, first_fields, is_number, read_text_boxes

LAYOUT = "label_2/ and calib/, or a folder of result files"


def recognises(path: Path) -> bool:
    folder = _label_folder(path)
    if folder.name.lower() == "label_2":
        return True
    fields = first_fields(files_by_id(folder, [".txt"]))
    return fields is not None and len(fields) >= 15 and not is_number(fields[0])


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    folder = _label_folder(path)
    files = only(files_by_id(folder, [".txt"]), ids)
    text = read_text_boxes(files, _parse_line, 14, "a class, 14 numbers and perhaps a score")

    spellings, codes = text.names
    is_object = np.array([name.lower() != "dontcare" for name in spellings], bool)[codes]
    check_numbers(text.numbers, text.numbers[:, SIZE] * is_object[:, None], text.where)
    labels = text.numbers[is_object]
    dataset = Dataset(
        np.zeros((len(labels), 7)),
        text.names.without("dontcare", is_object),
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
    reason = (
        f"{folder}: KITTI's boxes are in the camera's frame, and the calibration is missing: there "
        f"is no {folder.parent / 'calib'}. For results, use read_dataset(path, calibration=labels)"
    )
    dataset.unplaced = Unplaced(reason, with_calibration)
    return dataset


def _calibrations(ids: list[str], source: Dataset | Path) -> Array:
    if isinstance(source, Dataset):
        if "calibration" not in source.frame_data:
            raise ValueError("KITTI's files need a calibration: give labels read from KITTI")
        return source.frame_data["calibration"][[source.place_of(name) for name in ids]]
    folder = subfolder(_label_folder(source).parent, "calib") or source
    files = files_by_id(folder, [".txt"])
    if missing := [frame_id for frame_id in ids if frame_id not in files]:
        raise ValueError(f"{folder / missing[0]}.txt: the calibration of this frame is missing")
    matrices = [read_calibration(files[name]) for name in with_progress(ids, "Reading calibration")]
    return np.array(matrices).reshape(-1, 2, 4, 4)


def camera_rows(dataset: Dataset, source: Dataset | Path | None) -> Array:
    """Return the 14 numbers of each box's line: as read, or else by `source`'s calibration.

    An edited box keeps what was read of its picture: truncation, occlusion and image box.
    """
    as_read, edited = dataset.box_data.get("kitti"), dataset.edited_rows()
    if as_read is not None and len(edited) == 0:
        return as_read
    matrices = _calibrations(dataset.ids, dataset if source is None else source)
    if as_read is None:
        return from_lidar(dataset.boxes, matrices[dataset.frame_codes])
    rows, solid = as_read.copy(), np.r_[ALPHA, SIZE, LOCATION, ROTATION]
    fresh = from_lidar(dataset.boxes[edited], matrices[dataset.frame_codes[edited]])
    rows[np.ix_(edited, solid)] = fresh[:, solid]
    return rows


def lines(dataset: Dataset, source: Dataset | Path | None) -> Iterator[str]:
    for numbers, name, score in as_fields(dataset, camera_rows(dataset, source)):
        truncation, occlusion, rest = numbers.split(" ", 2)
        yield f"{name} {truncation} {float(occlusion):.0f} {rest}{score}\n"


def dont_care_lines(dataset: Dataset) -> Iterator[str]:
    """Yield each frame's DontCare rows, if the dataset is KITTI's labels."""
    template = "DontCare -1 -1 -10 {} {} {} {} -1 -1 -1 -1000 -1000 -1000 -10\n"
    for regions in dataset.frame_data.get("dont_care", ()) if dataset.scores is None else ():
        yield "".join(template.format(*corners) for corners in regions.tolist())


def with_calibration(results: Dataset, source: Dataset | Path) -> Dataset:
    """Place KITTI rows in the LiDAR frame, by a calib folder or by a dataset that had one."""
    matrices = _calibrations(results.ids, source)
    boxes = to_lidar(results.box_data["kitti"], matrices[:, 0], results.frame_codes)
    return results.with_boxes(boxes, calibration=matrices).tracking_edits()


def _label_folder(path: Path) -> Path:
    root = subfolder(path, "training") or path
    return subfolder(root, "label_2", "data") or path.absolute()


def _parse_line(fields: list[str]) -> tuple[str, list[str]]:
    if len(fields) <= 15:
        return fields[0], fields[1:]
    words = 1
    while len(fields) - words > 14 and fields[words][:1].isalpha() and not is_number(fields[words]):
        words += 1
    return " ".join(fields[:words]), fields[words:]


def _by_frame(rows: Array, frames: Array, count: int) -> Array:
    starts = np.searchsorted(frames, np.arange(count + 1)).tolist()
    return np.fromiter((rows[starts[k] : starts[k + 1]] for k in range(count)), object, count)
