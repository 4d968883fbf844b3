"""OpenPCDet's layout for custom data: `x y z length width height yaw name` a line."""

import re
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
    if len(words) == 2 and all(map(is_number, words)):  # a class index and a score, either way
        wholes = [k for k in (0, 1) if words[k].isdigit()]
        wholes = wholes or [k for k in (0, 1) if float(words[k].replace(",", ".")).is_integer()]
        if len(wholes) != 1:
            raise ValueError(f"{' '.join(words)}: which is the class, and which the score?")
        numbers.append(words.pop(1 - wholes[0]))
    elif len(words) > 1 and words[-1] in ("0", "1"):
        raise ValueError(f"{' '.join(words)}: write a score as {words[-1]}.0, or quote the name")
    else:
        for end in (-1, 0, 0):  # a score may stand on either side of the name; `Type 2` is a name
            if len(words) > 1 and is_number(words[end]) and (end == 0 or not words[end].isdigit()):
                numbers.append(words.pop(end))
    name = " ".join(words)
    # np.savetxt writes the class 1 as 1.000e+00.
    return f"{float(name):g}" if re.fullmatch(r"\d\.\d{6,}e\+\d\d", name) else name, numbers


def lines(dataset: Dataset) -> Iterator[str]:
    for numbers, name, score in as_fields(dataset, dataset.boxes[:, :7]):
        yield f"{numbers} {name}{score}\n"
