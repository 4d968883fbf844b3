"""The anchor head."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..anchors.grid import AnchorGrid, as_grid
from ..anchors.results import Detections, Targets
from ..config.load import ConfigSource
from .loss import map_losses

_WEIGHTS = {"class": 1.0, "box": 2.0, "direction": 0.2, "iou": 0.0}
_FIRST_SCORE = 0.01  # so that the background does not swamp the first steps


class HeadOutput(NamedTuple):
    """Convolution maps, one for each of `grid.maps`: what `grid.detect(*output)` takes."""

    class_logits: list[Tensor]
    box_deltas: list[Tensor]
    direction_logits: list[Tensor] | None


class AnchorHead(nn.Module):
    """1 x 1 convolutions from BEV features to each anchor's scores, offsets and direction.

    `in_channels` is one number, or one per level. `weights` changes those of the losses: class 1,
    box 2, direction 0.2, and iou 0 (a distance-IoU loss in 3D).
    """

    def __init__(
        self,
        config: ConfigSource | AnchorGrid,
        in_channels: int | Sequence[int],
        *,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.grid, self.weights = as_grid(config), {**_WEIGHTS, **(weights or {})}
        if set(self.weights) != set(_WEIGHTS):
            raise ValueError(f"weights may name only {', '.join(_WEIGHTS)}")
        code, levels, maps = self.grid.config.coding, len(self.grid.config.stride), self.grid.maps
        channels = (
            list(in_channels) if isinstance(in_channels, Sequence) else [in_channels] * levels
        )
        if len(channels) != levels:
            raise ValueError(f"in_channels must be one number, or {levels}: one per level")

        def convolutions(widths: list[int], bias: float) -> nn.ModuleList:
            layers = nn.ModuleList()
            for place, width in zip(maps, widths, strict=False):
                layer = nn.Conv2d(channels[place.level], place.anchors_per_cell * width, 1)
                nn.init.normal_(layer.weight, std=0.001)
                layer.bias = nn.Parameter(torch.full((layer.out_channels,), bias))
                layers.append(layer)
            return layers

        self.classify = convolutions(
            [len(m.classes) for m in maps], math.log(_FIRST_SCORE / (1 - _FIRST_SCORE))
        )
        self.regress = convolutions([code.code_size] * len(maps), 0.0)
        self.orient = convolutions(
            [code.direction_bins] * len(maps) * bool(code.direction_bins), 0.0
        )

    def forward(self, features: Tensor | Sequence[Tensor]) -> HeadOutput:
        """Take (B, C, H, W) features, or a list with one per level. H runs along y, W along x."""
        levels = [features] if isinstance(features, Tensor) else features
        shapes = [tuple(level.shape[2:]) for level in levels]
        if shapes != self.grid.config.map_shapes:
            raise ValueError(
                f"features have (H, W) {shapes}, but the config {self.grid.config.map_shapes}"
            )
        logits, deltas, directions = (
            [
                layer(levels[place.level])
                for layer, place in zip(layers, self.grid.maps, strict=False)
            ]
            for layers in (self.classify, self.regress, self.orient)
        )
        return HeadOutput(logits, deltas, directions or None)

    def loss(self, output: HeadOutput, targets: Sequence[Targets]) -> dict[str, Tensor]:
        """Return the weighted "class", "box", "direction" and "iou" losses, and their "total".

        `targets` has one entry a frame, from `Collate` or `grid.assign`. The losses are focal
        (0.25, 2), smooth L1 (1/9) with the sine of the yaw's error, and cross-entropy. Each is
        summed over the batch and divided by its positives, counting at least one a frame.
        """
        frames = len(output.class_logits[0])
        counts = [t.anchor_count for t in targets] if isinstance(targets, Sequence) else []
        if not counts or counts != [len(self.grid)] * frames:
            raise ValueError(f"targets must list those of {frames} frames, from this head's grid")
        directions: Sequence[Tensor | None] = output.direction_logits or [None] * len(
            self.grid.maps
        )
        parts = [
            map_losses(self.grid, place, maps, targets, bool(self.weights["iou"]))
            for place, *maps in zip(self.grid.maps, *output[:2], directions, strict=True)
        ]
        count = sum(max(len(frame.positive), 1) for frame in targets)
        losses = {
            key: torch.stack([part[key] for part in parts]).sum() * (self.weights[key] / count)
            for key in parts[0]
        }
        return losses | {"total": torch.stack(list(losses.values())).sum()}

    def detect(self, output: HeadOutput) -> list[Detections]:
        """Return each frame's detections, as tensors on the output's device."""
        return self.grid.detect(*output)
