"""Which column of a table is which."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

BOX = ("x", "y", "z", "length", "width", "height", "yaw")
_SPELLINGS = {
    "frame": "frame_id sample sample_token sweep scan timestamp timestamp_ns file filename",
    "name": "class class_name classname label category type object_type obj_type",
    **{
        axis: f"c{axis} t{axis} center_{axis} centre_{axis} {axis}_center pos_{axis}"
        for axis in "xyz"
    },
    "length": "l dx size_x",
    "width": "w dy size_y",
    "height": "h dz size_z",
    "yaw": "heading heading_angle rotation rotation_z rot_z rz theta",
    "score": "scores confidence conf detection_score",
    "vx": "velocity_x",
    "vy": "velocity_y",
}
_REQUIRED = ("frame", "name", *BOX)
_MOST_TITLE_LINES = 50


class Header(NamedTuple):
    places: dict[str, int]  # by our name for the column
    yaw_in_degrees: bool

    @property
    def box_columns(self) -> list[str]:
        extras = extra_names(len(self.places))
        return [*BOX, *(name for name in extras if name in self.places)]


def extra_names(count: int) -> list[str]:
    return ["vx", "vy", *(f"extra{k}" for k in range(2, count))][:count]


def _plain(title: str) -> str:
    return re.sub(r"[\W_]+", "_", title.lower()).strip("_")


def _candidates(titles: Sequence[str]) -> dict[str, list[int]]:
    names = [re.sub(r"_(m|m_s|rad|radians|deg|degrees)$", "", _plain(title)) for title in titles]
    found = {name: [k] for k, name in enumerate(names) if re.fullmatch(r"extra\d+", name)}
    for ours, others in _SPELLINGS.items():
        exact = [k for k, name in enumerate(names) if name == ours]
        if places := exact or [k for k, name in enumerate(names) if name in others.split()]:
            found[ours] = places
    return found


def match_header(titles: Sequence[str], place: str) -> Header:
    found = _candidates(titles)
    if missing := [name for name in _REQUIRED if name not in found]:
        raise ValueError(
            f"{place}: no column for {', '.join(missing)}; a table needs {', '.join(_REQUIRED)}, "
            f"but this one has {', '.join(titles):.200}"
        )
    for ours, places in found.items():
        if len(places) > 1:
            both = " and ".join(repr(titles[k]) for k in places)
            raise ValueError(f"{place}: {both} could each be the {ours}; name just one {ours!r}")
    if "vy" in found and "vx" not in found:
        raise ValueError(f"{place}: there is a column for vy, but none for vx")
    yaw_title = titles[found["yaw"][0]]
    in_degrees = "°" in yaw_title or _plain(yaw_title).endswith(("_deg", "_degrees"))
    return Header({ours: places[0] for ours, places in found.items()}, in_degrees)


def find_header(path: Path) -> tuple[int, str, list[str]]:
    """Return the header's line number, the delimiter and the titles. A title may stand above."""
    with open(path, "rb") as file:
        start = file.read(2**16)
    if b"\0" in start:
        raise ValueError(f"{path}: not UTF-8 text; save the file as UTF-8")
    options = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter)))
        for number, raw in enumerate(start.splitlines()[:_MOST_TITLE_LINES] or [b""], 1)
        for line in [raw.decode("utf-8-sig", "replace")]
        for delimiter in ",;\t| "
    ]
    return max(options, key=lambda option: len(_candidates(option[2])))
