"""OpenPCDet's layout for custom data: `x y z length width height yaw name` a line.

`columns` in `dataset.yaml` declares lines with other fields, or in another order.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..coded import Coded
from ..dataset import Dataset
from ..description import Description
from ..folders import SWEEP_FOLDERS, files_by_id, only, subfolder
from ..sweeps import SweepFiles, sweeps_in
from .table_header import BOX
from .text import TextBoxes, as_fields, check_numbers, first_fields, is_number, read_text_boxes

LAYOUT = "labels/*.txt, with points/ beside it"
READS = {"columns"}
_OPTIONAL = ("name", "score", "vx", "vy", "track_id", "num_points")
_NAME_FIRST, _NO_NAME = ["name", *BOX], "object"


def recognises(path: Path) -> bool:
    files = files_by_id(_label_folder(path), [".txt"])
    fields = first_fields(files)
    if fields is None or subfolder(path, "labels"):
        return bool(files)
    return len(fields) >= 7 and all(map(is_number, fields[1:7]))


def read(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    folder = _label_folder(path)
    files = only(files_by_id(folder, [".txt"]), ids)
    sweeps = sweeps_in(subfolder(folder.parent, "points", *SWEEP_FOLDERS))
    if description.declared.columns is not None:
        return _read_declared(files, sweeps, description)

    first = first_fields(files) or ["0"] * 8
    if len(first) == 7 or (len(first) > 7 and not is_number(first[0])):
        is_bare = len(first) == 7 and all(map(is_number, first))
        guess = list(BOX) if is_bare else _NAME_FIRST + ["score"] * (len(first) == 9)
        if is_bare or all(map(is_number, first[1:8])):
            problem = "have no class" if is_bare else "begin with a word"
            raise _unclear(folder, f"the lines {problem}", guess, description)
    expected = "x y z length width height yaw, a class and perhaps a score"
    text = read_text_boxes(files, _parse_line, 7, expected)
    _check_class_is_last(text, description)
    check_numbers(text.numbers, text.numbers[:, 3:6], text.where)
    return Dataset(text.numbers, text.names, text.frames, text.scores, points=sweeps)


def _label_folder(path: Path) -> Path:
    return subfolder(path, "labels", "label") or path.absolute()


def _unclear(place: object, problem: str, guess: list[str], description: Description) -> ValueError:
    return ValueError(
        f"{place}: {problem}, where x y z length width height yaw and a class are expected. With "
        f"the fields in their right order, {description.advice(columns=guess)}"
    )


def _parse_line(fields: list[str]) -> tuple[str, list[str]]:
    numbers, words = fields[:7], fields[7:]
    if len(words) == 2 and all(map(is_number, words)):  # a class index and a score, either way
        wholes = [k for k in (0, 1) if words[k].isdigit()]
        wholes = wholes or [k for k in (0, 1) if float(words[k].replace(",", ".")).is_integer()]
        if len(wholes) != 1:
            raise ValueError(
                f"{' '.join(words)}: which is the class, and which the score? List a line's "
                "fields as `columns` in dataset.yaml"
            )
        numbers.append(words.pop(1 - wholes[0]))
    elif len(words) > 1 and words[-1] in ("0", "1"):
        raise ValueError(f"{' '.join(words)}: write a score as {words[-1]}.0, or quote the name")
    else:
        for end in (-1, 0, 0):  # a score may stand on either side of the name; `Type 2` is a name
            if len(words) > 1 and is_number(words[end]) and (end == 0 or not words[end].isdigit()):
                numbers.append(words.pop(end))
    return _as_name(" ".join(words)), numbers


def _as_name(field: str) -> str:
    """np.savetxt writes the class 1 as 1.000e+00."""
    return f"{float(field):g}" if re.fullmatch(r"\d\.\d{6,}e\+\d\d", field) else field


def _check_class_is_last(text: TextBoxes, description: Description) -> None:
    """Refuse lines of numbers alone whose last could be a yaw or a score."""
    if not (text.names.values and all(map(is_number, text.names.values))):
        return
    last = np.array([float(name.replace(",", ".")) for name in text.names.values])[text.names.codes]
    x, y, yaw = text.numbers[:, [0, 1, 6]].T
    # With the class first, x is a class index, and the yaw is a height.
    could_be_first = (x % 1 == 0).all() and x.min() >= 0 and yaw.min() > 0
    scored = ["score"] * (text.scores is not None)
    if (is_odd := ~np.isfinite(last) | (last < -1) | (np.floor(last) != last)).any():
        row, guess = (
            int(is_odd.argmax()),
            _NAME_FIRST + scored if could_be_first else [*BOX, "score"],
        )
        raise _unclear(text.where(row), f"{last[row]:g} is no class", guess, description)
    if could_be_first and (x.max() < 10 or (y % 1).any()) and x.max() < 1000:
        problem = "the class could be the first number or the last"
        raise _unclear(text.where(0), problem, _NAME_FIRST + scored, description)


def _read_declared(files: dict[str, str], sweeps: SweepFiles, description: Description) -> Dataset:
    order = description.declared.columns
    named = [name for name in order if name != "_"] if isinstance(order, tuple) else []
    has_half_a_velocity = ("vx" in named) != ("vy" in named)
    is_known = set(BOX) <= set(named) <= {*BOX, *_OPTIONAL} and len(set(named)) == len(named)
    if not is_known or has_half_a_velocity:
        raise ValueError(
            f"{description.file}: columns must list a line's fields in order, each once: "
            f"{', '.join(BOX)}; any of {', '.join(_OPTIONAL)}; and _ for each other"
        )
    numeric = [name for name in (*BOX, "vx", "vy", "score", "num_points") if name in order]
    column_of, tracks = {name: order.index(name) for name in named}, []

    def parse(fields: list[str]) -> tuple[str, list[str]]:
        if len(fields) != len(order):
            raise ValueError(f"{len(fields)} fields, but {description.file} lists {len(order)}")
        if "track_id" in column_of:
            tracks.append(_as_name(fields[column_of["track_id"]]))
        name = _as_name(fields[column_of["name"]]) if "name" in column_of else _NO_NAME
        return name, [fields[column_of[name]] for name in numeric]

    text = read_text_boxes(files, parse, len(numeric), " ".join(order), len(order))
    check_numbers(text.numbers, text.numbers[:, 3:6], text.where)
    columns = dict(zip(numeric, text.numbers.T, strict=True))
    return Dataset(
        text.numbers[:, : 9 if "vx" in order else 7],
        text.names,
        text.frames,
        columns.get("score"),
        points=sweeps,
        point_counts=columns.get("num_points"),
        track_ids=Coded.of(tracks) if "track_id" in order else None,
    )


def lines(dataset: Dataset) -> Iterator[str]:
    for numbers, name, score in as_fields(dataset, dataset.boxes[:, :7]):
        yield f"{numbers} {name}{score}\n"
