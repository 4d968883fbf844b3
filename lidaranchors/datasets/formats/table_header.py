"""Which column of a table is which."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...config.validation import suggest
from ..convention import METRES
from ..description import Description

BOX = ("x", "y", "z", "length", "width", "height", "yaw")
# The last two are numbers where they can be: a box is sound without them.
TEXT = ("frame", "name", "sequence", "track_id", "num_points", "timestamp_s")
# Titles that come in threes. An image's `width` beside `l`, `w` and `h` is no side of the box.
_CENTRES = [
    tuple(pattern.format(axis) for axis in "xyz")
    for pattern in ("{}", "c{}", "t{}", "center_{}", "centre_{}", "{}_center", "pos_{}")
]
_SIZES = [BOX[3:6], ("l", "w", "h"), ("dx", "dy", "dz"), ("size_x", "size_y", "size_z")]
_SPELLINGS = {
    "frame": "frame_id sample sample_token sweep scan timestamp timestamp_ns file filename",
    "name": "class class_name classname label category type object_type obj_type",
    "yaw": "heading heading_angle rotation rotation_z rot_z rz theta",
    "score": "scores confidence conf detection_score",
    "vx": "velocity_x",
    "vy": "velocity_y",
}
# These add to a box. Where two titles could be one of them, both are passed over.
_OPTIONAL = {
    "track_id": "track track_uuid tracking_id obj_id object_id instance_id instance_token",
    "num_points": "num_pts num_interior_pts num_lidar_pts point_count num_points_in_gt",
    "timestamp_s": "",
}
_SEQUENCE = re.compile(
    r"(sequence|seq|scene|log|drive|segment|context|recording|bag|run|clip|video|episode|session"
    r"|folder|dataset|split)(_?(id|name|token|idx|index|number|num|no|nr))?"
)
_UNIT = re.compile(rf"_({'|'.join(METRES)}|m_s|rad|radians|deg|degrees)$")
_REQUIRED = ("frame", "name", *BOX)
_MOST_TITLE_LINES = 50


class Header(NamedTuple):
    titles: Sequence[str]
    column_of: dict[str, int]  # by our name for the column
    rivals: dict[int, str]  # other columns that the values may show to be the frame or the name
    scales: dict[str, float]  # to metres or radians, where a title gives another unit

    @property
    def box_columns(self) -> list[str]:
        extras = extra_names(len(self.column_of))
        return [*BOX, *(name for name in extras if name in self.column_of)]

    @property
    def text_places(self) -> list[int]:
        return [*(self.column_of[name] for name in TEXT if name in self.column_of), *self.rivals]

    @property
    def number_places(self) -> list[int]:
        return [place for name, place in self.column_of.items() if name not in TEXT]


def extra_names(count: int) -> list[str]:
    return ["vx", "vy", *(f"extra{k}" for k in range(2, count))][:count]


def _plain(title: str) -> str:
    return re.sub(r"[\W_]+", "_", title.replace("°", " deg").lower()).strip("_")


def _declared_titles(description: Description) -> dict[str, str]:
    declared = description.declared.columns or {}
    if not isinstance(declared, dict):
        raise ValueError(f"{description.file}: for a table, write columns as in {{name: class}}")
    known = [*TEXT, *BOX, "score", "vx", "vy"]
    if unknown := [ours for ours in declared if ours not in known]:
        raise ValueError(
            f"{description.file}: columns: {unknown[0]!r}: {suggest(unknown[0], known)}"
        )
    return declared


def _candidates(titles: Sequence[str], declared: dict[str, str]) -> dict[str, list[int]]:
    """Return the places that could hold each of our columns, our own title's first."""
    plain = list(map(_plain, titles))
    taken = {_plain(title) for title in declared.values()}
    names = ["" if title in taken else _UNIT.sub("", title) for title in plain]

    def titled(*options: str) -> list[int]:
        return [k for option in options for k, name in enumerate(names) if name == option]

    found = {name: [k] for k, name in enumerate(names) if re.fullmatch(r"extra\d+", name)}
    for families in (_CENTRES, _SIZES):
        whole = [family for family in families if all(map(titled, family))]
        chosen = whole[:1] if families[0] in whole else whole or families
        found |= {
            ours: titled(*options) for ours, *options in zip(families[0], *chosen, strict=True)
        }
    for ours, others in _SPELLINGS.items():
        is_open = ours in ("frame", "name") or not titled(ours)
        found[ours] = titled(ours, *(others.split() if is_open else ()))
    for ours, others in _OPTIONAL.items():
        columns = titled(ours) or titled(*others.split())
        found[ours] = columns if len(columns) == 1 else []
    found["sequence"] = [k for k, name in enumerate(names) if _SEQUENCE.fullmatch(name)]
    found["frame"] = found["frame"] or titled("timestamp_s")
    for ours, title in declared.items():
        found[ours] = [k for k, own in enumerate(plain) if own and own == _plain(title)]
    return {ours: columns for ours, columns in found.items() if columns}


