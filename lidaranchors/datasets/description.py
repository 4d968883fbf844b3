"""`dataset.yaml`: what a dataset's files cannot say about themselves."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..boxes.regions import as_region
from ..config.dump import block_yaml
from ..config.sections import ANY_CASE, NUMBER, Area, Count, Names, Positive, Section, name_key
from ..config.validation import validated
from .convention import Convention, Position, Units

FILE_NAME = "dataset.yaml"
MOST_POINT_COLUMNS = 4096
ABOUT_POINTS = {
    "format",
    "point_columns",
    "point_type",
    "point_units",
    "point_origin",
    "intensity_scale",
}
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
    topic: str | None = None
    point_columns: Annotated[Any, AfterValidator(_point_columns)] = None
    point_type: Annotated[
        tuple[_NumberType, ...],
        Field(min_length=1),
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ] = ("float32",)
    point_units: Units = "m"
    point_origin: Position = (0.0, 0.0, 0.0)
    intensity_scale: Positive = 1.0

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
    is_kitti: bool = False  # lines whose defaults are KITTI's habits

    def resolve(self, key: str) -> Path | None:
        """Return the path that a key declares. It is relative to the file."""
        if (written := getattr(self.declared, key)) is None:
            return None
        if not (path := beside(self.file, written)).exists():
            raise ValueError(f"{self.file}: {key} is {written!r}, but there is no {path}")
        return path

    def written(self, path: Path | str) -> str:
        """Invert `resolve`."""
        return Path(os.path.relpath(path, self.file.parent)).as_posix()

    def advice(self, **lines: Any) -> str:
        """Return the end of a message: where to declare something, and the lines to paste."""
        if self.file.exists():
            stated = [key for key in lines if key in self.declared.model_fields_set]
            instead = f", in place of its {' and '.join(stated)}" if stated else ""
            return f"add to {self.file}{instead}:\n{block_yaml(lines).rstrip()}"
        start: dict[str, Any] = {"format": 1}
        if self.labels.is_file() and not lines.keys() & ABOUT_POINTS:
            start["labels"] = self.written(self.labels)
        return f"write {self.file}:\n{block_yaml(start | lines).rstrip()}"


def beside(file: Path, written: str) -> Path:
    return Path(os.path.abspath(file.parent / written.replace("\\", "/")))
