"""Label files with one box a line, as people and their tools save them."""

import bisect
import contextlib
import csv
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...aliases import Array
from ...files import read_text
from ...kernels.checks import LARGEST_VALUE
from ..coded import Coded
from ..dataset import Dataset
from ..folders import with_progress

# Splits a line's fields into the class name and the numbers, of which the score is the last.
LineParser = Callable[[list[str]], tuple[str, list[str]]]
_COMMENT_MARK = re.compile(r"\s#\s")
_LONGEST_LINE = 4096


class TextBoxes(NamedTuple):
    names: Coded
    frames: Coded
    numbers: Array
    scores: Array | None
    where: Callable[[int], str]  # the path and line of a row


def is_number(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return False
    return True


def split_lines(text: str, least: int) -> list[list[str]]:
    """Return each line's fields, given the least number that a line should have."""
    lines = text.splitlines()
    if "," in text or ";" in text or '"' in text or "#" in text:
        return [_split_delimited(line.strip(), least) for line in lines]
    return list(map(str.split, lines))


def _split_delimited(line: str, least: int) -> list[str]:
    if line.startswith("#") or not line.strip(',;" \t'):
        return []
    if len(line) > _LONGEST_LINE:
        return [line]
    if "\t" in line and line.count("\t") < least - 1:  # tabs among spaces
        line = line.replace("\t", " ")
    best: list[str] = []
    for delimiter in ";\t ,":
        fields = _fields_before_comment(line, delimiter)
        while fields and not fields[-1]:
            fields.pop()
        # Where commas do not separate, they may be decimal marks; but those never end a number.
        if delimiter == "," or not any(field.endswith(",") for field in fields):
            best = max(best, fields, key=len)
        if len(best) >= least:
            break
    return best or [line]


def _fields_before_comment(line: str, delimiter: str) -> list[str]:
    """Return no fields if a quote stays open. A # within quotes begins no comment."""
    for end in [*(mark.start() for mark in _COMMENT_MARK.finditer(line)), len(line)]:
        reader = csv.reader(
            [line[:end].rstrip()], delimiter=delimiter, skipinitialspace=True, strict=True
        )
        with contextlib.suppress(csv.Error):
            return [field.strip() for field in next(reader)]
    return []


def first_fields(files: Mapping[str, str]) -> list[str] | None:
    """Return the first line with anything on it, to tell formats apart."""
    lines = (fields for path in files.values() for fields in split_lines(read_text(path), 8))
    return next(filter(None, lines), None)


def read_text_boxes(
    files: Mapping[str, str], parse: LineParser, count: int, expected: str, least: int = 0
) -> TextBoxes:
    """Read lines of a name, `count` numbers and perhaps a score; `expected` describes them.

    `least` is the number of fields on a line, where that is not a name and the numbers.
    """
    names: list[str] = []
    starts = [0]  # each file's first row
    pending: list[list[str]] = []
    parts, width = [], 0
    paths, least = list(files.values()), least or count + 1

    def where(row: int) -> str:
        frame = bisect.bisect_right(starts, row) - 1
        lines = enumerate(split_lines(read_text(paths[frame]), least), 1)
        filled = [number for number, fields in lines if fields]
        return f"{paths[frame]}, line {filled[row - starts[frame]]}"

    def convert() -> None:
        parts.append(_to_floats(pending, lambda row: where(len(names) - len(pending) + row)))
        pending.clear()

    for path in with_progress(paths, "Reading labels"):
        for fields in filter(None, split_lines(read_text(path), least)):
            try:
                name, numbers = parse(fields)
            except ValueError as error:
                raise ValueError(f"{where(len(names))}: {error}") from None
            if len(numbers) != width or not name:
                if len(numbers) not in (count, count + 1) or not name:
                    found = " ".join(fields)
                    raise ValueError(
                        f"{where(len(names))}: expected {expected}, but found {found!r:.120}"
                    )
                if width:
                    raise ValueError(
                        f"{where(len(names))}: {len(numbers)} numbers, but {where(0)} has {width}. "
                        "Give a score on every line or on none, and quote a name that ends in a "
                        "number"
                    )
                width = len(numbers)
            names.append(name)
            pending.append(numbers)
        starts.append(len(names))
        if len(pending) > 500:  # few enough to stay in the cache, and from the garbage collector
            convert()
    convert()
    table = np.concatenate([part.reshape(-1, width or count) for part in parts])
    frames = Coded(list(files), np.repeat(np.arange(len(paths)), np.diff(starts)))
    scores = table[:, count] if width > count else None
    check_numbers(table[:, count:], np.empty(0), where)
    return TextBoxes(Coded.of(names), frames, table[:, :count], scores, where)


def _to_floats(rows: list[list[str]], where: Callable[[int], str]) -> Array:
    try:
        return np.array(rows, float)
    except ValueError:
        for row, fields in enumerate(rows):
            if bad := [field for field in fields if not is_number(field)]:
                raise ValueError(f"{where(row)}: {bad[0]!r:.60} is not a number") from None
        return np.array([[field.replace(",", ".") for field in fields] for fields in rows], float)


def check_numbers(values: Array, sizes: Array, where: Callable[[int], str]) -> None:
    """Refuse a row that is not finite or has a negative size, naming its place in its file."""
    for faults, cause in (
        (~(np.abs(values) <= LARGEST_VALUE), "a number is missing or not finite"),
        (sizes < 0, "a size is negative"),
    ):
        if faults.any():
            raise ValueError(f"{where(int(np.argwhere(faults)[0, 0]))}: {cause}")


def as_fields(dataset: Dataset, numbers: Array) -> Iterator[tuple[str, str, str]]:
    """Yield each box's numbers, name and score (with a space before it) as text that reads back."""
    if odd := [name for name in dataset.class_names if not name.isprintable() or not name.strip()]:
        raise ValueError(f"the class name {odd[0]!r} cannot stand on a line of text; write a table")
    names = [
        name if re.fullmatch(r"[\w./-]+", name) else '"{}"'.format(name.replace('"', '""'))
        for name in dataset.class_names
    ]
    for row, (values, code) in enumerate(zip(numbers, dataset.name_codes, strict=True)):
        score = "" if dataset.scores is None else f" {float(dataset.scores[row])!r}"
        yield " ".join(map(repr, values.tolist())), names[code], score
