"""A delimited text table as Arrow columns."""

import csv
import itertools
import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...files import read_text
from .table_header import Header, find_header, match_header

_COMMENT = re.compile(r"(?m)^#[^\r\n]*")
_TEXT = pa.dictionary(pa.int32(), pa.string())
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"


def read_columns(path: Path) -> tuple[Header, dict[str, Any], Callable[[int], str]]:
    """Return the header, the columns by our names, and a function from a row to its line."""
    header_line, delimiter, titles = find_header(path)
    header = match_header(titles, f"{path}, line {header_line}")

    def records() -> Any:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = (_COMMENT.sub("", line) for line in itertools.islice(file, header_line, None))
            reader = csv.reader(lines, delimiter=delimiter)
            yield from ((header_line + reader.line_num, fields) for fields in reader)

    def where(row: int) -> str:
        lines = (line for line, fields in records() if len(fields) == len(titles))
        return f"{path}, line {next(itertools.islice(lines, row, None), '?')}"

    def skip_blank(row: Any) -> str:
        return "error" if row.text.strip(f' \t"{delimiter}') else "skip"

    def read(number_type: Any, on_odd_row: Any = None) -> dict[str, Any]:
        wanted = {str(place): name for name, place in header.places.items()}
        types = {
            k: _TEXT if name in ("frame", "name") else number_type for k, name in wanted.items()
        }
        table = pyarrow.csv.read_csv(
            _without_comments(path),
            pyarrow.csv.ReadOptions(
                skip_rows=header_line, column_names=list(map(str, range(len(titles))))
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, invalid_row_handler=on_odd_row),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(wanted), null_values=[""]
            ),
        )
        return {name: table[k] for k, name in wanted.items()}

    try:
        return header, read(pa.float64()), where
    except pa.ArrowInvalid:
        read_text(path)  # names the line if the encoding is at fault
    try:  # decimal commas or blank rows, perhaps; or a mistake, which is easier to place as text
        columns = read(pa.string(), skip_blank)
    except pa.ArrowInvalid as error:
        if next(records(), None) is None:
            return header, dict.fromkeys(header.places, pa.chunked_array([], pa.float64())), where
        for line, fields in records():
            if len(fields) != len(titles) and "".join(fields).strip():
                problem = f"{len(fields)} fields, but the header has {len(titles)}"
                raise ValueError(f"{path}, line {line}: {problem}") from None
        raise ValueError(f"{path}: {error}") from None
    numbers = {name: column for name, column in columns.items() if name not in ("frame", "name")}
    return header, columns | _to_numbers(numbers, where), where


def _without_comments(path: Path) -> Any:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(b"#") < 0:
            return path
    # The first line stays, as a header may be written behind a #.
    first, newline, rest = read_text(path).partition("\n")
    return pa.BufferReader((first + newline + _COMMENT.sub("", rest)).encode())


def _to_numbers(columns: dict[str, Any], where: Callable[[int], str]) -> dict[str, Any]:
    texts = {
        name: pc.replace_substring(pc.utf8_trim_whitespace(c), "−", "-")
        for name, c in columns.items()
    }
    has_points = any(pc.any(pc.match_substring(text, ".")).as_py() for text in texts.values())
    numbers = {}
    for name, text in texts.items():
        is_blank = pc.equal(text, "")
        row = pc.index(pc.or_(is_blank, pc.match_substring_regex(text, _NUMBER)), False).as_py()
        if row >= 0:
            raise ValueError(f"{where(row)}: {name} is {text[row].as_py()!r:.60}, not a number")
        if has_points and (row := pc.index(pc.match_substring(text, ","), True).as_py()) >= 0:
            raise ValueError(
                f"{where(row)}: {name} is {text[row].as_py()!r}, but other numbers have a decimal "
                "point; use one decimal mark, and none for thousands"
            )
        numbers[name] = pc.if_else(is_blank, None, pc.replace_substring(text, ",", ".")).cast(
            pa.float64()
        )
    return numbers
