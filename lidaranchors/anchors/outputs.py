"""A network's output for one quantity, as rows or maps, read in place."""

import math
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import FLOAT32, describe_fault, is_tensor, plain, to_numpy
from ..kernels.checks import is_sound
from .layout import Layout, OutputMap

ROW_STEPS = (1, 1, 0)  # rows are a map of one cell


class NetworkOutput:
    """Holds one part per map: rows (B, n, K), or a map viewed as (B, A, K, H, W)."""

    def __init__(self, given: Any, name: str, layout: Layout) -> None:
        self.name, self._layout = name, layout
        maps = layout.maps
        is_list = lists_maps(given)
        if is_list and len(given) != len(maps):
            raise ValueError(f"{name} must list {len(maps)} maps, not {len(given)}")
        arrays = [_in_place(part, name) for part in (given if is_list else [given])]
        self.example = given[0] if is_list else given
        self.is_batch = arrays[0].ndim > 2

        if not is_list and arrays[0].ndim in (2, 3) and arrays[0].shape[-2] == layout.count:
            rows = arrays[0] if self.is_batch else arrays[0][None]
            self.parts = [rows[:, place.rows] for place in maps]
        elif len(arrays) == len(maps):
            self.parts = [self._as_part(*pair) for pair in zip(arrays, maps, strict=True)]
        else:
            raise self._misfit(arrays[0])
        self.batch_size = len(self.parts[0])
        self.widths = [part.shape[2] for part in self.parts]
        if any(len(part) != self.batch_size for part in self.parts):
            raise ValueError(f"{name}: its maps differ in batch size")

    def _as_part(self, array: ArrayOrTensor, place: OutputMap) -> ArrayOrTensor:
        shape, priors = tuple(array.shape), place.anchors_per_cell
        if len(shape) == 3 and shape[1] == place.rows.stop - place.first_row:
            return array
        if len(shape) == 4 and shape[2:] == place.shape and shape[1] % priors == 0:
            return array.reshape(shape[0], priors, shape[1] // priors, *place.shape)
        raise self._misfit(array)

    def _misfit(self, array: ArrayOrTensor) -> ValueError:
        count = self._layout.count
        maps = [
            f"(B, {m.anchors_per_cell}*K, {m.shape[0]}, {m.shape[1]})" for m in self._layout.maps
        ]
        return ValueError(
            f"{self.name} has shape {tuple(array.shape)}, but this grid takes rows ({count}, K) "
            f"or (B, {count}, K), or {'a map' if len(maps) == 1 else 'the maps'} {', '.join(maps)}"
        )

    def beside(self, given: Any, name: str, width: int, may_be_wider: bool) -> "NetworkOutput":
        """Return another output of the same network, which must have `width` values an anchor."""
        output = NetworkOutput(given, name, self._layout)
        if (output.is_batch, output.batch_size) != (self.is_batch, self.batch_size):
            raise ValueError(f"{name} and {self.name} must have the same batch size")
        expected = max(width, output.widths[0]) if may_be_wider else width
        for found in output.widths:
            if found != expected:
                raise ValueError(f"{name} has {found} values an anchor, but must have {expected}")
        return output

    def gather(self, frame: int, rows: Array) -> Array:
        """Return the values at `rows`, checked, as (len(rows), K) float64."""
        if len(self.parts) == 1:
            out = plain(self._gather_part(0, frame, rows))
        else:
            out = np.empty((len(rows), self.widths[0]))
            for index, place in enumerate(self._layout.maps):
                inside = np.flatnonzero((rows >= place.first_row) & (rows < place.rows.stop))
                out[inside] = self._gather_part(index, frame, rows[inside] - place.first_row)
        if not is_sound(out, False):
            raise ValueError(describe_fault(out, self.label(frame), rows))
        return out

    def _gather_part(self, index: int, frame: int, rows: Array) -> Array:
        part, place = self.parts[index][frame], self._layout.maps[index]
        if part.ndim == 2:
            return to_numpy(part[rows], self.name)
        prior, y, x = self._layout.locate(place, rows)
        return to_numpy(part[prior, :, y, x], self.name)

    def flat(self, index: int, frame: int) -> tuple[Array, tuple[int, int, int]]:
        """Return one part as flat float32, and the map cells, prior step and cell step in it."""
        part = to_numpy(self.parts[index][frame], self.name)
        if part.ndim == 4 and self._layout.by_cell and not part.flags.c_contiguous:
            part = part.transpose(2, 3, 0, 1).reshape(-1, part.shape[1])  # channels-last is rows
        steps, cells = ROW_STEPS, math.prod(part.shape[2:])
        if part.ndim == 4:
            steps = (cells, 1, len(part)) if self._layout.by_cell else (cells, cells, 1)
        return plain(part, FLOAT32).reshape(-1), steps

    def rows_on_device(self, index: int, frame: int) -> ArrayOrTensor | None:
        """Return one part as (n, K) rows if it is a tensor away from the CPU."""
        part = self.parts[index]
        if not is_tensor(part) or part.is_cpu:
            return None
        if part.ndim == 5:
            part = part.permute((0, 3, 4, 1, 2) if self._layout.by_cell else (0, 1, 3, 4, 2))
        return part[frame].flatten(0, -2)

    def label(self, frame: int) -> str:
        return f"{self.name}, frame {frame}" if self.is_batch else self.name


def lists_maps(given: Any) -> bool:
    """Tell a list with an array for each map from one array that is written as nested lists."""
    if not (isinstance(given, list | tuple) and given):
        return False
    return given[0].ndim >= 3 if hasattr(given[0], "ndim") else np.ndim(given[0]) >= 4


def _in_place(value: Any, name: str) -> ArrayOrTensor:
    """Return an array where that is free; leave a tensor that would have to be copied."""
    if is_tensor(value) and not (value.is_cpu and value.element_size() >= 4):
        return value.detach()
    return to_numpy(value, name)
