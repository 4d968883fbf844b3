"""Which `dataset.yaml` holds for a path.

Detections and other datasets may lie under the same folder, so a description holds only for the
labels and sweeps that it means. It holds for those by whichever of their folders one comes.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..config.documents import read_document
from ..config.validation import validated
from .bags import RECORDING_SUFFIXES
from .description import ABOUT_POINTS, FILE_NAME, Declared, Description, beside
from .folders import LABEL_FOLDERS, PART_FOLDERS, SWEEP_FOLDERS, files_by_id, subfolder

_SUFFIXES = (".yaml", ".yml")
_TABLES = (".csv", ".tsv", ".parquet", ".pkl")
_VERSION_FOLDER = re.compile(r"v\d+\.\d+(-.*)?")  # nuScenes' and Lyft's


def describe(path: Path) -> Description:
    """Return the description that `path` is, or that means it; else one that declares nothing."""
    if path.suffix.lower() in _SUFFIXES and path.is_file():
        return _as_given(path, _load(path, is_given=True))
    if path.is_file() and (declared := _load(_own_file(path))):
        return Description(declared, _own_file(path), path)
    if path.is_dir() and (declared := _load(file := _file_in(path))):
        return _as_given(file, declared)

    whole, about_points = Path(os.path.abspath(path)), None
    for own in dict.fromkeys([whole, whole.resolve()]):
        for folder in (*_inner_folders(own), *own.parents[:3]):
            if (declared := _load(file := _file_in(folder))) is None:
                continue
            description = Description(declared, file, path)
            if labels := _labels_meant(description, own):
                return description._replace(labels=path if labels == own else labels)
            if about_points is None and _means_points(description, own):
                about_points = description
    if about_points is None:
        return Description(Declared(), _file_to_write(whole, _root(whole) / FILE_NAME), path)
    kept = {key: getattr(about_points.declared, key) for key in ABOUT_POINTS}
    file = _file_to_write(whole, about_points.file)
    return Description(Declared.model_construct(**kept), file, path)


def for_testing(description: Description, folder: Path) -> Description:
    """Return a description for KITTI's `testing` folder, whose frames have training frames' ids."""
    changes = {}
    for key in ("sweeps", "calibration"):
        if (path := description.resolve(key)) and path.is_dir():
            twin = folder / path.name
            is_own = path.is_relative_to(os.path.abspath(folder))
            changes[key] = str(path if is_own else twin.absolute()) if twin.is_dir() else None
    return description._replace(declared=description.declared.model_copy(update=changes))


def _as_given(file: Path, declared: Declared | None) -> Description:
    own = file.with_suffix("")  # of `boxes.csv.yaml`
    is_for_one_file = own.suffix.lower() in _TABLES + RECORDING_SUFFIXES and own.is_file()
    labels = own if is_for_one_file else file.parent
    description = Description(declared or Declared(), file, labels)
    return description._replace(labels=description.resolve("labels") or labels)


def _is_inner(folder: Path) -> bool:
    name = folder.name.lower()
    usual = (*PART_FOLDERS, *LABEL_FOLDERS, *SWEEP_FOLDERS)
    return name in usual or bool(_VERSION_FOLDER.fullmatch(name))


def _root(path: Path) -> Path:
    folder = path if path.is_dir() else path.parent
    while _is_inner(folder):
        folder = folder.parent
    return folder


def _inner_folders(path: Path) -> Iterator[Path]:
    """Yield the folders under `path` in which its labels are looked for."""
    if training := subfolder(path, "training"):
        yield training
    if labels := subfolder(training or path, *LABEL_FOLDERS):
        yield labels


def _labels_meant(description: Description, path: Path) -> Path | None:
    """Return where to read the labels at `path` from, if they are those of the description."""
    declared, file = description.declared, description.file
    meant = beside(file, declared.labels or ".")
    if meant.resolve() == path.resolve():
        return path
    if path.is_dir() and meant.is_dir() and _root(meant) == _root(path):
        if meant.is_relative_to(path):
            return meant
        is_sweeps = path.name.lower() in SWEEP_FOLDERS
        return path if path.is_relative_to(meant) and not is_sweeps else None
    could_mean_it = declared.labels is None and path.suffix.lower() in _TABLES
    says_more = declared.model_fields_set - ABOUT_POINTS
    if could_mean_it and says_more and path.parent == meant and not _holds_labels(meant):
        advice = description.advice(labels=path.name)
        raise ValueError(
            f"{file} does not say which file it describes. If it is this one, {advice}"
        )
    return None


def _means_points(description: Description, path: Path) -> bool:
    sweeps, file = description.declared.sweeps, description.file
    return _root(path) == _root(file) or bool(sweeps and path.is_relative_to(beside(file, sweeps)))


def _holds_labels(folder: Path) -> bool:
    """Tell whether a folder has labels other than a table."""
    inner = [Path(entry) for entry in os.scandir(folder) if entry.is_dir()]
    has_folder = any(_is_inner(own) and own.name.lower() not in SWEEP_FOLDERS for own in inner)
    return has_folder or bool(files_by_id(folder, [".txt", ".json", ".feather"]))


def _file_to_write(path: Path, shared: Path) -> Path:
    """A table beside other labels needs a file of its own, or it would take their place."""
    is_table = path.suffix.lower() in _TABLES[:3] and path.is_file()
    is_crowded = is_table and (shared.exists() or _holds_labels(path.parent))
    return _own_file(path) if is_crowded or path.suffix.lower() in RECORDING_SUFFIXES else shared


def _own_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.yaml")


def _file_in(folder: Path) -> Path:
    files = [(folder / FILE_NAME).with_suffix(suffix) for suffix in _SUFFIXES]
    return next(filter(Path.is_file, files), files[0])


def _load(file: Path, is_given: bool = False) -> Declared | None:
    if not file.is_file():
        return None
    document = read_document(file)
    keys = (
        {str(key).lower() for key in document.content}
        if isinstance(document.content, dict)
        else set()
    )
    if "names" in keys and "format" not in keys and not is_given:
        return None  # YOLO's file has the same name
    if document.repeated_key:
        raise ValueError(document.repeated_key)
    if "voxel_size" in keys:
        raise ValueError(f"{file}: a config of anchors, and not a dataset's description")
    return validated(Declared, document.content, str(file))
