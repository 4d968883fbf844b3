"""The kernels' formulas run by PyTorch, for tensors that need a gradient or live on a device."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..aliases import ArrayOrTensor
from ..kernels import coding, overlap
from ..kernels.checks import LARGEST_VALUE
from .arrays import as_rows, is_tensor, to_numpy


class Placement:
    """Where a call's work is done, and the form in which its result goes back."""

    def __init__(self, **inputs: ArrayOrTensor) -> None:
        self._inputs = {
            name: value if is_tensor(value) else torch.from_numpy(to_numpy(value, name).copy())
            for name, value in inputs.items()
        }
        tensors = [value for value in inputs.values() if is_tensor(value)]
        self.device = next((t.device for t in tensors if not t.is_cpu), tensors[0].device)
        is_narrow = all(
            t.is_floating_point() and t.element_size() <= 4 for t in self._inputs.values()
        )
        self._has_doubles = self.device.type != "mps"
        self.dtype = torch.float32 if is_narrow or not self._has_doubles else torch.float64

    def rows(self, name: str, columns: int = 7, has_sizes: bool = True) -> Tensor:
        """Return an input as checked float64 rows. It visits the host only to explain a fault."""
        rows = self._inputs[name].to(self.device if self._has_doubles else "cpu").double()
        rows = rows.reshape(0, columns) if rows.shape == (0,) else rows
        if (
            rows.is_cpu
            or rows.ndim != 2
            or rows.shape[1] < columns
            or not _is_sound(rows, has_sizes)
        ):
            as_rows(rows, name, columns, has_sizes)
        return rows

    def result(self, values: Tensor) -> Tensor:
        return values.to(self.dtype).to(self.device)


def _is_sound(rows: Tensor, has_sizes: bool) -> bool:
    return bool((rows.abs() <= LARGEST_VALUE).all() & (rows[:, 3 : 3 + 3 * has_sizes] >= 0).all())


def shapes(boxes: Tensor, with_height: bool) -> tuple[Tensor, ...]:
    x, y, z, length, width, height, yaw = boxes[:, :7].unbind(1)
    z, half_height = (
        (z, height / 2) if with_height else (torch.zeros_like(z), torch.full_like(z, 0.5))
    )
    return x, y, length / 2, width / 2, yaw.cos(), yaw.sin(), z, half_height


def paired_iou(a: Tensor, b: Tensor, with_height: bool) -> Tensor:
    tilt = overlap.TILT if a.dtype == torch.float64 else overlap.FLOAT32_TILT
    return overlap.tilted_iou(shapes(a, with_height), shapes(b, with_height), tilt)


def corners(boxes: Tensor) -> Tensor:
    shape = shapes(boxes, True)
    return torch.stack([torch.stack(overlap.corner(shape, k), dim=1) for k in range(8)], dim=1)


def stacked(columns: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(columns), dim=1)


def turn_into_bins(
    boxes: Tensor, directions: Tensor, offset: float, bins: int, dtype: torch.dtype
) -> Tensor:
    yaws = coding.turn_into_bin(boxes[:, 6], directions.to(boxes), offset, bins)
    last = coding.LAST_FLOAT32_BELOW_PI if dtype == torch.float32 else math.nextafter(math.pi, 0)
    yaws = yaws + (yaws.clamp(-last, last) - yaws).detach()
    return torch.cat([boxes[:, :6], yaws[:, None], boxes[:, 7:]], dim=1)
