"""The 1 x 1 convolutions of a head, over whole maps or over some cells."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from ..anchors.maps import OutputMap

Features = Tensor | Sequence[Tensor]


def convolutions(
    maps: Sequence[OutputMap], in_channels: Sequence[int], widths: Sequence[int], bias: float
) -> nn.ModuleList:
    """Return a layer for each map, with `widths` values an anchor. `in_channels` is by level."""
    layers = nn.ModuleList()
    for output_map, width in zip(maps, widths, strict=False):
        layer = nn.Conv2d(in_channels[output_map.level], output_map.anchors_per_cell * width, 1)
        nn.init.normal_(layer.weight, std=0.001)
        layer.bias = nn.Parameter(torch.full((layer.out_channels,), bias))
        layers.append(layer)
    return layers


def as_levels(features: Features, shapes: list[tuple[int, int]], is_sparse: bool) -> list[Tensor]:
    levels = [features] if isinstance(features, Tensor) else list(features)
    found = [tuple(level.shape[2:]) for level in levels]
    if is_sparse and [level.ndim for level in levels] != [2] * len(shapes):
        raise ValueError(
            f"with cells, give (C, channels) features for each of {len(shapes)} levels"
        )
    if not is_sparse and found != shapes:
        raise ValueError(f"features have (H, W) {found}, but the config {shapes}")
    return levels


def applied(layers: nn.ModuleList, maps: Sequence[OutputMap], levels: list[Tensor]) -> list[Tensor]:
    outputs = []
    for module, output_map in zip(layers, maps, strict=False):
        layer, features = cast(nn.Conv2d, module), levels[output_map.level]
        if features.ndim == 2:
            outputs.append(nn.functional.linear(features, layer.weight.flatten(1), layer.bias))
        else:
            outputs.append(layer(features))
    return outputs
