"""The sizes of the boxes in a folder of YOLO or Pascal VOC labels."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..aliases import Array, Pathish
from ..files import read_text
from .folders import files_by_id, subfolder, with_progress
from .formats.markup import read_xml
from .formats.records import reading
from .formats.text import split_lines

_IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_ORIENTATION_TAG, _QUARTER_TURNS = 274, (5, 6, 7, 8)


def read_image_sizes(
    path: Pathish,
    *,
    train_size: int = 640,
    image_size: tuple[int, int] | None = None,
    outlines: bool | None = None,
) -> Array:
    """Read the sizes of 2D labels, as they are once each image is scaled for training.

    Parameters
    ----------
    path : path
        Holds YOLO `.txt` or VOC `.xml` files, at any depth, or has `labels/` or `Annotations/`.
    train_size : int
        Each image's longer side, in pixels.
    image_size : (height, width), optional
        YOLO's sizes are fractions, so each image is looked for under `images/` or beside its
        labels. If all have one shape, this will do instead.
    outlines : bool, optional
        Whether longer YOLO lines are outlines, or else a box and keypoints. Say which where the
        numbers could be either.

    Returns
    -------
    (N, 2) array
        Widths and heights in pixels.

    Examples
    --------
    >>> _ = Path("a.txt").write_text("0 0.5 0.5 0.1 0.2")
    >>> read_image_sizes(".", image_size=(640, 640))
    array([[ 64., 128.]])
    """
    root = Path(path)
    root.stat()
    if train_size <= 0 or min(image_size or (1,)) <= 0:
        raise ValueError("train_size and image_size must be positive")
    sizes: list[Any] = []
    lines: list[tuple[list[float], Array]] = []
    for folder, _, _ in sorted(os.walk(subfolder(root, "labels", "annotations") or root)):
        here = Path(folder).absolute()
        for file in with_progress(files_by_id(here, [".xml"]).values(), "Reading labels"):
            sizes += _voc(file)
        beside = Path(*("images" if part == "labels" else part for part in here.parts))
        images = files_by_id(here, _IMAGES) | files_by_id(beside, _IMAGES)
        for name, file in with_progress(files_by_id(here, [".txt"]).items(), "Reading labels"):
            if rows := list(_yolo(file)):
                height, width = image_size or _shape_of(images.get(name), file)
                lines += [(row, np.array([width, height]) / max(height, width)) for row in rows]
    if lines:
        are_outlines = (
            _are_outlines([row for row, _ in lines], root) if outlines is None else outlines
        )
        for row, scale in lines:
            is_outline = are_outlines and len(row) > 4 and len(row) % 2 == 0
            sizes.append(
                scale * (np.ptp(np.reshape(row, (-1, 2)), axis=0) if is_outline else row[2:4])
            )
    if not sizes:
        raise ValueError(f"{root}: holds no YOLO or Pascal VOC labels")
    return train_size * np.array(sizes)


def _yolo(file: str) -> Iterator[list[float]]:
    for line, fields in enumerate(split_lines(read_text(file), 5), 1):
        if fields:
            with reading(f"{file}, line {line}"):
                values = [float(field.replace(",", ".")) for field in fields[1:]]
                if len(values) < 4 or not all(-0.5 <= value <= 2 for value in values):
                    raise ValueError("expected a class, then x, y, width and height from 0 to 1")
                if len(values) == 4 and min(values[2:]) < 0:
                    raise ValueError("a size is negative")
            yield values


def _are_outlines(rows: list[list[float]], root: Path) -> bool:
    """Tell outlines from keypoints, which come in one number a line and lie around their box."""
    if len({len(row) for row in rows}) > 1:
        return True
    table = np.array(rows)
    rest = table[:, 4:]
    if rest.shape[1] % 2 or (rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all()):
        return False  # plain boxes, perhaps with a score, or keypoints with their visibility
    points = rest.reshape(len(table), -1, 2)
    is_near = (np.abs(points - table[:, None, :2]) <= 0.6 * table[:, None, 2:4]) | (points == 0)
    if is_near.mean() > 0.95:
        raise ValueError(f"{root}: the labels could be outlines or keypoints; give `outlines`")
    return True


def _shape_of(image: str | None, labels: str) -> tuple[int, int]:
    from PIL import Image

    if image is None:
        raise ValueError(
            f"{labels}: its image was not found; give the images' size as (height, width)"
        )
    with Image.open(image) as picture:
        # A PNG would be decoded whole in search of the tag, which only cameras' files have.
        is_turned = (
            picture.format != "PNG" and picture.getexif().get(_ORIENTATION_TAG) in _QUARTER_TURNS
        )
        return picture.size if is_turned else picture.size[::-1]


def _voc(file: str) -> list[tuple[float, float]]:
    def number(node: ElementTree.Element, key: str) -> float:
        if (text := node.findtext(key)) is None:
            raise KeyError(key)
        return float(text.replace(",", "."))

    root = read_xml(file)
    with reading(file):
        longer = max(number(root, "size/width"), number(root, "size/height"))
        sizes = [
            (number(box, "xmax") - number(box, "xmin"), number(box, "ymax") - number(box, "ymin"))
            for box in root.iterfind("object/bndbox")
        ]
        if not (0 < longer < 1e9 and all(0 <= side < 1e9 for size in sizes for side in size)):
            raise ValueError(
                "the image's size must be positive, and each box's max at least its min"
            )
    return [(width / longer, height / longer) for width, height in sizes]
