"""Applies what `dataset.yaml` declares to what a format's reader found."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config.sections import match_names
from .coded import Coded
from .convention import Convention
from .dataset import Dataset
from .description import Description
from .sweeps import POINT_READERS, SweepFiles, sweep_paths

# Keys that only a reader can act on. One that does lists them in its `READS`.
_FOR_READERS = ("columns", "box_frame", "calibration", "image_size", "topic")


def check_keys(description: Description, reads: Collection[str]) -> None:
    for key in _FOR_READERS:
        if getattr(description.declared, key) is not None and key not in reads:
            raise ValueError(
                f"{description.file}: {key} has no meaning for the layout of {description.labels}"
            )


def as_declared(dataset: Dataset, description: Description, reads: Collection[str]) -> Dataset:
    declared = description.declared
    changes: dict[str, Any] = {"description": description._replace(is_kitti="box_frame" in reads)}
    applied = {key: own.default for key, own in Convention.model_fields.items() if key in reads}
    convention = declared.model_copy(update=applied)
    if not convention.is_ours:
        changes["boxes"] = convention.to_ours(dataset.boxes)
    if declared.classes:
        changes["names"] = with_merges(dataset, declared.classes)
    if (area := declared.labelled_area) is not None:
        changes["labelled_area"] = None if isinstance(area, str) and area == "everywhere" else area
    if (folder := description.resolve("sweeps")) is not None:
        changes["points"] = SweepFiles(
            _sweeps_for(dataset.ids, folder, description), None, description
        )
    elif isinstance(dataset.sweeps, SweepFiles):
        changes["points"] = dataset.sweeps.described(description)
    try:
        return dataset.replace(**changes)
    except ValueError as error:
        raise ValueError(f"{description.file}: {error}") from None


def with_merges(dataset: Dataset, classes: Mapping[str, Sequence[str]]) -> Coded:
    """Return the boxes' names, with those that a class lists changed to that class."""
    targets, groups = list(classes), [(name, *labels) for name, labels in classes.items()]
    merged = zip(dataset.class_names, match_names(groups, dataset.class_names), strict=True)
    spellings = [name if k < 0 else targets[k] for name, k in merged]
    return Coded(dataset.class_names, dataset.name_codes).respelled(spellings)


def _sweeps_for(ids: Sequence[str], folder: Path, description: Description) -> dict[str, str]:
    """Find each frame's sweep. A table may give a file's name, or have lost its leading zeros."""
    files = sweep_paths(folder)
    for inner in {frame_id.rpartition("/")[0] for frame_id in ids if frame_id not in files} - {""}:
        if (folder / inner).resolve().is_relative_to(folder.resolve()):
            files |= {f"{inner}/{name}": path for name, path in sweep_paths(folder / inner).items()}
    loosely: dict[str, list[str]] = {}
    for name, path in files.items():
        loosely.setdefault(_loose(name), []).append(path)
    for frame_id in ids:
        if frame_id not in files and len(paths := loosely.get(_loose(frame_id), [])) == 1:
            files[frame_id] = paths[0]
    if ids and files.keys().isdisjoint(ids):
        example = f"such as {next(iter(files))!r}" if files else "none"
        raise ValueError(
            f"{description.file}: no frame (such as {ids[0]!r}) is among the sweeps in {folder} "
            f"({example})"
        )
    return files


def _loose(frame_id: str) -> str:
    stem, dot, suffix = frame_id.rpartition(".")
    if dot + suffix.lower() in POINT_READERS:
        frame_id = stem.removesuffix(".pcd")
    return "/".join(part.lstrip("0") if part.isdigit() else part for part in frame_id.split("/"))
