"""A plain table with one box a row. A row with only a frame in it stands for an empty frame."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array
from ...files import require
from ...kernels.threads import run_split
from ..coded import Coded
from ..dataset import Dataset
from ..description import Description
from .records import reading
from .table_header import BOX, Header, ambiguity, extra_names, match_header
from .text import check_numbers

LAYOUT = "a .csv, .tsv or .parquet file with frame, name, x, y, z, length, width, height, yaw"
READS = {"columns"}
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_DELIMITERS, ".parquet")
# A spreadsheet would run text that starts like a formula, so it is written behind an apostrophe.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def recognises(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def read(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    pa = require("pyarrow", "formats", f"{path}: a table")
    is_text = path.suffix.lower() != ".parquet"
    if is_text:
        from .table_csv import CsvTable

        source: Any = CsvTable(path, description)
    else:
        source = _ParquetTable(path, description)
    header, columns = source.header, source.columns()
    with reading(path):
        texts = {place: _as_text(columns[place], is_text) for place in header.text_places}
        numbers = {
            name: columns[place].cast(pa.float64(), safe=False)
            for name, place in header.column_of.items()
            if place not in texts
        }
        boxes = _as_rows(pa.table({name: numbers.pop(name) for name in header.box_columns}))
        others = {name: column.to_numpy() for name, column in numbers.items()}
    for name in header.column_of.keys() & {"num_points", "timestamp_s"}:
        column = texts[header.column_of[name]]
        others[name] = np.array(list(map(_number_or_nan, column.values)))[column.codes]
    for name, scale in header.scales.items():
        boxes[:, BOX.index(name)] *= scale

    names, frames = texts[header.column_of["name"]], texts[header.column_of["frame"]]
    sequences = texts.get(header.column_of.get("sequence"))
    rows = _rows_with_boxes(boxes, names, frames, source.where)
    frames = _told_apart(frames, sequences)
    _check_rivals(path, header, texts, frames, rows, description)
    carried = _about_frames(frames, sequences, others.get("timestamp_s"))

    def where(row: int) -> str:
        return source.where(row if isinstance(rows, slice) else int(rows[row]))

    boxes = boxes[rows]
    if "score" in others and not (len(boxes) and np.isnan(others["score"][rows]).all()):
        carried["scores"] = others["score"][rows]
        check_numbers(carried["scores"][:, None], np.empty(0), where)
    if "num_points" in others:
        counts = others["num_points"][rows]
        carried["point_counts"] = np.where((counts >= 0) & (np.floor(counts) == counts), counts, -1)
    if tracks := texts.get(header.column_of.get("track_id")):
        carried["track_ids"] = tracks.at(rows)
    names, frames = names.without([""], rows), frames.without([""], rows)
    try:
        return Dataset.adopting(boxes, names, frames, **carried)
    except ValueError as error:
        check_numbers(boxes, boxes[:, 3:6], where)  # to name the line
        raise ValueError(f"{path}: {error}") from None


class _ParquetTable:
    def __init__(self, path: Path, description: Description) -> None:
        import pyarrow.parquet

        with reading(path):
            titles = pyarrow.parquet.read_schema(path).names
        self._path, self.header = path, match_header(titles, str(path), description)

    def columns(self) -> dict[int, Any]:
        import pyarrow.parquet

        header = self.header
        wanted = {k: header.titles[k] for k in (*header.text_places, *header.number_places)}
        with reading(self._path):
            texts = [wanted[place] for place in header.text_places]
            file = pyarrow.parquet.ParquetFile(self._path, read_dictionary=texts)
            table = file.read(list(wanted.values()))
            return {place: table[title] for place, title in wanted.items()}

    def where(self, row: int) -> str:
        return f"{self._path}, row {row}"


def _as_text(column: Any, is_guarded: bool) -> Coded:
    text = Coded.of_arrow(column)
    values = list(map(str.strip, text.values))
    if is_guarded and "'" in "".join(values):
        values = [v[1:] if v[:1] == "'" and _FORMULA.match(v) else v for v in values]
    return text.respelled(values)


def _number_or_nan(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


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


def _rows_with_boxes(
    boxes: Array, names: Coded, frames: Coded, where: Callable[[int], str]
) -> Array | slice:
    if "" not in names.values and "" not in frames.values:
        return slice(None)
    has_box = ~names.flags("")
    has_box[~has_box] = ~np.isnan(boxes[~has_box]).all(axis=1)
    for key, column in (("name", names), ("frame", frames)):
        if (lacks := has_box & column.flags("")).any():
            raise ValueError(f"{where(int(lacks.argmax()))}: the {key} is missing")
    return np.flatnonzero(has_box)


def _told_apart(frames: Coded, sequences: Coded | None) -> Coded:
    """Return ids like `scene/frame` if a frame's own is in several sequences."""
    if sequences is None or not _splits(sequences, frames):
        return frames
    count = len(frames.values)
    pairs, firsts, codes = np.unique(
        sequences.codes * np.int64(count) + frames.codes, return_index=True, return_inverse=True
    )
    order = firsts.argsort()
    parts = [
        (sequences.values[k // count], frames.values[k % count]) for k in pairs[order].tolist()
    ]
    ids = [f"{sequence}/{frame}" if sequence and frame else frame for sequence, frame in parts]
    return Coded.joined([Coded(ids, order.argsort()[codes])])


def _splits(column: Coded, groups: Coded) -> bool:
    """Tell whether a column has several values, blanks aside, in the rows of one group."""
    is_filled = ~column.flags("") & ~groups.flags("")
    own, value_of = groups.codes[is_filled], np.empty(len(groups.values), np.int64)
    value_of[own] = column.codes[is_filled]
    return bool((value_of[own] != column.codes[is_filled]).any())


def _check_rivals(
    path: Path,
    header: Header,
    texts: dict[int, Coded],
    frames: Coded,
    rows: Array | slice,
    description: Description,
) -> None:
    """Refuse where the column with our own title may not hold what we mean by it."""
    for place, ours in header.rivals.items():
        if ours == "frame":
            is_doubtful = _splits(texts[place], frames)
        else:
            names, rival = texts[header.column_of["name"]].at(rows), texts[place].at(rows)
            is_doubtful = not _are_classes(names, rival, frames.codes[rows])
        if is_doubtful:
            titles = [header.titles[k] for k in (header.column_of[ours], place)]
            raise ambiguity(str(path), ours, titles, description)


def _are_classes(names: Coded, rival: Coded, frames: Array) -> bool:
    """Tell names of classes from those of single objects, which never repeat within a frame."""
    used = [
        [column.values[k].casefold() for k in np.unique(column.codes)] for column in (names, rival)
    ]
    is_one_to_one = not _splits(names, rival) and not _splits(rival, names)
    is_index = all(map(str.isdigit, used[1])) and not all(own[-1:].isdigit() for own in used[0])
    if is_one_to_one and (set(used[1]) <= {*used[0], ""} or is_index):
        return True  # the rival says the same, or is the class's index
    repeats = len(np.unique(frames * np.int64(len(names.values)) + names.codes)) < len(frames)
    return repeats and len(used[0]) >= len(used[1])


def _about_frames(frames: Coded, sequences: Coded | None, times: Array | None) -> dict[str, Any]:
    if sequences is None and times is None:
        return {}
    firsts = np.unique(frames.codes, return_index=True)[1][[bool(name) for name in frames.values]]
    return {
        "sequences": sequences and sequences.at(firsts),
        "timestamps": None if times is None else times[firsts],
    }


def write(dataset: Dataset, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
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
    if dataset.scores is not None:
        columns["score"] = dataset.scores
    if dataset.track_ids is not None:
        columns["track_id"] = text(*Coded.of(dataset.track_ids))
    if dataset.point_counts is not None:
        columns["num_points"] = pa.array(dataset.point_counts, mask=dataset.point_counts < 0)
    sizes = np.diff(dataset.starts)
    frames = np.repeat(np.arange(len(dataset)), np.maximum(sizes, 1))
    is_box = sizes[frames] > 0
    table = pa.table(columns).take(pa.array(is_box.cumsum() - 1, mask=~is_box))
    table = table.add_column(0, "frame", text(dataset.ids, frames))
    if dataset.sequences is not None:
        table = table.append_column("sequence", text(dataset.sequences.tolist(), frames))
    if dataset.timestamps is not None:
        times = dataset.timestamps[frames]
        table = table.append_column("timestamp_s", pa.array(times, mask=np.isnan(times)))
    if suffix in _DELIMITERS:
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=_DELIMITERS[suffix]))
    else:
        pyarrow.parquet.write_table(table, path)
