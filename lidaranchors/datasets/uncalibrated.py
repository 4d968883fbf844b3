"""Results in a camera's or the world's frame, which become a dataset once the labels are known."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ..aliases import Pathish
from .dataset import Dataset
from .frame import Frame


@dataclass(frozen=True, eq=False)
class UncalibratedResults:
    """What `read_dataset` gives for bare KITTI results or a nuScenes submission.

    It has no boxes in the LiDAR frame, so it is no `Dataset`. Pass it to `evaluate`, or call
    `with_calibration(labels)`.

    Examples
    --------
    >>> import lidaranchors as la
    >>> _ = Path("a.txt").write_text("Car 0 0 0 1 2 3 4 1.5 2 4 1 2 20 0.5 0.9")
    >>> type(la.read_dataset(".")).__name__
    'UncalibratedResults'
    """

    reason: str  # why there is no dataset yet, and how to get one
    as_stated: Dataset = field(repr=False)  # on the file's own axes
    to_lidar: Callable[[Dataset, Dataset | Path], Dataset] = field(repr=False)
    is_by_position: bool = False  # the frames have no ids, and are in the labels' order

    @property
    def ids(self) -> list[str]:
        return self.as_stated.ids

    def __len__(self) -> int:
        return len(self.as_stated)

    def named_after(self, labels: Dataset | Path) -> UncalibratedResults:
        """Return these results with an id for each frame."""
        if not self.is_by_position:
            return self
        if not isinstance(labels, Dataset) or len(labels) != len(self):
            raise ValueError(self.reason)
        return replace(self, as_stated=self.as_stated.replace(ids=labels.ids), is_by_position=False)

    def then(self, step: Callable[[Dataset], Dataset]) -> UncalibratedResults:
        """Return these results with one more step to take once they are in the LiDAR frame."""
        return replace(self, to_lidar=partial(_in_turn, self.to_lidar, step))

    def with_calibration(self, labels: Dataset | Pathish) -> Dataset:
        """Return the results in the LiDAR frame of the labels, which may be given by their path."""
        source = labels if isinstance(labels, Dataset) else Path(labels)
        return self.to_lidar(self.named_after(source).as_stated, source)


def _in_turn(
    first: Callable[..., Dataset], then: Callable[..., Dataset], *given: object
) -> Dataset:
    return then(first(*given))


AnyFrames: TypeAlias = Frame | Iterable[Frame] | UncalibratedResults


def as_dataset(frames: AnyFrames) -> Dataset:
    """Return a dataset as it is, and a frame or a list of frames as one."""
    if isinstance(frames, UncalibratedResults):
        raise ValueError(frames.reason)
    if isinstance(frames, str | os.PathLike):
        raise ValueError(f"expected a dataset, not a path; use read_dataset({str(frames)!r})")
    frames = [frames] if isinstance(frames, Frame) else frames
    return frames if isinstance(frames, Dataset) else Dataset.from_frames(frames)
