"""Launches the CUDA kernels on PyTorch's tensors and stream."""

import warnings
from typing import Any

import torch
from torch import Tensor

from .tensors import shapes

_BLOCK, _MOST_BLOCKS = 256, 2**16


def try_out(device: torch.device) -> None:
    """Raise whatever keeps a kernel from running on `device`."""
    box = torch.ones((1, 7), dtype=torch.float64, device=device)
    if iou_matrix(box, box, True, torch.float32).item() != 1:
        raise RuntimeError("a trial gave a wrong result")


def _launch(kernel: Any, threads: int, *tensors: Tensor) -> None:
    from numba import cuda

    if not all(tensor.numel() for tensor in tensors):
        return
    device = tensors[0].device
    with torch.cuda.device(device), cuda.gpus[device.index], warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size")  # a small job is not the caller's fault
        stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
        arrays = [cuda.as_cuda_array(tensor.detach(), sync=False) for tensor in tensors]
        kernel[min(-(-threads // _BLOCK), _MOST_BLOCKS), _BLOCK, stream](*arrays)


def iou_matrix(a: Tensor, b: Tensor, with_height: bool, dtype: torch.dtype) -> Tensor:
    from ..kernels import cuda as kernels

    out = a.new_empty((len(a), len(b)), dtype=dtype)
    first, second = (torch.stack(shapes(boxes, with_height), dim=1) for boxes in (a, b))
    _launch(kernels.iou_matrix, out.numel(), first, second, out)
    return out


def locate_points(points: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    from ..kernels import cuda as kernels

    first_box = points.new_full((len(points),), -1, dtype=torch.int64)
    counts = points.new_zeros(len(boxes), dtype=torch.int32)
    solids = torch.stack(shapes(boxes, True), dim=1)
    _launch(kernels.locate_points, len(points), points.contiguous(), solids, first_box, counts)
    return first_box, counts.long()
