"""OpenPCDet's layout for custom data: `x y z length width height yaw name` a line."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..dataset import Dataset
from ..folders import files_by_id, only, subfolder
from ..sweeps import sweeps_in
from .text import as_fields, check_numbers, first_fields, is_number, read_text_boxes

LAYOUT = "labels/*.txt, with points/ beside it"


def recognises(path: Path) -> bool:
    files = files_by_id(subfolder(path, "labels") or path, [".txt"])
    fields = first_fields(files)
    if fields is None or subfolder(path, "labels"):
        return bool(files)
    return len(fields) >= 7 and all(map(is_number, fields[:7]))


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    folder = subfolder(path, "labels") or path.absolute()
    expected = "x y z length width height yaw, a class and perhaps a score"
    text = read_text_boxes(only(files_by_id(folder, [".txt"]), ids), _parse_line, 7, expected)
    check_numbers(text.numbers, text.numbers[:, 3:6], text.where)
    sweeps = sweeps_in(subfolder(folder.parent, "points"))
    return Dataset(text.numbers, text.names, text.frames, text.scores, points=sweeps)


def _parse_line(fields: list[str]) -> tuple[str, list[str]]:
    numbers, words = fields[:7], fields[7:]
    for end in (-1, 0, 0):  # a score may stand on either side of the name; `Type 2` is a name
        if len(words) > 1 and is_number(words[end]) and (end == 0 or not words[end].isdigit()):
            numbers.append(words.pop(end))
    return " ".join(words), numbers


def lines(dataset: Dataset) -> Iterator[str]:
    for numbers, name, score in as_fields(dataset, dataset.boxes[:, :7]):
        yield f"{numbers} {name}{score}\n"
