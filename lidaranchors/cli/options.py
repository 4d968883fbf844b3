"""Options that several commands share."""

import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

CONFIG_HELP = "A preset's name, or a file of ours, OpenPCDet's or MMDetection3D's."


def _html(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):  # a slip must not replace a config
        raise typer.BadParameter("must end in .html")
    return path


class Form(StrEnum):
    yaml = "yaml"
    json = "json"
    openpcdet = "openpcdet"
    mmdet3d = "mmdet3d"


AnchorsOnly = Annotated[
    bool,
    typer.Option("--anchors-only", help="Let the framework keep its own matching and NMS rules."),
]
Base = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="With --to: your framework's config, to print whole."),
]
DatasetPath = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A folder or file of labels, or a dataset.yaml.")
]
ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A run's folder or an .onnx file.")
]
Split = Annotated[str | None, typer.Option(help="A name in ImageSets, or a file of frame ids.")]
Layout = Annotated[str | None, typer.Option(help="The layout, where it is not recognised.")]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", callback=_html, help="Also write a page with charts."),
]
Written = Annotated[
    str | None,
    typer.Option(
        help="To write: table, openpcdet, kitti, cvat, sustechpoints, labelcloud or waymo. By "
        "default, by the name."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


def refuse_to_replace(output: Path, force: bool, *inputs: Path) -> None:
    if output.is_file() and any(own.exists() and output.samefile(own) for own in inputs):
        raise ValueError(f"{output} is there already, as an input; choose another --output")
    if output.is_file() and not force:
        raise ValueError(f"{output} is there already; choose another --output, or add --force")


def height_by_width(text: str, option: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX,](\d+)", text)):
        raise ValueError(f"{option} must look like 248x216, height first; not {text!r}")
    return int(match[1]), int(match[2])


def by_class(text: str | None, parse: Callable[[str], Any], option: str) -> Any:
    """Return the value of `X`, or the mapping of `Name=X,Other=Y`."""
    try:
        if text is None or "=" not in text:
            return None if text is None else parse(text)
        parts = (part.rpartition("=") for part in text.split(","))
        return {name: parse(value) for name, _, value in parts}
    except ValueError:
        raise ValueError(
            f"{option} must be one value, or like Car=X,Cyclist=Y; not {text!r}"
        ) from None


def numbers(text: str, option: str) -> list[float]:
    try:
        return [float(word) for word in re.split(r"[\s,]+", text.strip("[] "))]
    except ValueError:
        raise ValueError(f"{option} must be numbers with commas between; not {text!r}") from None


def merges(text: str) -> dict[str, list[str]]:
    """Return the labels of each class in `Name,Other=Label+Label`."""
    parts = (part.partition("=") for part in text.split(",") if part.strip())
    return {
        name.strip(): [label.strip() for label in labels.split("+") if label.strip()]
        for name, _, labels in parts
    }
