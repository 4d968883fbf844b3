"""The convolution maps of a head, and which row of all its anchors each of their values is for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels.lattice import FARTHEST_IN_FLOAT32


class OutputMap(NamedTuple):
    """One convolution map of the network: one head at one level.

    Attributes
    ----------
    level : int
        An index into the config's `stride`.
    shape : (H, W)
        Cells along y, then along x.
    cell_size : (float, float)
        Metres between anchors along x and y.
    anchors_per_cell : int
        A, so that K values an anchor take A * K channels.
    classes : tuple of int
        The class that each of its score columns stands for.
    first_row : int
        The index of its first anchor.
    by_cell : bool
        Its anchors run as (y, x, prior); or else as (prior, y, x).

    Examples
    --------
    >>> import lidaranchors as la
    >>> grid = la.AnchorGrid("kitti")
    >>> grid.maps[0].shape
    (248, 216)
    """

    level: int
    shape: tuple[int, int]
    cell_size: tuple[float, float]
    anchors_per_cell: int
    classes: tuple[int, ...]
    first_row: int
    by_cell: bool = True

    @property
    def row_count(self) -> int:
        return self.shape[0] * self.shape[1] * self.anchors_per_cell

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + self.row_count)

    def locate(self, own_rows: ArrayOrTensor) -> tuple[ArrayOrTensor, ArrayOrTensor, ArrayOrTensor]:
        """Return the anchor within its cell, y and x, for rows counted from this map's first."""
        height, width = self.shape
        if self.by_cell:
            y, x, prior = unravel(own_rows, (height, width, self.anchors_per_cell))
        else:
            prior, y, x = unravel(own_rows, (self.anchors_per_cell, height, width))
        return prior, y, x

    def own_rows(self, prior: ArrayOrTensor, y: ArrayOrTensor, x: ArrayOrTensor) -> ArrayOrTensor:
        """Invert `locate`."""
        cell = y * self.shape[1] + x
        if self.by_cell:
            return cell * self.anchors_per_cell + prior
        return prior * self.shape[0] * self.shape[1] + cell


def unravel(indices: ArrayOrTensor, shape: tuple[int, ...]) -> tuple[ArrayOrTensor, ...]:
    """PyTorch's own `unravel_index` sends the shape to the device at each call."""
    if isinstance(indices, np.ndarray):
        return np.unravel_index(indices, shape)
    axes = []
    for size in shape[:0:-1]:
        axes.append(indices % size)
        indices = indices // size
    return indices, *axes[::-1]


def box_dtype(*spans: tuple[float, float]) -> np.dtype[np.floating]:
    """Return float32, or float64 for a range in a map's coordinates, which float32 would blur."""
    is_far = np.abs(spans).max() > FARTHEST_IN_FLOAT32
    return np.dtype(np.float64 if is_far else np.float32)


def rows_in_region(output_map: OutputMap, origin: tuple[float, float], region: object) -> Array:
    """Tell which of a map's rows lie in a polygon, given the position of its first cell."""
    from ..boxes.regions import as_region, inside_region

    spots = [
        start + step * np.arange(count)
        for start, step, count in zip(
            origin, output_map.cell_size, output_map.shape[::-1], strict=True
        )
    ]
    # As `lattice.coordinate` has them.
    xs, ys = (np.where(np.abs(own) > FARTHEST_IN_FLOAT32, own, own.astype("f4")) for own in spots)
    inside = inside_region(as_region(region), np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2))
    priors = output_map.anchors_per_cell
    return inside.repeat(priors) if output_map.by_cell else np.tile(inside, priors)
