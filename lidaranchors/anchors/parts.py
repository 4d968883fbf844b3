"""The three forms in which a network gives one map's values. Each is an array or a tensor.

In all three, axis 2 runs over an anchor's values. A *slot* counts anchors along the other axes, as
they lie in memory; an *own row* counts them in the grid's order, from the map's first.
"""

from typing import Any

import numpy as np

from ..aliases import ArrayOrTensor
from .maps import OutputMap, unravel

Indices = ArrayOrTensor


class RowPart:
    """(B, rows, K)."""

    def __init__(self, values: ArrayOrTensor, output_map: OutputMap) -> None:
        self.values, self.output_map, self.width = values, output_map, values.shape[2]
        self.frames = values.shape[0]

    def at(self, frames: Indices, own_rows: Indices) -> ArrayOrTensor:
        """Return the (len(own_rows), K) values of some anchors."""
        return self.values[frames, own_rows]

    def slots(self, frames: Indices, own_rows: Indices) -> Indices:
        """Return some anchors' slots; negative for one that the network left out."""
        return frames * self.output_map.row_count + own_rows

    def rows_of(self, slots: Indices) -> tuple[Indices, Indices]:
        """Invert `slots`."""
        return slots // self.output_map.row_count, slots % self.output_map.row_count

    def by_slot(self, of_frames: Any) -> Any:
        """Return a (B,) tensor with each frame's value in all its slots."""
        return of_frames[:, None].expand(-1, self.output_map.row_count).reshape(-1)

    def on_anchors(self, of_slots: Any) -> Any:
        """Return one value a slot, shaped to broadcast against the values."""
        shape = self.values.shape
        return of_slots.reshape(*shape[:2], 1, *shape[3:])


class MapPart(RowPart):
    """(B, A, K, H, W)."""

    def at(self, frames: Indices, own_rows: Indices) -> ArrayOrTensor:
        prior, y, x = self.output_map.locate(own_rows)
        return self.values[frames, prior, :, y, x]

    def slots(self, frames: Indices, own_rows: Indices) -> Indices:
        (prior, y, x), (height, width) = self.output_map.locate(own_rows), self.output_map.shape
        return frames * self.output_map.row_count + (prior * height + y) * width + x

    def rows_of(self, slots: Indices) -> tuple[Indices, Indices]:
        frames, *cell = unravel(
            slots, (self.frames, self.output_map.anchors_per_cell, *self.output_map.shape)
        )
        return frames, self.output_map.own_rows(*cell)


class Cells:
    """The (C, 3) frame, y and x of the cells of one level that a sparse network computed."""

    def __init__(self, coords: Indices, frames: int, shape: tuple[int, int]) -> None:
        self.coords, self.frames = coords, frames
        places: Indices
        if isinstance(coords, np.ndarray):
            self.table, places = np.full((frames, *shape), -1, np.int32), np.arange(len(coords))
        else:
            import torch

            self.table = coords.new_full((frames, *shape), -1)
            places = torch.arange(len(coords), device=coords.device)
        self.table[coords[:, 0], coords[:, 1], coords[:, 2]] = places


class CellPart(RowPart):
    """(C, A, K), for some cells. The anchors of all others are background."""

    def __init__(self, values: ArrayOrTensor, output_map: OutputMap, cells: Cells) -> None:
        super().__init__(values, output_map)
        self.cells, self.frames = cells, cells.frames

    def at(self, frames: Indices, own_rows: Indices) -> ArrayOrTensor:
        """An anchor that was left out gets the values of another."""
        prior, y, x = self.output_map.locate(own_rows)
        if len(self.values) == 0:
            return self.values.sum(0)[prior]
        return self.values[self.cells.table[frames, y, x].clip(0), prior]

    def slots(self, frames: Indices, own_rows: Indices) -> Indices:
        prior, y, x = self.output_map.locate(own_rows)
        return self.cells.table[frames, y, x] * self.output_map.anchors_per_cell + prior

    def rows_of(self, slots: Indices) -> tuple[Indices, Indices]:
        priors = self.output_map.anchors_per_cell
        coords = self.cells.coords[slots // priors]
        return coords[:, 0], self.output_map.own_rows(slots % priors, coords[:, 1], coords[:, 2])

    def by_slot(self, of_frames: Any) -> Any:
        own = of_frames[self.cells.coords[:, 0]]
        return own[:, None].expand(-1, self.output_map.anchors_per_cell).reshape(-1)
