"""A plain table with one box a row. A row with only a frame in it stands for an empty frame."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array
from ...files import require
from ...kernels.checks import is_sound
from ...kernels.threads import run_split
from ..coded import Coded
from ..dataset import Dataset
from .records import reading
from .table_header import BOX, extra_names, match_header
from .text import check_numbers

LAYOUT = "a .csv, .tsv or .parquet file with frame, name, x, y, z, length, width, height, yaw"
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet would run text that starts like a formula, so it is written behind an apostrophe.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (*_DELIMITERS, ".parquet") and path.is_file()


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    pa = require("pyarrow", "formats", f"{path}: a table")
    is_text = path.suffix.lower() != ".parquet"
    if is_text:
        from .table_csv import read_columns

        header, columns, where = read_columns(path)
    else:
        header, columns, where = _read_parquet(path)

    with reading(path):
        frames, names = (_coded(columns[key], is_text) for key in ("frame", "name"))
        boxes = _as_rows(
            pa.table({key: columns[key].cast(pa.float64()) for key in header.box_columns})
        )
        scores = columns["score"].cast(pa.float64()).to_numpy() if "score" in columns else None
    if header.yaw_in_degrees:
        boxes[:, 6] = np.radians(boxes[:, 6])

    rows: Array | None = None
    if "" in names.values or "" in frames.values:
        is_blank = [np.array([not value for value in c.values])[c.codes] for c in (names, frames)]
        rows = np.flatnonzero(~(is_blank[0] & np.isnan(boxes).all(axis=1)))
        for key, blank in zip(("name", "frame"), is_blank, strict=True):
            if blank[rows].any():
                raise ValueError(f"{where(int(rows[blank[rows].argmax()]))}: the {key} is missing")
        names, frames = names.without("", rows), frames.without("", rows)
        boxes, scores = boxes[rows], None if scores is None else scores[rows]
    if scores is not None and len(scores) and np.isnan(scores).all():
        scores = None

    def place(row: int) -> str:
        return where(row if rows is None else int(rows[row]))

    if not is_sound(boxes, True):
        check_numbers(boxes, boxes[:, 3:6], place)
    if scores is not None:
        check_numbers(scores[:, None], np.empty(0), place)
    return Dataset(boxes, names, frames, scores)


def _read_parquet(path: Path) -> tuple[Any, dict[str, Any], Callable[[int], str]]:
    import pyarrow.parquet

    with reading(path):
        titles = pyarrow.parquet.read_schema(path).names
    header = match_header(titles, str(path))
    wanted = {name: titles[place] for name, place in header.places.items()}
    with reading(path):
        file = pyarrow.parquet.ParquetFile(path, read_dictionary=[wanted["frame"], wanted["name"]])
        table = file.read(list(wanted.values()))
    return (
        header,
        {name: table[title] for name, title in wanted.items()},
        lambda row: f"{path}, row {row}",
    )


def _coded(column: Any, is_text: bool) -> Coded:
    encoded = column.dictionary_encode().combine_chunks()
    raw = encoded.dictionary.cast("string").to_pylist()
    values = [value.strip() for value in raw]
    if is_text:  # after a comma and a space, the CSV reader leaves quotes on
        values = [v.strip('"') if r[:2] == ' "' else v for r, v in zip(raw, values, strict=True)]
        values = [v[1:] if v[:1] == "'" and _FORMULA.match(v) else v for v in values]
    codes = encoded.indices.fill_null(len(values)).to_numpy()
    return Coded.joined([Coded(values + [""] * bool(encoded.null_count), codes)])


def _as_rows(table: Any) -> Array:
    """Interleave columns, a cache-sized batch at a time."""
    rows, batches = np.empty(table.shape), table.to_batches(16_384)
    starts = np.cumsum([0, *map(len, batches)])

    def fill(first: int, last: int) -> None:
        for k in range(first, last):
            columns = [column.to_numpy(zero_copy_only=False) for column in batches[k].columns]
            np.stack(columns, axis=1, out=rows[starts[k] : starts[k + 1]])

    run_split(fill, len(batches), 4 * rows.size)
    return rows


def write(dataset: Dataset, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in (*_DELIMITERS, ".parquet"):
        raise ValueError(f"a table's path must end in .csv, .tsv or .parquet, not {suffix!r}")
    pa = require("pyarrow", "formats", "Writing a table")
    import pyarrow.csv
    import pyarrow.parquet

    def text(values: list[str], codes: Array) -> Any:
        guarded = [f"'{v}" if suffix in _DELIMITERS and _FORMULA.match(v) else v for v in values]
        return pa.array(guarded, pa.string()).take(codes)

    titles = [*BOX, *extra_names(dataset.boxes.shape[1] - 7)]
    columns = {"name": text(dataset.class_names, dataset.name_codes)}
    columns |= dict(zip(titles, dataset.boxes.T, strict=True))
    columns |= {} if dataset.scores is None else {"score": dataset.scores}
    sizes = np.diff(dataset.starts)
    frames = np.repeat(np.arange(len(dataset)), np.maximum(sizes, 1))
    is_box = sizes[frames] > 0
    table = pa.table(columns).take(pa.array(is_box.cumsum() - 1, mask=~is_box))
    table = table.add_column(0, "frame", text(dataset.ids, frames))
    if suffix in _DELIMITERS:
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=_DELIMITERS[suffix]))
    else:
        pyarrow.parquet.write_table(table, path)
