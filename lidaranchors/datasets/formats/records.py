"""What formats share whose boxes come as nested records, in JSON or a pickle."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ...aliases import Array, Pathish
from ...files import read_text
from ..coded import Coded
from ..dataset import Dataset, Sweep
from ..folders import with_progress
from .text import check_numbers


def read_json(path: Pathish) -> Any:
    text = read_text(path)
    try:
        return json.loads(text) if text.strip() else None
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(f"{path}: nested too deeply to be labels") from None


@contextlib.contextmanager
def reading(place: Pathish) -> Iterator[None]:
    """Report a record of the wrong form as a fault of `place`."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{place}: {error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise ValueError(f"{place}: {error}") from None


def xyz(record: Mapping[str, Any]) -> list[float]:
    return [float(record[axis]) for axis in "xyz"]


def read_json_frames(
    files: Mapping[str, str],
    objects_of: Callable[[Any], list[Any]],
    parse: Callable[[Any], tuple[str, list[float]]],
    sweeps: Mapping[str, Sweep],
) -> Dataset:
    """Read one JSON file a frame; `parse` gives an object's name and its box."""
    names, boxes, frames, places = [], [], [], []
    for frame, path in enumerate(with_progress(files.values(), "Reading labels")):
        content = read_json(path)
        with reading(path):
            objects = list(objects_of(content)) if content else []
        for number, record in enumerate(objects, 1):
            places.append(f"{path}, object {number}")
            with reading(places[-1]):
                name, box = parse(record)
                if name is None or not str(name).strip():
                    raise ValueError("its class is missing")
            names.append(str(name).strip())
            boxes.append(box)
            frames.append(frame)
    rows = np.array(boxes).reshape(-1, 7)
    check_numbers(rows, rows[:, 3:6], places.__getitem__)
    return Dataset(rows, Coded.of(names), Coded(list(files), np.array(frames, int)), points=sweeps)


def rotations(quaternions: Array) -> Array:
    """Return (N, 3, 3) matrices for (N, 4) quaternions in the order w, x, y, z."""
    with np.errstate(all="ignore"):  # a zero quaternion gives NaN, which the caller reports
        w, x, y, z = (quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)).T
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.array(rows).transpose(2, 0, 1)


def yaws_of(matrices: Array) -> Array:
    """Return where each rotation takes +x, as seen from above."""
    return np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])
