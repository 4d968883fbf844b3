"""Lists of frames, such as those in `ImageSets`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from ..aliases import Array, Pathish
from ..files import read_text
from .dataset import Dataset
from .folders import SLASH, files_by_id, subfolder

_BLOCKS, _ONE_IN = 24, 8


def read_split(path: Path, split: Pathish | Sequence[str]) -> list[str]:
    """Return the ids that a split lists, for the dataset at `path`."""
    if not isinstance(split, str | PathLike):
        return list(dict.fromkeys(map(str, split)))
    lists: dict[str, str] = {}
    for folder in (path, *path.absolute().parents[:2]):
        lists = lists or files_by_id(subfolder(folder, "imagesets"), [".txt"])
    named = {name.lower(): file for name, file in lists.items()}
    file = named.get(split.lower()) if isinstance(split, str) else None
    if file is None and not Path(split).is_file():
        if not lists and path.is_dir() and _names_a_part(path, str(split)):
            return [str(split)]
        known = f"ImageSets has {', '.join(lists)}" if lists else "there is no ImageSets folder"
        raise ValueError(f"{path}: the split {str(split)!r} is not a file, and {known}")
    lines = (line.strip(' \t,;"') for line in read_text(file or split).splitlines())
    ids = list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
    ids = [name.replace(SLASH, "/") for name in ids]
    if not ids:
        raise ValueError(f"{file or split}: the split lists no frames")
    return ids


def _names_a_part(path: Path, name: str) -> bool:
    """TAO and Supervisely have a folder for each part, and CVAT a file. They become sequences."""
    return bool(subfolder(path, name.lower())) or (path / "annotations" / f"{name}.json").is_file()


def is_test_split(split: object) -> bool:
    """Tell KITTI's own list of test frames, whose ids are also those of training frames."""
    if not isinstance(split, str | PathLike):
        return False
    file = Path(split)
    return str(split).lower() == "test" or file.as_posix().lower().endswith("imagesets/test.txt")


def narrowed(dataset: Dataset, ids: list[str], path: Path) -> Dataset:
    """Return the frames that a split names, singly or by their sequence."""
    if dataset.ids == ids:
        return dataset
    indices = {frame_id: [k] for k, frame_id in enumerate(dataset.ids)}
    for k, sequence in enumerate(() if dataset.sequences is None else dataset.sequences):
        if sequence not in dataset.ids[k : k + 1]:
            indices.setdefault(sequence, []).append(k)
    # A detector may write nothing for a frame in which it finds nothing.
    if dataset.scores is None and (missing := [name for name in ids if name not in indices]):
        raise ValueError(
            f"{path}: has no frame {missing[0]!r}, which the split lists ({len(missing):,} missing)"
        )
    return dataset.select(list(dict.fromkeys(k for name in ids for k in indices.get(name, []))))


def frames_to_hold_out(dataset: Dataset) -> Array:
    """Flag about an eighth: whole drives, or else runs of frames, as neighbours are alike."""
    groups = np.arange(len(dataset)) * min(_BLOCKS, len(dataset)) // len(dataset)
    if dataset.sequences is not None:
        _, drives, sizes = np.unique(dataset.sequences, return_inverse=True, return_counts=True)
        order = np.random.default_rng(0).permutation(len(sizes))
        order = order[sizes[order] <= len(dataset) / 3]
        if len(order):
            before = sizes[order].cumsum() - sizes[order]
            return np.isin(drives, order[before < len(dataset) / _ONE_IN])
    return groups % _ONE_IN == _ONE_IN // 2
