"""Layers on occupied cells, made of gathers and matrix products alone.

Backward passes are gathers too, so they are deterministic, and run on any device.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, linear, pad


def gather(values: Tensor, table: Tensor) -> Tensor:
    """Return a row for each entry of a table that counts from 1; zeros for its 0s."""
    return pad(values, (0, 0, 1, 0)).index_select(0, table.flatten())


def _padded(rows: Tensor) -> Tensor:
    """Add up to a sixteenth of zero rows: a CPU prepares each new size of bfloat16 product."""
    step = 1 << max(len(rows).bit_length() - 5, 5)
    return pad(rows, (0, 0, 0, -len(rows) % step))


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, neighbours: Tensor) -> Tensor:
        weight, table = weight.to(values.dtype), _padded(neighbours)
        context.save_for_backward(values, weight, table)
        around = gather(values, table).view(len(table), 9 * values.shape[1])
        return (around @ weight.flatten(0, 1))[: len(values)]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        # A cell is its left neighbour's right one, so one table serves, with the kernel turned.
        values, weight, table = context.saved_tensors
        around = gather(gradient, table).view(len(table), 9 * values.shape[1])
        by_values = (around @ weight.flip(0).transpose(1, 2).flatten(0, 1))[: len(values)]
        by_weight = (_padded(values).T @ around).unflatten(1, (9, -1)).transpose(0, 1).flip(0)
        return by_values, by_weight, None


class _Rearrange(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, table: Tensor, inverse: Tensor) -> Tensor:
        context.inverse = inverse
        return gather(values, table)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gather(gradient, context.inverse), None, None


def rearrange(values: Tensor, table: Tensor, inverse: Tensor) -> Tensor:
    """Gather by a table that names no row twice."""
    return (
        _Rearrange.apply(values, table, inverse) if values.requires_grad else gather(values, table)
    )


class Norm(nn.BatchNorm1d):
    """Batch normalisation that lets a nearly empty batch pass."""

    def forward(self, values: Tensor) -> Tensor:
        learns = self.training and len(values) > 8
        means, variances = self.running_mean, self.running_var
        return batch_norm(
            values, means, variances, self.weight, self.bias, learns, self.momentum or 0
        )


class Dense(nn.Module):
    """A linear layer on each row, normalised."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.norm = nn.Linear(inputs, outputs, bias=False).weight, Norm(outputs)

    def forward(self, values: Tensor) -> Tensor:
        if self.training:
            return self.norm(linear(_padded(values), self.weight)[: len(values)])
        return self.norm(linear(values, self.weight))


class Block(nn.Module):
    """A residual 3 x 3 convolution."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(9, channels, channels) * 0.2 / channels**0.5)
        self.norm = Norm(channels)
        nn.init.constant_(self.norm.weight, 0.5)

    def forward(self, values: Tensor, neighbours: Tensor) -> Tensor:
        if self.training:
            mixed = _Convolve.apply(values, self.weight, neighbours)
        else:
            around = gather(values, neighbours).view(-1, 9 * values.shape[1])
            mixed = around @ self.weight.flatten(0, 1)
        return (self.norm(mixed) + values).relu_()
