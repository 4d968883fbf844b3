"""`dataset.yaml`: what a dataset's files cannot say about themselves."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..boxes.regions import as_region
from ..config.documents import read_document
from ..config.dump import block_yaml
from ..config.sections import ANY_CASE, NUMBER, Area, Count, Names, Section, name_key
from ..config.validation import validated
from .convention import Convention, Units
from .folders import LABEL_FOLDERS, PART_FOLDERS, SWEEP_FOLDERS

FILE_NAME = "dataset.yaml"
SUFFIXES = (".yaml", ".yml")
MOST_POINT_COLUMNS = 4096
_ABOUT_POINTS = {"format", "point_columns", "point_type", "point_units"}
_NumberType = Annotated[
    Literal[
        "float16", "float32", "float64", "int8", "int16", "int32", "int64",
        "uint8", "uint16", "uint32", "uint64",
    ],
    ANY_CASE,
]  # fmt: skip


def _version(value: Any) -> Any:
    if isinstance(value, str) and value[:1].isalpha():
        raise ValueError(f"this is the file's version, 1; write `layout: {value:.40}`")
    return value


def _point_columns(value: Any) -> int | tuple[str, ...]:
    if type(value) is int and 3 <= value <= MOST_POINT_COLUMNS:
        return value
    names = [str(name).strip().lower() for name in value] if isinstance(value, list | tuple) else []
    kept = [name for name in names if name != "_"]
    if not {"x", "y", "z"} <= set(kept) or len(set(kept)) < len(kept):
        raise ValueError(
            f"give a number from 3 to {MOST_POINT_COLUMNS}, or names such as [x, y, z, intensity], "
            "each once, with _ for a column to leave out"
        )
    return tuple(names)


def _columns(value: Any) -> tuple[str, ...] | dict[str, str]:
    if isinstance(value, dict):
        return {
            str(ours).lower(): str("_" if title is None else title) for ours, title in value.items()
        }
    if not isinstance(value, list | tuple):
        raise ValueError("give a table's titles, as {name: class}, or a line's fields as a list")
    return tuple(str(name).strip().lower() for name in value)


def _area(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() in ("camera", "everywhere"):
        return value.strip().lower()
    if isinstance(value, dict):
        area = validated(Area, value, "as a rectangle")
        (left, right), (low, high) = area.x, area.y
        value = [(left, low), (right, low), (right, high), (left, high)]
    return as_region(value)


class ImageSize(Section):
    width: Count
    height: Count


class Declared(Convention):
    """The keys of `dataset.yaml`. `docs/datasets.md` explains each."""

    format: Annotated[int, Field(ge=1, le=1), NUMBER, BeforeValidator(_version)] = 1
    layout: Annotated[str, ANY_CASE] | None = None
    labels: str | None = None
    columns: Annotated[Any, AfterValidator(_columns)] = None
    box_frame: Annotated[Literal["camera", "lidar"], ANY_CASE] | None = None
    calibration: str | None = None
    image_size: ImageSize | None = None
    classes: dict[str, Names] = Field(default_factory=dict)
    labelled_area: Annotated[Any, AfterValidator(_area)] = None
    sweeps: str | None = None
    point_columns: Annotated[Any, AfterValidator(_point_columns)] = None
    point_type: Annotated[
        tuple[_NumberType, ...],
        Field(min_length=1),
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ] = ("float32",)
    point_units: Units = "m"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        count = self.point_columns
        count = len(count) if isinstance(count, tuple) else count
        if len(self.point_type) > 1 and count not in (None, len(self.point_type)):
            raise ValueError(f"point_type must be one type, or one for each of {count} columns")
        owners: dict[str, str] = {}
        for name, labels in self.classes.items():
            for label in (name, *labels):
                if (owner := owners.setdefault(name_key(label), name)) != name:
                    raise ValueError(f"classes: {label!r} is in both {owner!r} and {name!r}")
        return self


class Description(NamedTuple):
    """What is declared about the files at some path, and where more would be."""

    declared: Declared
    file: Path  # which need not exist
    labels: Path

    def resolve(self, key: str) -> Path | None:
        """Return the path that a key declares. It is relative to the file."""
        if (written := getattr(self.declared, key)) is None:
            return None
        if not (path := _beside(self.file, written)).exists():
            raise ValueError(f"{self.file}: {key} is {written!r}, but there is no {path}")
        return path

    def advice(self, **lines: Any) -> str:
        """Return the end of a message: where to declare something, and the lines to paste."""
        if self.file.exists():
            return f"add to {self.file}:\n{block_yaml(lines).rstrip()}"
        start: dict[str, Any] = {"format": 1}
        if self.labels.is_file() and not lines.keys() & _ABOUT_POINTS:
            start["labels"] = self.labels.name
        use = "" if self.file.name == FILE_NAME else ", to give in its place"
        return f"write {self.file}{use}:\n{block_yaml(start | lines).rstrip()}"


def describe(path: Path) -> Description:
    """Return the description that `path` is, holds or lies under; else one that declares nothing.

    Detections and other datasets may lie under the same folder, so a description holds only for
    the labels and sweeps that it means.
    """
    file = path if path.suffix.lower() in SUFFIXES and path.is_file() else path / FILE_NAME
    if (declared := _load(file, is_given=file == path)) is not None:
        description = Description(declared, file, file.parent)
        return description._replace(labels=description.resolve("labels") or file.parent)

    whole = Path(os.path.abspath(path))
    folder = whole if whole.is_dir() else whole.parent
    while folder.name.lower() in (*PART_FOLDERS, *LABEL_FOLDERS, *SWEEP_FOLDERS):
        if (folder / FILE_NAME).exists():
            break
        folder = folder.parent
    for parent in whole.parents[:3]:
        if (declared := _load(file := parent / FILE_NAME)) is None:
            continue
        if _means_labels(declared, file, whole, folder):
            return Description(declared, file, path)
        if folder == parent or (
            declared.sweeps and whole.is_relative_to(_beside(file, declared.sweeps))
        ):
            about_points = {key: getattr(declared, key) for key in _ABOUT_POINTS}
            is_other_labels = whole.parent == parent and whole.is_file()
            own_file = whole.with_name(f"{whole.name}.yaml") if is_other_labels else file
            return Description(Declared.model_construct(**about_points), own_file, path)
    return Description(Declared(), folder / FILE_NAME, path)


def _means_labels(declared: Declared, file: Path, path: Path, root: Path) -> bool:
    if declared.labels is not None:
        return _beside(file, declared.labels) == path
    if path.is_dir():
        return root == file.parent and path.name.lower() not in SWEEP_FOLDERS
    is_table = path.suffix.lower() in (".csv", ".tsv", ".parquet", ".pkl")
    folders = {entry.name.lower() for entry in os.scandir(file.parent) if entry.is_dir()}
    could_mean_it = (
        is_table
        and path.parent == file.parent
        and folders.isdisjoint((*PART_FOLDERS, *LABEL_FOLDERS))
    )
    if could_mean_it and declared.model_fields_set - _ABOUT_POINTS:
        advice = Description(declared, file, path).advice(labels=path.name)
        raise ValueError(
            f"{file} does not say which file it describes. If it is this one, {advice}"
        )
    return False


def _beside(file: Path, written: str) -> Path:
    return Path(os.path.abspath(file.parent / written.replace("\\", "/")))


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
