"""The anchor head."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..anchors.grid import AnchorGrid, as_grid
from ..anchors.results import Detections
from ..config.load import ConfigSource
from .anchor_losses import losses_with, settings_for
from .batches import BatchTargets, for_compiling, join_targets
from .layers import Features, applied, as_levels, convolutions

_FIRST_SCORE = 0.01  # so that the background does not swamp the first steps


class HeadOutput(NamedTuple):
    """Convolution maps, one for each of `grid.maps`: what `grid.detect(*output)` takes.

    Attributes
    ----------
    class_logits, box_deltas, direction_logits : lists of (B, A*K, H, W) tensors
        K is the number of classes, the code's size, and the number of bins. With no bins, the last
        is None.

    Examples
    --------
    >>> import torch
    >>> head = AnchorHead("kitti", in_channels=4)
    >>> head(torch.zeros(1, 4, 248, 216)).box_deltas[0].shape
    torch.Size([1, 42, 248, 216])
    """

    class_logits: list[Tensor]
    box_deltas: list[Tensor]
    direction_logits: list[Tensor] | None


class SparseOutput(NamedTuple):
    """Like `HeadOutput`, with (C, channels) values for some cells in place of each map.

    Attributes
    ----------
    cells : (C, 3) tensor
        Frame, y and x; or a list with those of each level.
    frames : int
        B, the size of the batch.

    Examples
    --------
    >>> import torch
    >>> head = AnchorHead("kitti", in_channels=4)
    >>> head(torch.zeros(1, 4), torch.tensor([[0, 5, 7]])).box_deltas[0].shape
    torch.Size([1, 42])
    """

    class_logits: list[Tensor]
    box_deltas: list[Tensor]
    direction_logits: list[Tensor] | None
    cells: Features
    frames: int


class AnchorHead(nn.Module):
    """1 x 1 convolutions from BEV features to each anchor's scores, offsets and direction.

    Parameters
    ----------
    config : Config, preset name, path, mapping or grid
        Its `loss` sets the losses, and one that we lack is refused here.
    in_channels : int
        Of the features; or one for each level.
    weights : mapping, optional
        Other weights for "class", "box", "direction" or "iou" than the config's.

    Examples
    --------
    >>> import torch
    >>> head = AnchorHead("kitti", in_channels=4)
    >>> output = head(torch.zeros(1, 4, 248, 216))
    >>> list(head.loss(output, [head.grid.assign([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"])]))
    ['class', 'box', 'direction', 'total']
    """

    def __init__(
        self,
        config: ConfigSource | AnchorGrid,
        in_channels: int | Sequence[int],
        *,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.grid = as_grid(config)
        self._settings, self._shapes = settings_for(self.grid, weights), self.grid.config.map_shapes
        self.weights = self._settings.weights
        coder, levels, maps = self.grid.coder, len(self._shapes), self.grid.maps
        channels = (
            list(in_channels) if isinstance(in_channels, Sequence) else [in_channels] * levels
        )
        if len(channels) != levels:
            raise ValueError(f"in_channels must be one number, or {levels}: one per level")
        unsure = math.log(_FIRST_SCORE / (1 - _FIRST_SCORE))
        self.classify = convolutions(maps, channels, [len(m.classes) for m in maps], unsure)
        self.regress = convolutions(maps, channels, [coder.code_size] * len(maps), 0.0)
        bins = [coder.direction_bins] * len(maps) if coder.direction_bins else []
        self.orient = convolutions(maps, channels, bins, 0.0)

    def forward(
        self, features: Features, cells: Features | None = None, frames: int = 1
    ) -> HeadOutput | SparseOutput:
        """Take (B, C, H, W) features, or a list with one per level. H runs along y, W along x.

        A sparse network gives (cells, C) features, their (cells, 3) frame, y and x, and B.
        """
        levels = as_levels(features, self._shapes, cells is not None)
        logits, deltas, directions = (
            applied(layers, self.grid.layout.maps, levels)
            for layers in (self.classify, self.regress, self.orient)
        )
        if cells is None:
            return HeadOutput(logits, deltas, directions or None)
        return SparseOutput(logits, deltas, directions or None, cells, frames)

    def join(self, targets: Any, device: torch.device | str) -> BatchTargets:
        """Return a batch's targets on `device`, as `loss` would send them.

        Call it ahead of a compiled loss, which then compiles once for all counts of positives.
        """
        weights = self._settings.code_weights
        return for_compiling(join_targets(self.grid, targets, weights, torch.device(device)))

    def loss(self, output: HeadOutput | SparseOutput, targets: Any) -> dict[str, Tensor]:
        """Return the weighted "class", "box", "direction" and "iou" losses, and their "total".

        `targets` has one entry a frame, from `Collate` or `grid.assign`; or it is a padded
        (B, M, 8) batch of labels, or what `join` gave. See `anchor_loss`.
        """
        return losses_with(self.grid, self._settings, output, targets)

    def detect(self, output: HeadOutput | SparseOutput) -> list[Detections]:
        """Return each frame's detections, as tensors on the output's device."""
        return self.grid.detect(*output)
