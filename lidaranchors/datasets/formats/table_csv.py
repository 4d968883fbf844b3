"""A delimited text table as Arrow columns.

pyarrow reads a file with one record a line. It takes an unclosed quote for a long cell, and knows
no comments, so its rows are counted against the lines. Any other file goes to the strict `csv`
module, which is slower, and can name the line of a fault.
"""

import contextlib
import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...files import read_text
from ..description import Description
from .table_header import find_header, match_header

_TEXT = pa.dictionary(pa.int32(), pa.string())
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_BLOCK, _BATCH = 2**18, 2**14  # bytes; records

Columns = dict[int, Any]  # by their places in the header


class CsvTable:
    def __init__(self, path: Path, description: Description) -> None:
        self._path = path
        self._header_line, self._delimiter, titles = find_header(path, description)
        self.header = match_header(titles, f"{path}, line {self._header_line}", description)

    def columns(self) -> Columns:
        for decimal_mark in "." if self._delimiter == "," else ".,":
            with contextlib.suppress(pa.ArrowInvalid):
                return self._read_quickly(decimal_mark) or self._read_strictly()
        return self._read_strictly()

    def where(self, row: int) -> str:
        lines = (line for line, _ in self._records())
        return f"{self._path}, line {next(itertools.islice(lines, row, None), '?')}"

    def _read_quickly(self, decimal_mark: str) -> Columns | None:
        lines, comments, last_line = _survey(self._path, self._header_line)
        header, skipped = self.header, []

        def skip_comment(row: Any) -> str:
            skipped.append(row.number)
            return "skip" if row.text.startswith("#") else "error"

        types = dict.fromkeys(header.number_places, pa.float64())
        types |= dict.fromkeys(header.text_places, _TEXT)
        names = [str(place) for place in range(len(header.titles))]
        table = pyarrow.csv.read_csv(
            self._path,
            pyarrow.csv.ReadOptions(skip_rows=self._header_line, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                ignore_empty_lines=False,
                invalid_row_handler=skip_comment if comments else None,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={names[place]: kind for place, kind in types.items()},
                include_columns=[names[place] for place in types],
                null_values=[""],
                decimal_point=decimal_mark,
            ),
        )
        if len(skipped) != comments or len(table) + comments != lines or last_line.count(b'"') % 2:
            return None
        columns = {place: table[names[place]] for place in types}
        for place in header.text_places:  # pyarrow takes no quote after a space for one
            values = pa.chunked_array(
                [part.dictionary for part in columns[place].chunks], pa.string()
            )
            if pc.any(pc.starts_with(pc.utf8_ltrim_whitespace(values), '"')).as_py():
                return None
        return columns

    def _read_strictly(self) -> Columns:
        header, records = self.header, self._records()
        chunks: dict[int, list[Any]] = {k: [] for k in (*header.text_places, *header.number_places)}
        while batch := [fields for _, fields in itertools.islice(records, _BATCH)]:
            for place, own in chunks.items():
                own.append(pa.array([fields[place] for fields in batch], pa.string()))
        columns = {place: pa.chunked_array(own, pa.string()) for place, own in chunks.items()}
        return columns | self._to_numbers({k: columns[k] for k in header.number_places})

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each record below the header, blank ones too, with its first line's number."""
        width, first_line = len(self.header.titles), 0

        def lines(file: Any) -> Iterator[str]:
            nonlocal first_line
            for number, line in itertools.islice(enumerate(file, 1), self._header_line, None):
                if first_line or not line.startswith("#"):  # within a record, # is text
                    first_line = first_line or number
                    yield line

        with open(self._path, encoding="utf-8-sig", newline="") as file:
            options: dict[str, Any] = {"skipinitialspace": True, "strict": True}
            try:
                for fields in csv.reader(lines(file), delimiter=self._delimiter, **options):
                    if len(fields) != width and "".join(fields).strip():
                        problem = f"{len(fields)} fields, but the header has {width}"
                        raise ValueError(f"{self._path}, line {first_line}: {problem}")
                    yield first_line, fields if len(fields) == width else [""] * width
                    first_line = 0
            except csv.Error:
                problem = 'a quote is not closed at the end of its cell; within a cell, write ""'
                raise ValueError(f"{self._path}, line {first_line}: {problem}") from None
            except UnicodeDecodeError:
                read_text(self._path)  # names the line
                raise

    def _to_numbers(self, columns: Columns) -> Columns:
        texts = {
            place: pc.replace_substring(pc.utf8_trim_whitespace(column), "−", "-")
            for place, column in columns.items()
        }
        has_points = any(pc.any(pc.match_substring(text, ".")).as_py() for text in texts.values())
        numbers = {}
        for place, text in texts.items():
            title, is_blank = self.header.titles[place].strip(), pc.equal(text, "")
            is_blank = pc.or_(is_blank, pc.equal(pc.utf8_lower(text), "nan"))
            row = pc.index(pc.or_(is_blank, pc.match_substring_regex(text, _NUMBER)), False).as_py()
            if row >= 0:
                raise ValueError(
                    f"{self.where(row)}: {title} is {text[row].as_py()!r:.60}, not a number"
                )
            if has_points and (row := pc.index(pc.match_substring(text, ","), True).as_py()) >= 0:
                raise ValueError(
                    f"{self.where(row)}: {title} is {text[row].as_py()!r}, but other numbers have "
                    "a decimal point; use one decimal mark, and none for thousands"
                )
            plain = pc.if_else(is_blank, None, pc.replace_substring(text, ",", "."))
            numbers[place] = plain.cast(pa.float64())
        return numbers


def _survey(path: Path, header_line: int) -> tuple[int, int, bytes]:
    """Return how many lines are below the header, how many begin with #, and the last one."""
    lines = comments = 0
    tail = b"\n"
    with open(path, "rb") as file:
        for _ in range(header_line):
            file.readline(2**16)
        while block := file.read(_BLOCK):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            if b"#" in block:
                comments += (tail[-1:] + block).count(b"\n#")
            tail = block if len(block) == _BLOCK else tail + block
    return lines + (not tail.endswith(b"\n")), comments, tail.rstrip().rpartition(b"\n")[2]
