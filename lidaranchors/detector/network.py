"""A U-Net on occupied cells proposes boxes, and a small PointNet corrects and scores each."""

import itertools
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ..anchors.grid import AnchorGrid
from ..kernels.cells import SHAPE_FEATURES
from ..kernels.closeups import BOX_FEATURES, POINT_FEATURES
from ..nn import AnchorHead, CenterHead
from .grids import proposal_grid
from .model import Model
from .sparse import Block, Dense, rearrange


def _blocks(channels: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(Block(channels) for _ in range(count))


class Proposer(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        shape, grid = model.network, proposal_grid(model)
        self._widths = widths = [level.channels for level in shape.levels]
        self.stem = Dense(SHAPE_FEATURES + len(model.inputs.means), widths[0])
        self.down = nn.ModuleList(Dense(4 * a, b) for a, b in itertools.pairwise(widths))
        self.up = nn.ModuleList(Dense(b, 4 * a) for a, b in itertools.pairwise(widths[1:]))
        self.blocks_down = nn.ModuleList(
            _blocks(own.channels, own.blocks_down) for own in shape.levels
        )
        self.blocks_up = nn.ModuleList(
            _blocks(own.channels, own.blocks_up) for own in shape.levels[1:-1]
        )
        self.neck = Dense(widths[1], shape.head_channels)
        self.head: AnchorHead | CenterHead = (
            AnchorHead(grid, shape.head_channels)
            if isinstance(grid, AnchorGrid)
            else CenterHead(grid, shape.head_channels)
        )

    def forward(self, tables: Mapping[str, Tensor]) -> list[Tensor]:
        """Return the head's (cells, channels) outputs, in the order that `detect` takes them."""
        values, skips = self.stem(tables["features"]).relu_(), []
        for k in range(len(self._widths)):
            if k:
                values = rearrange(values, tables[f"children{k - 1}"], tables[f"slots{k - 1}"])
                values = self.down[k - 1](values.view(-1, 4 * self._widths[k - 1])).relu_()
            skips.append(values := _through(self.blocks_down[k], values, tables, k))
        for k in range(len(self._widths) - 2, 0, -1):
            values = self.up[k - 1](values).view(-1, self._widths[k])
            values = rearrange(values, tables[f"slots{k}"], tables[f"children{k}"])
            values = _through(self.blocks_up[k - 1], (values + skips[k]).relu_(), tables, k)
        values = self.neck(values).relu_()
        return [maps[0].float() for maps in self.head(values, values)[:-2] if maps]


def _through(blocks: nn.Module, values: Tensor, tables: Mapping[str, Tensor], k: int) -> Tensor:
    for block in blocks.children():
        values = block(values, tables[f"neighbours{k}"])
    return values


class Refiner(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        narrow, wide = model.network.closeup_channels
        self.classes = nn.Linear(len(model.config.classes), narrow, bias=False)
        self.box = nn.Linear(BOX_FEATURES, narrow)
        self.points = Dense(POINT_FEATURES + len(model.inputs.means), narrow)
        self.spread = nn.Linear(narrow, wide, bias=False)
        self.first, self.second = Dense(wide + narrow, 2 * wide), Dense(2 * wide, wide)
        self.last = nn.Linear(wide, 9)

    def forward(self, near: Tensor, whole: Tensor, classes: Tensor) -> Tensor:
        """Return (N, 9): eight corrections, and the logit of the corrected box's quality."""
        is_class = classes[:, None] == torch.arange(self.classes.in_features, device=classes.device)
        box = self.box(whole) + self.classes(is_class.float())
        values = self.points(near.flatten(0, 1)).relu_().unflatten(0, near.shape[:2])
        values = self.spread((values + box[:, None]).relu_()).amax(dim=1)
        values = self.first(torch.cat([values, box], dim=1)).relu_()
        return self.last(self.second(values).relu_()).float()


class Network(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.proposer, self.refiner = Proposer(model), Refiner(model)
