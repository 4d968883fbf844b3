"""Lays labels and sweeps out in a folder, as a framework or a labelling tool expects them.

Each `for_` function returns notes on what it had to change.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ..aliases import Array
from .clouds import pcd
from .dataset import Dataset
from .folders import SLASH, is_stray, with_progress
from .formats import datumaro, kitti, kitti_calibration, labelcloud, openpcdet, sustechpoints
from .splits import frames_to_hold_out


def for_cvat(dataset: Dataset, root: Path) -> list[str]:
    datumaro.write(dataset, root, _stems(dataset))
    return _write_sweeps(dataset, root / datumaro.SWEEP_FOLDER, ".pcd", pcd.write)


def for_sustechpoints(dataset: Dataset, root: Path) -> list[str]:
    _write_files(dataset, root / "label", ".json", sustechpoints.documents(dataset))
    return _write_sweeps(dataset, root / "lidar", ".pcd", pcd.write)


def for_labelcloud(dataset: Dataset, root: Path) -> list[str]:
    _write_files(dataset, root / "labels", ".json", labelcloud.documents(dataset, _stems(dataset)))
    labelcloud.write_settings(dataset, root / "labels")
    return _write_sweeps(dataset, root / "pointclouds", ".pcd", pcd.write)


def for_openpcdet(dataset: Dataset, root: Path) -> list[str]:
    dataset, notes = _with_one_word_names(dataset)
    openpcdet_labels(dataset, root)
    if dataset.scores is not None:
        notes.append("The lines end in a score, which OpenPCDet does not take in labels.")
    notes += _write_sweeps(dataset, root / "points", ".npy", _write_npy, 4)
    return notes + _write_image_sets(dataset, root)


def for_kitti(dataset: Dataset, root: Path) -> list[str]:
    dataset, notes = _with_one_word_names(dataset)
    if dataset.camera_from_lidar is None or dataset.image_from_camera is None:
        dataset = dataset.replace(**kitti_calibration.nominal(len(dataset)))
        notes.append(
            "There is no calibration, so a camera at the sensor that looks along x is made up. "
            "KITTI's protocol and the frameworks' KITTI loaders see only what is in its view."
        )
    kitti_labels(dataset, root / "training/label_2", None)
    _write_files(dataset, root / "training/calib", ".txt", kitti_calibration.documents(dataset))
    notes += _write_sweeps(dataset, root / "training/velodyne", ".bin", _write_bin, 4)
    return notes + _write_image_sets(dataset, root)


def openpcdet_labels(dataset: Dataset, root: Path) -> None:
    _write_files(dataset, root / "labels", ".txt", _by_frame(dataset, openpcdet.lines(dataset)))


def kitti_labels(dataset: Dataset, folder: Path, source: Dataset | Path | None) -> None:
    texts = _by_frame(dataset, kitti.lines(dataset, source), kitti.dont_care_lines(dataset))
    _write_files(dataset, folder, ".txt", texts)


def _by_frame(dataset: Dataset, lines: Iterator[str], endings: Iterable[str] = ()) -> Iterator[str]:
    last_lines = iter(endings)
    for count in np.diff(dataset.starts):
        yield "".join(next(lines) for _ in range(count)) + next(last_lines, "")


def _stems(dataset: Dataset) -> list[str]:
    stems = [frame_id.replace("/", SLASH) for frame_id in dataset.ids]
    are_distinct = len({stem.casefold() for stem in stems}) == len(stems)
    if not are_distinct or any(is_stray(stem) or "\\" in stem for stem in stems):
        raise ValueError("these frame ids do not make distinct, plain file names; write a table")
    return stems


def _write_files(dataset: Dataset, folder: Path, suffix: str, texts: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stem, text in zip(_stems(dataset), texts, strict=True):
        (folder / f"{stem}{suffix}").write_text(text, encoding="utf-8")


def _write_sweeps(
    dataset: Dataset,
    folder: Path,
    suffix: str,
    write: Callable[[Path, Array], None],
    least_columns: int = 3,
) -> list[str]:
    notes, frames = (
        {},
        [own for own in zip(dataset, _stems(dataset), strict=True) if own[0].has_points],
    )
    if frames:
        folder.mkdir(parents=True, exist_ok=True)
    for frame, stem in with_progress(frames, "Writing sweeps"):
        points = frame.points()
        if points.shape[1] < least_columns:
            points = np.column_stack([points, np.zeros(len(points), points.dtype)])
            notes["The sweeps have no intensity, so it is written as 0."] = True
        if points.shape[1] > 4 and suffix != ".npy":
            points = points[:, :4]
            notes["Of the sweeps' columns, only position and intensity are kept."] = True
        if np.abs(points[:, :3]).max(initial=0) < 1e4:  # where float32 still has millimetres
            points = points.astype(np.float32, copy=False)
        write(folder / f"{stem}{suffix}", points)
    if 0 < len(frames) < len(dataset):
        notes[f"{len(dataset) - len(frames):,} of {len(dataset):,} frames have no sweep."] = True
    return list(notes)


def _write_npy(path: Path, points: Array) -> None:
    np.save(path, points)


def _write_bin(path: Path, points: Array) -> None:
    if points.dtype != np.float32:
        raise ValueError("a .bin file would round map coordinates; declare an origin first")
    points.tofile(path)


def _with_one_word_names(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """The frameworks split a line at every space."""
    names = ["_".join(name.split()) for name in dataset.class_names]
    if names == dataset.class_names:
        return dataset, []
    renamed = dataset.replace(names=np.array(names, object)[dataset.name_codes])
    return renamed, ["Spaces in class names are written as _."]


def _write_image_sets(dataset: Dataset, root: Path) -> list[str]:
    """The frameworks stop at a frame with no sweep or no labels, so those are in no list."""
    usable = dataset.select([own.index for own in dataset if own.has_points and len(own.boxes)])
    if len(usable) == 0:
        return []
    stems, is_held = np.array(_stems(usable)), frames_to_hold_out(usable)
    is_held[-1] |= not is_held.any()
    lists = {"train": stems[~is_held] if len(stems) > 1 else stems, "val": stems[is_held]}
    (root / "ImageSets").mkdir()
    for name, own in lists.items():
        (root / f"ImageSets/{name}.txt").write_text("\n".join(own) + "\n", encoding="utf-8")
    return [
        f"ImageSets lists {len(lists['train']):,} frames as train and {len(lists['val']):,} as "
        "val, of those that have a sweep and labels."
    ]
