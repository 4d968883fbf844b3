"""Recognises a dataset's layout and opens it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Protocol

from ..aliases import Pathish
from ..boxes.arrays import choose
from ..files import read_text
from .dataset import Dataset
from .folders import files_by_id, subfolder
from .formats import (
    argoverse2,
    infos,
    kitti,
    labelcloud,
    nuscenes,
    openpcdet,
    submission,
    sustechpoints,
    table,
)
from .sweeps import POINT_READERS


class DatasetFormat(Protocol):
    """What a module or object needs to serve as `read_dataset`'s `format`."""

    def recognises(self, path: Path) -> bool:
        """Tell, cheaply, whether `path` has this layout."""

    def read(self, path: Path, ids: Sequence[str] | None) -> Dataset:
        """Return the frames. Given `ids`, it may save itself the work of reading the others."""


FORMATS: dict[str, DatasetFormat] = {
    "table": table,
    "infos": infos,
    "submission": submission,
    "nuscenes": nuscenes,
    "argoverse2": argoverse2,
    "kitti": kitti,
    "sustechpoints": sustechpoints,
    "labelcloud": labelcloud,
    "openpcdet": openpcdet,
}


def read_dataset(
    path: Pathish,
    split: Pathish | Sequence[str] | None = None,
    format: str | DatasetFormat | None = None,
    *,
    calibration: Dataset | Pathish | None = None,
) -> Dataset:
    """Return a dataset's frames, with boxes in the LiDAR frame and points loaded on demand.

    The layout is recognised; `format` is a name in `FORMATS`, or a reader of your own. `split` is
    a list of frame ids or sequence names, a file with one a line, or its name in `ImageSets`.
    Bare KITTI results and nuScenes submissions need the labels, or their path, as `calibration`.
    A file that cannot be read raises `ValueError` with its path, the line and the cause.
    """
    path = Path(path)
    path.stat()
    if format is None:
        format = _recognise(path)
    reader = choose(FORMATS, format.lower(), "format") if isinstance(format, str) else format
    ids = None if split is None else _read_split(path, split)
    dataset = reader.read(path, ids)
    if (
        len(dataset) == 0
        and dataset.scores is None
        and ids is None
        and reader not in (table, infos)
    ):
        raise ValueError(f"{path}: holds no label files of that format")
    if ids is not None:
        dataset = _narrow(dataset, ids, path)
    if calibration is not None:
        dataset = dataset.placed(calibration)
    if dataset.unplaced and dataset.scores is None and len(dataset.name_codes):
        raise ValueError(dataset.unplaced.reason)
    return dataset


def _recognise(path: Path) -> DatasetFormat:
    for reader in FORMATS.values():
        if reader.recognises(path):
            return reader
    if path.suffix.lower() in POINT_READERS:
        raise ValueError(f"{path}: a sweep, not labels; give the folder of its dataset")
    layouts = "".join(
        f"\n  {name}: {getattr(reader, 'LAYOUT', '')}" for name, reader in FORMATS.items()
    )
    raise ValueError(f"{path}: not a layout of labels that is known. These are:{layouts}")


def _read_split(path: Path, split: Pathish | Sequence[str]) -> list[str]:
    if not isinstance(split, str | PathLike):
        return list(dict.fromkeys(map(str, split)))
    lists: dict[str, str] = {}
    for folder in (path, *path.absolute().parents[:2]):
        lists = lists or files_by_id(subfolder(folder, "imagesets"), [".txt"])
    named = {name.lower(): file for name, file in lists.items()}
    file = named.get(split.lower()) if isinstance(split, str) else None
    if file is None and not Path(split).is_file():
        known = f"ImageSets has {', '.join(lists)}" if lists else "there is no ImageSets folder"
        raise ValueError(f"{path}: the split {str(split)!r} is not a file, and {known}")
    lines = (line.strip(' \t,;"') for line in read_text(file or split).splitlines())
    ids = list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
    if not ids:
        raise ValueError(f"{file or split}: the split lists no frames")
    return ids


def _narrow(dataset: Dataset, ids: list[str], path: Path) -> Dataset:
    if dataset.ids == ids:
        return dataset
    places = {frame_id: [k] for k, frame_id in enumerate(dataset.ids)}
    for k, sequence in enumerate(dataset.frame_data.get("sequence", ())):
        places.setdefault(str(sequence), []).append(k)
    # A detector may write nothing for a frame in which it finds nothing.
    if dataset.scores is None and (missing := [name for name in ids if name not in places]):
        raise ValueError(
            f"{path}: has no frame {missing[0]!r}, which the split lists ({len(missing):,} missing)"
        )
    return dataset.select(list(dict.fromkeys(k for name in ids for k in places.get(name, []))))
