"""Opens a dataset."""

from pathlib import Path

from ..aliases import Pathish
from . import kitti
from .dataset import Dataset


def read_dataset(path: Pathish) -> Dataset:
    """Return the frames of a KITTI folder."""
    if not kitti.recognises(Path(path)):
        raise ValueError(f"{path}: expected {kitti.LAYOUT}")
    return kitti.read(Path(path), None)
