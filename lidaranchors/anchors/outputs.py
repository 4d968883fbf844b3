"""A network's output for one quantity, as rows, maps or some cells, checked and read in place."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import FLOAT32, as_limit, is_tensor, plain, to_numpy
from .maps import OutputMap
from .parts import CellPart, Cells, Indices, MapPart, RowPart

ROW_STEPS = (1, 1, 0)  # rows are a map of one cell


def for_reading(value: Any, name: str) -> ArrayOrTensor:
    """Return an array where that is free; leave a tensor that would have to be copied."""
    return value.detach() if is_tensor(value) and not value.is_cpu else to_numpy(value, name)


def for_autograd(value: Any, name: str) -> ArrayOrTensor:
    return value if hasattr(value, "detach") else to_numpy(value, name)


class NetworkOutput:
    """Holds one of `parts.py`'s parts for each map."""

    def __init__(
        self,
        given: Any,
        name: str,
        maps: Sequence[OutputMap],
        cells: "SparseCells | None" = None,
        convert: Callable[[Any, str], ArrayOrTensor] = for_reading,
    ) -> None:
        self.name, self.maps, self.cells, self._convert = name, maps, cells, convert
        is_list = lists_arrays(given, 3 if cells is None else 2)
        if is_list and len(given) != len(maps):
            raise ValueError(f"{name} must list {len(maps)} maps, not {len(given)}")
        arrays = [convert(part, name) for part in (given if is_list else [given])]
        first, self.example = arrays[0], given[0] if is_list else given
        self.is_batch = first.ndim > 2 if cells is None else cells.is_batch

        is_whole = not is_list and first.ndim in (2, 3) and first.shape[-2] == maps[-1].rows.stop
        if is_whole and cells is None:
            rows = first if self.is_batch else first[None]
            self.parts = [RowPart(rows[:, output_map.rows], output_map) for output_map in maps]
        elif len(arrays) == len(maps):
            self.parts = [self._as_part(*pair) for pair in zip(arrays, maps, strict=True)]
        else:
            raise self._misfit(first)
        self.frames = self.parts[0].frames
        if any(part.frames != self.frames for part in self.parts):
            raise ValueError(f"{name}: its maps differ in batch size")

    def _as_part(self, array: ArrayOrTensor, output_map: OutputMap) -> RowPart:
        shape, priors = tuple(array.shape), output_map.anchors_per_cell
        if self.cells is not None:
            own = self.cells.levels[output_map.level]
            if len(shape) == 2 and shape[0] == len(own.coords) and shape[1] % priors == 0:
                return CellPart(
                    array.reshape(shape[0], priors, shape[1] // priors), output_map, own
                )
        elif len(shape) == 3 and shape[1] == output_map.row_count:
            return RowPart(array, output_map)
        elif len(shape) == 4 and shape[2:] == output_map.shape and shape[1] % priors == 0:
            return MapPart(
                array.reshape(shape[0], priors, shape[1] // priors, *output_map.shape), output_map
            )
        raise self._misfit(array)

    def _misfit(self, array: ArrayOrTensor) -> ValueError:
        problem, count = f"{self.name} has shape {tuple(array.shape)}, but", self.maps[-1].rows.stop
        if self.cells is not None:
            sizes = [len(self.cells.levels[output_map.level].coords) for output_map in self.maps]
            forms = [
                f"({n}, {m.anchors_per_cell}*K)" for n, m in zip(sizes, self.maps, strict=True)
            ]
            return ValueError(f"{problem} these cells need {', '.join(forms)}")
        maps = [f"(B, {m.anchors_per_cell}*K, {m.shape[0]}, {m.shape[1]})" for m in self.maps]
        return ValueError(
            f"{problem} this grid takes rows ({count}, K) or (B, {count}, K), or "
            f"{'a map' if len(maps) == 1 else 'the maps'} {', '.join(maps)}"
        )

    def beside(self, given: Any, name: str) -> "NetworkOutput":
        """Return another output of the same network, with one width throughout."""
        output = NetworkOutput(given, name, self.maps, self.cells, self._convert)
        if (output.is_batch, output.frames) != (self.is_batch, self.frames):
            raise ValueError(f"{name} and {self.name} must have the same batch size")
        if output.is_on_device != self.is_on_device:
            raise ValueError(f"{name} and {self.name} must be on the same device")
        return output.of_width(output.parts[0].width)

    def of_width(self, width: int, hint: str = "") -> "NetworkOutput":
        for part in self.parts:
            if part.width != width:
                raise ValueError(
                    f"{self.name} has {part.width} values an anchor, but must have {width}{hint}"
                )
        return self

    @property
    def is_on_device(self) -> bool:
        return not getattr(self.parts[0].values, "is_cpu", True)

    def at(self, frames: Indices, rows: Indices) -> ArrayOrTensor:
        """Return the (len(rows), K) values of some anchors, with no look at the indices' values."""
        if len(self.parts) == 1:
            return self.parts[0].at(frames, rows)
        out = None
        for part in self.parts:
            own, is_own = on_map(part.output_map, rows)
            values = part.at(frames, own)
            out = values if out is None else select(is_own[:, None], values, out)
        return out

    def flat(self, index: int, frame: int) -> tuple[Array, tuple[int, int, int]]:
        """Return one part as flat float32, and the map cells, prior step and cell step in it."""
        part, output_map = self.parts[index].values[frame], self.maps[index]
        if part.ndim == 4 and output_map.by_cell and not part.flags.c_contiguous:
            part = part.transpose(2, 3, 0, 1).reshape(-1, part.shape[1])  # channels-last is rows
        steps, cells = ROW_STEPS, output_map.shape[0] * output_map.shape[1]
        if part.ndim == 4:
            steps = (cells, 1, len(part)) if output_map.by_cell else (cells, cells, 1)
        return plain(part, FLOAT32).reshape(-1), steps

    def label(self, frame: int) -> str:
        return f"{self.name}, frame {frame}" if self.is_batch else self.name


class SparseCells:
    """The cells of a sparse output, on each level. Those on the host are checked."""

    def __init__(
        self, given: Any, frames: int | None, maps: Sequence[OutputMap], beside: ArrayOrTensor
    ) -> None:
        shapes = {output_map.level: output_map.shape for output_map in maps}
        listed = given if lists_arrays(given, 2) else [given]
        if len(listed) != max(shapes) + 1:
            raise ValueError(
                f"cells must list those of {max(shapes) + 1} levels, not {len(listed)}"
            )
        self.is_batch = frames is not None
        count = 1 if frames is None else frames
        if type(count) is not int or count < 0:
            count = as_limit(count, "frames")
        self.levels = {
            level: Cells(self._as_coords(listed[level], count, shape, beside), count, shape)
            for level, shape in shapes.items()
        }
        for own in self.levels.values():
            if isinstance(own.table, np.ndarray) and (own.table >= 0).sum() < len(own.coords):
                raise ValueError("cells must not repeat")

    def _as_coords(
        self, given: Any, frames: int, shape: tuple[int, int], beside: ArrayOrTensor
    ) -> Indices:
        in_torch = hasattr(beside, "detach")
        coords = given if in_torch and hasattr(given, "detach") else to_numpy(given, "cells")
        is_whole = "int" in str(coords.dtype)
        if (
            coords.ndim != 2
            or coords.shape[1] != 2 + self.is_batch
            or not (is_whole or len(coords) == 0)
        ):
            raise ValueError(
                "cells must be (C, 2) whole numbers y, x; or (C, 3) as frame, y, x, with the "
                f"number of `frames`. They are {tuple(coords.shape)} {coords.dtype}"
            )
        if isinstance(coords, np.ndarray):
            limits = (frames, *shape)[-coords.shape[1] :]
            if len(coords) and (
                coords.min() < 0 or any(c.max() >= n for c, n in zip(coords.T, limits, strict=True))
            ):
                raise ValueError(f"cells must lie from 0 to below {limits}")
            if not in_torch:
                return np.pad(coords, ((0, 0), (not self.is_batch, 0))).astype(np.int64, copy=False)
        import torch

        coords = torch.as_tensor(coords, device=beside.device).long()
        return torch.nn.functional.pad(coords, (int(not self.is_batch), 0))


def read_output(
    given: Any,
    name: str,
    maps: Sequence[OutputMap],
    cells: Any,
    frames: int | None,
    convert: Callable[[Any, str], ArrayOrTensor] = for_reading,
) -> NetworkOutput:
    """Return the first of a network's outputs, which is sparse if there are `cells`."""
    if cells is None:
        return NetworkOutput(given, name, maps, None, convert)
    example = convert(given[0] if lists_arrays(given, 2) else given, name)
    return NetworkOutput(given, name, maps, SparseCells(cells, frames, maps, example), convert)


def on_map(output_map: OutputMap, rows: Indices) -> tuple[Indices, Indices]:
    """Return rows counted from a map's first and brought within it, and which were within."""
    own = rows - output_map.first_row
    return own.clip(0, output_map.row_count - 1), (own >= 0) & (own < output_map.row_count)


def select(condition: ArrayOrTensor, yes: ArrayOrTensor, no: ArrayOrTensor) -> ArrayOrTensor:
    return yes.where(condition, no) if hasattr(yes, "detach") else np.where(condition, yes, no)


def lists_arrays(given: Any, least_axes: int) -> bool:
    """Tell a list with an array for each map from one array that is written as nested lists."""
    if not (isinstance(given, list | tuple) and len(given)):
        return False
    if hasattr(given[0], "ndim"):
        return given[0].ndim >= least_axes
    return np.ndim(given[0]) >= (4 if least_axes == 3 else least_axes)
