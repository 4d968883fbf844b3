"""What formats share whose boxes come as nested records, in JSON or a pickle."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...aliases import Array, Pathish
from ...files import read_text
from ..coded import Coded
from ..folders import with_progress
from ..frame import Frame
from .collecting import scores_of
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
def reading(where: Pathish) -> Iterator[None]:
    """Report a record of the wrong form as a fault of `where`."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{where}: {error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise ValueError(f"{where}: {error}") from None


def xyz(record: Mapping[str, Any]) -> list[float]:
    return [float(record[axis]) for axis in "xyz"]


class JsonObject(NamedTuple):
    name: Any
    numbers: list[float]  # the centre and the size, then the rotation in the format's own way
    track_id: Any = None
    score: float | None = None


class JsonBoxes(NamedTuple):
    names: Coded
    frames: Coded
    numbers: Array
    track_ids: list[str]
    scores: Any


def read_json_frames(
    files: Mapping[str, str],
    objects_of: Callable[[Any], list[Any]],
    parse: Callable[[Any], JsonObject],
    count: int,
) -> JsonBoxes:
    """Read one JSON file a frame, whose objects `parse` turns into `count` numbers each."""
    found, frames, wheres = [], [], []
    for frame, path in enumerate(with_progress(files.values(), "Reading labels")):
        content = read_json(path)
        with reading(path):
            objects = list(objects_of(content)) if content else []
        for number, record in enumerate(objects, 1):
            wheres.append(f"{path}, object {number}")
            with reading(wheres[-1]):
                found.append(parse(record))
                if found[-1].name is None or not str(found[-1].name).strip():
                    raise ValueError("its class is missing")
            frames.append(frame)
    rows = np.array([each.numbers for each in found], float).reshape(-1, count)
    check_numbers(rows, rows[:, 3:6], wheres.__getitem__)
    return JsonBoxes(
        Coded.of([str(each.name).strip() for each in found]),
        Coded(list(files), np.array(frames, int)),
        rows,
        ["" if each.track_id is None else str(each.track_id) for each in found],
        scores_of([each.score for each in found]),
    )


def score_in(record: Mapping[str, Any]) -> float | None:
    return None if record.get("score") is None else float(record["score"])


def with_scores(frame: Frame, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The labelling tools pass over this key."""
    if frame.scores is None:
        return records
    return [own | {"score": s} for own, s in zip(records, frame.scores.tolist(), strict=True)]


def as_xyz(values: list[float]) -> dict[str, float]:
    return dict(zip("xyz", values, strict=True))
