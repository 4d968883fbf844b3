"""Differentiable paired IoU of CPU tensors, with a kernel for each direction."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..kernels.iou import iou_paired
from ..kernels.lanes import WIDTH
from ..kernels.shapes import to_shapes
from ..kernels.slopes import iou_slopes
from .arrays import as_boxes, result_dtype, to_numpy


def suits(a: Any, b: Any) -> bool:
    return (
        all(type(own) in (Tensor, torch.nn.Parameter) and own.is_cpu for own in (a, b))
        and a.ndim == b.ndim == 2
        and len(a) == len(b)
        and not torch.compiler.is_compiling()
    )


class PairedIou(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor, view: int) -> Tensor:
        first, second = to_numpy(a, "a"), to_numpy(b, "b")
        out = np.empty(len(first), result_dtype(first, second))
        first, second = as_boxes(first, "a"), as_boxes(second, "b")
        context.boxes, context.view = (first, second), view
        context.save_for_backward(a, b)
        iou_paired(0, len(out), first, second, view, out)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Any, ...]:
        given, needs = context.saved_tensors, context.needs_input_grad
        shapes = [to_shapes(boxes, context.view) for boxes in context.boxes]
        weights = np.zeros(len(gradient) + WIDTH)
        weights[:-WIDTH] = gradient.numpy()
        results: list[Any] = [None] * 3
        for k in (k for k in (0, 1) if needs[k]):
            slopes = np.zeros(given[k].shape, gradient.numpy().dtype)
            slopes[:, :7] = iou_slopes(shapes[k], shapes[1 - k], context.view, weights)[:-WIDTH, :7]
            results[k] = torch.from_numpy(slopes)
        return tuple(results)
