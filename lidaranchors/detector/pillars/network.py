"""The network: a PointNet on each pillar, dense stages, a neck and an anchor head."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ...nn import AnchorHead
from ..sparse import rearrange
from .model import Layer, PillarModel


def _unit(inputs: int, own: Layer, is_dense: bool = True) -> nn.Sequential:
    """Its weights are those of child 0, and its norm's those of child 1."""
    convolution = nn.ConvTranspose2d if own.transposed else nn.Conv2d
    unit = nn.Sequential(
        convolution(inputs, own.channels, own.kernel, own.stride, own.padding, bias=own.bias)
        if is_dense
        else nn.Linear(inputs, own.channels, own.bias)
    )
    if own.norm_eps is not None:
        unit.append((nn.BatchNorm2d if is_dense else nn.BatchNorm1d)(own.channels, own.norm_eps))
    return unit.append(nn.ReLU(inplace=True)) if own.relu else unit


def _stack(inputs: int, layers: Sequence[Layer]) -> nn.Sequential:
    widths = [inputs, *(own.channels for own in layers)]
    return nn.Sequential(*map(_unit, widths, layers))


class _SideBySide(nn.ModuleList):
    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([branch(features) for branch in self], dim=1)


class PillarNetwork(nn.Module):
    def __init__(self, model: PillarModel) -> None:
        super().__init__()
        own = model.pillars
        inputs = [own.feature_count, *(2 * layer.channels for layer in own.encoder[:-1])]
        self.encoder = nn.ModuleList(map(_unit, inputs, own.encoder, [False] * len(inputs)))
        widths = [own.encoder[-1].channels, *(stage[-1].channels for stage in own.stages)]
        self.stages = nn.ModuleList(map(_stack, widths, own.stages))
        self.resize = nn.ModuleList(map(_unit, widths[1:], own.resize))
        self.lateral = nn.ModuleList(map(_unit, widths[-len(own.lateral) :], own.lateral))
        self.smooth = nn.ModuleList(map(_unit, _channels(own.lateral), own.smooth))
        width = own.smooth[0].channels if own.smooth else sum(_channels(own.resize) or widths[1:])
        self.trunk = _stack(width, own.trunk)
        width = own.trunk[-1].channels if own.trunk else width
        # Whatever the loss is, a model can be run.
        self.head = AnchorHead(model.config.replace(loss=None), width)
        for k, branches in enumerate(own.branches or ()):
            self.head.classify[k] = _stack(width, branches.classify)
            self.head.regress[k] = _SideBySide(_stack(width, part) for part in branches.regress)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.eval()  # its statistics are those of the padded pillars, which we never build
        return self

    def proposer(self, tables: Mapping[str, Tensor]) -> list[Tensor]:
        """Return the class logits of each map, then their box offsets, then any directions."""
        values = rearrange(self._pillars(tables), tables["canvas"], tables["spots"])
        values, maps = values.view(*tables["canvas"].shape, -1).permute(0, 3, 1, 2), []
        for stage in self.stages:
            maps.append(values := stage(values))
        if len(self.lateral):
            levels = self._pyramid(maps[-len(self.lateral) :])
        else:
            resized = [layer(own) for layer, own in zip(self.resize, maps, strict=False)]
            levels = [self.trunk(torch.cat(resized or maps, dim=1))]
        return [own.float().contiguous() for part in self.head(levels) for own in part or ()]

    def _pillars(self, tables: Mapping[str, Tensor]) -> Tensor:
        values, owners, count = tables["features"], tables["owners"], tables["spots"].shape[0]
        for k, layer in enumerate(self.encoder):
            values = layer(values)
            zeros, index = (
                values.new_zeros(count, values.shape[1]),
                owners[:, None].expand_as(values),
            )
            pillars = zeros.scatter_reduce(0, index, values, "amax")
            if k + 1 < len(self.encoder):
                values = torch.cat([values, pillars.index_select(0, owners)], dim=1)
        return pillars

    def _pyramid(self, maps: list[Tensor]) -> list[Tensor]:
        levels = [layer(own) for layer, own in zip(self.lateral, maps, strict=True)]
        for k in range(len(levels) - 2, -1, -1):
            levels[k] = levels[k] + interpolate(levels[k + 1], levels[k].shape[2:])
        return [layer(own) for layer, own in zip(self.smooth, levels, strict=True)]


def _channels(layers: Iterable[Layer]) -> list[int]:
    return [own.channels for own in layers]