def match_header(titles: Sequence[str], place: str, description: Description) -> Header:
    declared = _declared_titles(description)
    found, listed = _candidates(titles, declared), f"{', '.join(titles):.200}"
    for ours, title in declared.items():
        if ours not in found and title != "_":
            raise ValueError(
                f"{place}: {description.file} gives {title!r} as the {ours}, but the titles are "
                f"{listed}"
            )
    if missing := [name for name in _REQUIRED if name not in found]:
        advice = description.advice(columns=declared | dict.fromkeys(missing, "TITLE"))
        raise ValueError(
            f"{place}: no column for {', '.join(missing)}; a table needs {', '.join(_REQUIRED)}, "
            f"but this one has {listed}. If it has another title for that, {advice}"
        )
    if ("vy" in found) and "vx" not in found:
        raise ValueError(f"{place}: there is a column for vy, but none for vx")
    if found.get("timestamp_s") == found["frame"]:
        del found["timestamp_s"]

    rivals: dict[int, str] = {}
    for ours, (first, *others) in found.items():
        is_own = [_plain(titles[k]) == ours for k in (first, *others)]
        if ours == "sequence" or (
            ours in ("frame", "name") and is_own == [True] + [False] * len(others)
        ):
            rivals |= dict.fromkeys(others, "name" if ours == "name" else "frame")
        elif others:
            raise ambiguity(place, ours, [titles[k] for k in (first, *others)], description)
    if "frame" in declared:
        rivals = {k: ours for k, ours in rivals.items() if ours != "frame"}
    column_of = {ours: own[0] for ours, own in found.items()}
    if len(set(column_of.values())) < len(column_of):
        raise ValueError(f"{description.file}: columns gives one title for two things")
    return Header(titles, column_of, rivals, _scales(titles, column_of, description))


def ambiguity(place: str, ours: str, titles: list[str], description: Description) -> ValueError:
    advice = description.advice(columns=_declared_titles(description) | {ours: titles[-1]})
    return ValueError(
        f"{place}: {' and '.join(map(repr, titles))} could each be the {ours}. With the right "
        f"one, {advice}"
    )


def _scales(
    titles: Sequence[str], column_of: dict[str, int], description: Description
) -> dict[str, float]:
    """A declared unit is applied later, and replaces that of a title."""
    declared, scales = description.declared, {}
    for name in BOX:
        unit = match[1] if (match := _UNIT.search(_plain(titles[column_of[name]]))) else ""
        if name == "yaw" and unit.startswith("deg") and declared.yaw_units is None:
            scales[name] = math.pi / 180
        elif name != "yaw" and METRES.get(unit, 1) != 1 and declared.units == "m":
            scales[name] = METRES[unit]
    return scales


def find_header(path: Path, description: Description) -> tuple[int, str, list[str]]:
    """Return the header's line number, the delimiter and the titles. A title may stand above."""
    with open(path, "rb") as file:
        start = file.read(2**16)
    if not start.strip():
        raise ValueError(f"{path}: is empty, but a table needs a header")
    if b"\0" in start:
        raise ValueError(f"{path}: not UTF-8 text; save the file as UTF-8")
    declared, best, most = _declared_titles(description), (1, ",", [""]), -1
    for number, raw in enumerate(start.splitlines()[:_MOST_TITLE_LINES], 1):
        for delimiter in ",;\t| ":
            line = raw.decode("utf-8-sig", "replace")
            titles = next(
                csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter == " ")
            )
            if (known := len(_candidates(titles, declared).keys() & _REQUIRED)) > most:
                best, most = (number, delimiter, titles), known
        if most == len(_REQUIRED):
            break
    return best
