"""The anchor-free head."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..anchors.centres import CenterGrid
from ..anchors.results import Detections
from ..config.load import ConfigSource
from .batches import CenterBatchTargets, for_compiling, join_centre_targets
from .centre_losses import losses_with, settings_for
from .layers import applied, as_levels, convolutions

_FIRST_SCORE = 0.1  # as in CenterPoint


class CenterOutput(NamedTuple):
    """Convolution maps, one for each task: what `CenterGrid.detect(*output)` takes.

    Attributes
    ----------
    heatmap_logits : list of (B, classes, H, W) tensors
        Before the sigmoid.
    regression : list of (B, 8+, H, W) tensors
        With the channels of `CenterTargets.regression`.

    Examples
    --------
    >>> import torch
    >>> head = CenterHead("kitti", in_channels=4)
    >>> head(torch.zeros(1, 4, 248, 216)).regression[0].shape
    torch.Size([1, 8, 248, 216])
    """

    heatmap_logits: list[Tensor]
    regression: list[Tensor]


class SparseCenterOutput(NamedTuple):
    """Like `CenterOutput`, with (C, channels) values for some cells in place of each map.

    Attributes
    ----------
    cells : (C, 3) tensor
        Frame, y and x.
    frames : int
        B, the size of the batch.

    Examples
    --------
    >>> import torch
    >>> head = CenterHead("kitti", in_channels=4)
    >>> head(torch.zeros(1, 4), torch.tensor([[0, 5, 7]])).regression[0].shape
    torch.Size([1, 8])
    """

    heatmap_logits: list[Tensor]
    regression: list[Tensor]
    cells: Tensor
    frames: int


class CenterHead(nn.Module):
    """1 x 1 convolutions from BEV features to each task's heatmap and boxes.

    It is used as `AnchorHead` is, with targets from a `CenterGrid`. CenterPoint's own 3 x 3 layers
    belong to your backbone here.

    Parameters
    ----------
    config : Config, preset name, path, mapping or grid
        Its `loss` sets the losses, and one that we lack is refused here.
    in_channels : int
        Of the features.
    weights : mapping, optional
        Other weights for "class", "box", "direction" or "iou" than the config's.

    Examples
    --------
    >>> head = CenterHead("openpcdet-waymo-centerpoint", in_channels=4)
    >>> [tuple(maps[0].shape) for maps in head(torch.zeros(1, 4, 188, 188))]
    [(1, 3, 188, 188), (1, 8, 188, 188)]
    """

    def __init__(
        self,
        config: ConfigSource | CenterGrid,
        in_channels: int,
        *,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.grid = config if isinstance(config, CenterGrid) else CenterGrid(config)
        self._settings, maps = settings_for(self.grid, weights), self.grid.maps
        self.weights = self._settings.weights
        unsure = math.log(_FIRST_SCORE / (1 - _FIRST_SCORE))
        self.classify = convolutions(maps, [in_channels], [len(m.classes) for m in maps], unsure)
        self.regress = convolutions(maps, [in_channels], [self.grid.code_size] * len(maps), 0.0)

    def forward(
        self, features: Tensor, cells: Tensor | None = None, frames: int = 1
    ) -> CenterOutput | SparseCenterOutput:
        """Take (B, C, H, W) features; or (cells, C), their (cells, 3) frame, y and x, and B."""
        levels = as_levels(features, [self.grid.shape], cells is not None)
        logits, codes = (
            applied(own, self.grid.maps, levels) for own in (self.classify, self.regress)
        )
        if cells is None:
            return CenterOutput(logits, codes)
        return SparseCenterOutput(logits, codes, cells, frames)

    def join(self, targets: Any, device: torch.device | str) -> CenterBatchTargets:
        """Return a batch's targets on `device`, as `AnchorHead.join` does."""
        weights = self._settings.code_weights
        return for_compiling(join_centre_targets(self.grid, targets, weights, torch.device(device)))

    def loss(self, output: CenterOutput | SparseCenterOutput, targets: Any) -> dict[str, Tensor]:
        """Return the weighted "class", "box" and "iou" losses, and their "total".

        See `center_loss`.
        """
        return losses_with(self.grid, self._settings, output, targets)

    def detect(self, output: CenterOutput | SparseCenterOutput) -> list[Detections]:
        """Return each frame's detections, as tensors on the output's device."""
        return self.grid.detect(*output)
