"""Box coders: all that depends on how a box is written as offsets from its anchor."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels import coding as kernels
from ..kernels.ops import atan2, cos, sin
from ..kernels.threads import run_split

DIRECTION_OFFSET = math.pi / 4  # puts the bins' edges on the diagonals, where few objects head


@dataclass(frozen=True)
class BoxCoder:
    """SECOND's code: six offsets of centre and size, Δyaw, then `extra_columns` differences.

    Methods take checked rows, all float64 arrays or all tensors; `la.encode` and `la.decode` are
    the forms that check. For another code, override `yaw_size`, `encode_yaw` and `decode_yaw`, or
    `code_size`, `encode` and `decode`; then give an instance to `AnchorGrid`.

    Attributes
    ----------
    extra_columns : int
        After the yaw; 2 for velocity.
    direction_bins : int
        0 for no direction classifier.
    direction_offset : float
        Where bin 0 begins, in radians.

    Examples
    --------
    >>> BoxCoder(extra_columns=2).code_size, SinCosCoder().code_size
    (9, 8)
    """

    extra_columns: int = 0
    direction_bins: int = 2
    direction_offset: float = DIRECTION_OFFSET
    yaw_size: ClassVar[int] = 1

    @property
    def code_size(self) -> int:
        """How many values the network predicts for an anchor's box."""
        return 6 + self.yaw_size + self.extra_columns

    @property
    def compares_sines(self) -> bool:
        """The sine of the yaw's error cannot see a half turn, so the bins must supply that."""
        return self.yaw_size == 1 and self.direction_bins > 0 and self.direction_bins % 2 == 0

    def encode_yaw(self, yaws: ArrayOrTensor, anchor_yaws: ArrayOrTensor) -> list[ArrayOrTensor]:
        """Return `yaw_size` columns, each (N,)."""
        return [yaws - anchor_yaws]

    def decode_yaw(self, deltas: ArrayOrTensor, anchor_yaws: ArrayOrTensor) -> ArrayOrTensor:
        """Return (N,) yaws from whole rows of offsets, whose columns from 6 on are the yaw's."""
        return deltas[:, 6] + anchor_yaws

    def encode(self, boxes: ArrayOrTensor, anchors: ArrayOrTensor) -> ArrayOrTensor:
        """Return the offsets that take (N, 7+) anchors to their boxes."""
        turn = self.encode_yaw(boxes[:, 6], anchors[:, 6])
        if type(boxes) is not np.ndarray:
            extent = kernels.encode_extent(boxes.unbind(1), anchors.unbind(1))
            return _joined([*extent, *turn], boxes[:, 7:], anchors, -1)
        out = np.empty((len(boxes), boxes.shape[1] - 1 + self.yaw_size))
        run_split(kernels.encode, len(out), 30 * len(out), boxes, anchors, out)
        for column, values in enumerate(turn, 6):
            out[:, column] = values
        return out

    def decode(self, deltas: ArrayOrTensor, anchors: ArrayOrTensor) -> ArrayOrTensor:
        """Invert `encode`."""
        yaws = self.decode_yaw(deltas, anchors[:, 6])
        if type(deltas) is not np.ndarray:
            extent = kernels.decode_extent(deltas.unbind(1), anchors.unbind(1))
            return _joined([*extent, yaws], deltas[:, 6 + self.yaw_size :], anchors, 1)
        out = np.empty((len(deltas), deltas.shape[1] + 1 - self.yaw_size))
        run_split(kernels.decode, len(out), 30 * len(out), deltas, anchors, out)
        out[:, 6] = yaws
        return out

    def directions(self, deltas: Array, anchors: Array) -> Array:
        """Return the bin of each heading *as it will be decoded*.

        Taken from the box itself, a heading on a bin's edge could fall on the other side once its
        offset is rounded to float32, and come back turned by a whole sector.
        """
        yaws = np.ascontiguousarray(self.decode_yaw(deltas, anchors[:, 6]), float)
        return kernels.direction_bins(yaws, self.direction_offset, max(self.direction_bins, 1))

    def residual(
        self, predicted: ArrayOrTensor, wanted: ArrayOrTensor, sine: bool | None = None
    ) -> ArrayOrTensor:
        """Return the (N, code size) errors that the loss shrinks. `sine` overrides the coder."""
        errors = predicted - wanted
        if self.compares_sines if sine is None else sine:
            errors[:, 6] = sin(predicted[:, 6] - wanted[:, 6])
        return errors


class SinCosCoder(BoxCoder):
    """A `BoxCoder` with the yaw as two columns, Δcos and Δsin, so (N, 8+) offsets.

    Examples
    --------
    >>> SinCosCoder().code_size
    8
    """

    yaw_size = 2

    def encode_yaw(self, yaws: ArrayOrTensor, anchor_yaws: ArrayOrTensor) -> list[ArrayOrTensor]:
        return [cos(yaws) - cos(anchor_yaws), sin(yaws) - sin(anchor_yaws)]

    def decode_yaw(self, deltas: ArrayOrTensor, anchor_yaws: ArrayOrTensor) -> ArrayOrTensor:
        return atan2(deltas[:, 7] + sin(anchor_yaws), deltas[:, 6] + cos(anchor_yaws))


CODERS = {"residual": BoxCoder, "sincos": SinCosCoder}  # by a config's `coding.yaw`


def _joined(
    columns: list[ArrayOrTensor], extras: ArrayOrTensor, anchors: ArrayOrTensor, sign: int
) -> ArrayOrTensor:
    """Return tensor columns, then `extras` with the anchors' own added or taken off."""
    import torch

    own = torch.nn.functional.pad(anchors[:, 7:], (0, extras.shape[1] - (anchors.shape[1] - 7)))
    return torch.cat([torch.stack(columns, dim=1), extras + sign * own], dim=1)
