"""KITTI raw's tracklet XML, and CVAT's export of that name, whose fields mean other things."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from ...files import read_text
from ..dataset import Dataset
from ..folders import files_by_id, starts_with, subfolder
from ..sweeps import sweeps_below
from .collecting import THREE_JS, Collector, frame_count
from .markup import read_xml
from .records import reading

LAYOUT = "tracklet_labels.xml, of KITTI raw or CVAT"
_OUT_OF_SIGHT = ("2", "3", "99")  # the truncations by which CVAT marks a gap in a track


def recognises(path: Path) -> bool:
    return _file(path) is not None


def _file(path: Path) -> Path | None:
    files = [path] if path.suffix.lower() == ".xml" else files_by_id(path, [".xml"]).values()
    return next((Path(own) for own in files if starts_with(own, b"<boost_serialization")), None)


def read(path: Path, ids: Sequence[str] | None) -> Dataset:
    if (file := _file(path)) is None:
        raise ValueError(f"{path}: holds no tracklet XML")
    tracks, names = read_xml(file).findall("tracklets/item"), _frame_names(file)
    folder = subfolder(file.parent, "velodyne_points")
    sweeps = sweeps_below(folder and subfolder(folder, "data"))
    with reading(file):
        ends = [int(_text(own, "first_frame")) + len(own.findall("poses/item")) for own in tracks]
        ends += [int(name) + 1 for name in sweeps if name.isdecimal() and len(name) == 10]
        count = frame_count(max([*ends, *(k + 1 for k in names)], default=0) - 1)
    found, frames = Collector(), {}
    for k in names or range(count):
        name = names.get(k, f"{k:010}")
        frames[k] = found.frame(name, sweep=sweeps.get(name))
    is_cvats = bool(names) or _has_cvats_order(tracks)
    for number, track in enumerate(tracks, 1):
        with reading(where := f"{file}, track {number}"):
            first = int(_text(track, "first_frame"))
            for k, pose in enumerate(track.findall("poses/item"), first):
                if k not in frames:
                    raise ValueError(f"there is no frame {k}")
                if not (is_cvats and pose.findtext("truncation", "").strip() in _OUT_OF_SIGHT):
                    numbers = _numbers(track, pose, is_cvats)
                    found.box(frames[k], track.findtext("objectType"), numbers, where, number)
    return found.dataset(THREE_JS if is_cvats else "xyz")


def _text(element: Element, tag: str) -> Any:
    if (text := element.findtext(tag)) is None:
        raise KeyError(tag)
    return text


def _numbers(track: Element, pose: Element, is_cvats: bool) -> list[float]:
    x, y, z, *angles = (float(_text(pose, tag)) for tag in ("tx", "ty", "tz", "rx", "ry", "rz"))
    if is_cvats:  # its scale along x, y and z, which a drag past zero makes negative; and a centre
        return [x, y, z, *(abs(float(_text(track, tag))) for tag in "whl"), *angles]
    size = [float(_text(track, tag)) for tag in "lwh"]
    return [x, y, z + size[2] / 2, *size, *angles]


def _has_cvats_order(tracks: list[Element]) -> bool:
    """KITTI's own writer puts `amt_occlusion_kf` before `amt_border_l`."""
    pose = tracks[0].find("poses/item") if tracks else None
    tags = [own.tag for own in ([] if pose is None else pose)]
    return [tag for tag in tags if tag in ("amt_border_l", "amt_occlusion_kf")] == [
        "amt_border_l",
        "amt_occlusion_kf",
    ]


def _frame_names(file: Path) -> dict[int, str]:
    if not (listing := file.with_name("frame_list.txt")).is_file():
        return {}
    names = {}
    for number, line in enumerate(read_text(listing).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            index, *name = line.split(maxsplit=1)
            if not (index.isdecimal() and name):
                raise ValueError(f"{listing}, line {number}: expected a number and a frame's name")
            names[int(index)] = name[0].strip()
    return dict(sorted(names.items()))
