"""Which work goes to a card, and how arrays get there."""

import functools
import importlib.util
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ..aliases import Array, ArrayOrTensor
from .arrays import is_tensor, like_input


def is_for_gpu_kernels(first: Any, second: Any) -> bool:
    for value in (first, second):
        if is_tensor(value) and value.is_cuda:
            return _runs_kernels(value.device)
    return False


@functools.cache
def _runs_kernels(device: Any) -> bool:
    """Tell whether the `cuda` extra is installed, and works with this card and its driver."""
    if importlib.util.find_spec("numba_cuda") is None:
        return False
    try:
        from . import gpu

        gpu.try_out(device)
    except Exception as error:  # the driver, the compiler and the linker each have their own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        warnings.warn(
            f"The CUDA kernels do not run on {device}, so the host does their work: {cause}",
            stacklevel=2,
        )
        return False
    return True


def all_like_input(results: Sequence[Array], *inputs: ArrayOrTensor) -> list[ArrayOrTensor]:
    """Do as `like_input` does for several arrays, in one transfer."""
    example = next((value for value in inputs if is_tensor(value)), None)
    if example is None:
        return list(results)
    if example.is_cpu:
        return [like_input(result, example) for result in results]
    return send_together(list(map(sys.modules["torch"].from_numpy, results)), example.device)


def send_together(tensors: list[Any], device: Any) -> list[Any]:
    """Return tensors on `device`. Those on the host, of 4 or 8 bytes a value, travel as one."""
    import torch

    leaving = [k for k, tensor in enumerate(tensors) if tensor.device.type == "cpu"]
    if device.type == "cpu" or not leaving:
        return [tensor.to(device) for tensor in tensors]
    # The wide values go first, to stay aligned.
    leaving = [k for size in (8, 4) for k in leaving if tensors[k].element_size() == size]
    words = [tensors[k].reshape(-1).contiguous() for k in leaving]
    words = [part.view(torch.int32) if part.numel() else part.int() for part in words]
    # CUDA copies unpinned memory aside before it returns, so there is no need to wait for it.
    packet = torch.cat(words).to(device, non_blocking=device.type == "cuda")
    arrived = list(tensors)
    for k, part in zip(leaving, packet.split([len(part) for part in words]), strict=True):
        arrived[k] = part.view(tensors[k].dtype).view(tensors[k].shape)
    return arrived
