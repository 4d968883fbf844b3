"""One frame of a dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_rows

if TYPE_CHECKING:
    from .dataset import Dataset


class Frame:
    """One sweep's boxes, in the LiDAR frame. Get one by indexing a `Dataset`.

    Its arrays are copies, so that augmenting them in place leaves the dataset alone. What the
    dataset does not carry is None.

    Attributes
    ----------
    id : str
        Its name in the dataset.
    boxes : (M, 7+) float64
        In metres and radians.
    names : (M,) text
        As the file spells them.

    Examples
    --------
    >>> import lidaranchors as la
    >>> frame = la.simulate_scene(0)
    >>> frame.boxes.shape[1], frame.points().shape[1]
    (7, 4)
    """

    def __init__(self, dataset: Dataset, index: int) -> None:
        self.dataset, self.index, self.id = dataset, index, dataset.ids[index]
        self.rows = slice(dataset.starts[index], dataset.starts[index + 1])

    @property
    def boxes(self) -> Array:
        """(M, 7+) float64."""
        return self.dataset.boxes[self.rows].copy()

    @property
    def names(self) -> Array:
        """(M,) class names as the file spells them."""
        return self.dataset.names_at(self.rows)

    @property
    def scores(self) -> Array | None:
        """(M,) for detections, None for labels."""
        return _copied(self.dataset.scores, self.rows)

    @property
    def track_ids(self) -> Array | None:
        """(M,) text that is the same for one object in every frame; empty if unknown."""
        return _copied(self.dataset.track_ids, self.rows)

    @property
    def point_counts(self) -> Array | None:
        """(M,) points in each box, as the file states them; -1 if unknown."""
        return _copied(self.dataset.point_counts, self.rows)

    @property
    def sequence(self) -> str | None:
        """The drive, log or scene that the frame is from."""
        return _copied(self.dataset.sequences, self.index)

    @property
    def timestamp(self) -> float | None:
        """In seconds."""
        return _copied(self.dataset.timestamps, self.index)

    @property
    def world_from_lidar(self) -> Array | None:
        """(4, 4): the sensor's pose."""
        return _copied(self.dataset.world_from_lidar, self.index)

    @property
    def has_points(self) -> bool:
        return self.id in self.dataset.sweeps

    def points(self) -> Array:
        """Load the sweep: (P, 3 + features), xyz first, then intensity."""
        if not self.has_points:
            raise ValueError(f"frame {self.id!r} has no sweep in its dataset")
        sweep = self.dataset.sweeps[self.id]
        return sweep() if callable(sweep) else np.array(sweep)

    def in_labelled_area(self, points: ArrayOrTensor) -> Array:
        """Tell which of (P, 3+) points or boxes lie where this frame's objects were labelled."""
        return self.dataset.in_labelled_area(as_rows(points, "points", 3), self.index)

    def __repr__(self) -> str:
        return f"<Frame {self.id!r}: {self.rows.stop - self.rows.start} boxes>"


def _copied(column: Array | None, where: int | slice) -> Any:
    entry = None if column is None else column[where]
    return entry.copy() if isinstance(entry, np.ndarray) else entry
