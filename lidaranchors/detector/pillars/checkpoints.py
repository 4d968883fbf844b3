"""Reads a framework's checkpoint, and hands its layers out by name. No code from it is run."""

import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .model import Layer

_NUMPY_SCALARS = ("numpy.dtype", "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar")
_NO_WEIGHTS = ("global_step", "num_batches_tracked", "head_label_indices")
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class _Skipped:
    """Stands for each object that is no tensor, such as a log's history. It does nothing."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def read_weights(path: Path) -> dict[str, Tensor]:
    path.stat()
    try:
        is_zip = zipfile.is_zipfile(path)  # only that form can be listed ahead
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zip else []
        with torch.serialization.safe_globals([(_Skipped, n) for n in {*named, *_NUMPY_SCALARS}]):
            content = torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = re.search(r"(Unsupported global|Trying to load unsupported)[^.]*\.\w+", str(error))
        raise ValueError(
            f"{path}: not a whole PyTorch checkpoint of tensors and plain values"
            + (f" ({cause[0]:.120})" if cause else "")
        ) from None
    for key in ("model_state", "state_dict"):
        content = content.get(key, content) if isinstance(content, dict) else content
    if not (isinstance(content, dict) and content and all(map(torch.is_tensor, content.values()))):
        raise ValueError(f"{path}: holds no model_state or state_dict of weights")
    return {
        str(name).removeprefix("module."): own.float()
        for name, own in content.items()
        if not str(name).endswith(_NO_WEIGHTS)
    }


class Checkpoint:
    """`taken` has the weights that were handed out, under our names."""

    def __init__(self, path: Path) -> None:
        self._path, self._all = path, read_weights(path)
        self._unused = set(self._all)
        self.taken: dict[str, Tensor] = {}

    def has(self, module: str) -> bool:
        return any(name.startswith(f"{module}.") for name in self._all)

    def stack(self, theirs: str, ours: str, eps: float, **first: Any) -> list[Layer]:
        """Take the layers under one module, in order. `first` has settings of the first one.

        `ours` is the name that they get, with `{}` for each one's number if there are several.
        """
        under = sorted((n for n in self._all if n.startswith(f"{theirs}.")), key=_in_number_order)
        layers = [n.removesuffix("weight") for n in under if self._all[n].ndim > 1]
        norms = [n.removesuffix("running_mean") for n in under if n.endswith("running_mean")]
        if not layers:
            raise self.mismatch(f"it has no {theirs}")
        found = []
        for k, layer in enumerate(layers):
            own, shape = first if k == 0 else {}, self._all[f"{layer}weight"].shape
            self._take(layer, f"{ours.format(k)}.0.", "weight", "bias")
            if k < len(norms):
                self._take(norms[k], f"{ours.format(k)}.1.", *_NORM_PARTS)
            kernel = shape[-1] if len(shape) == 4 else 1
            usual = {
                "channels": shape[own.get("transposed", False)],
                "kernel": kernel,
                "padding": kernel // 2,
                "bias": f"{layer}bias" in self._all,
                "norm_eps": eps if k < len(norms) else None,
                "relu": k < len(norms),
            }
            found.append(Layer(**usual | own))
        return found

    def convolution(self, theirs: str, ours: str) -> None:
        if not self.has(theirs):
            raise self.mismatch(f"it has no {theirs}")
        self._take(f"{theirs}.", f"{ours}.", "weight", "bias")

    def _take(self, theirs: str, ours: str, *parts: str) -> None:
        for part in parts:
            if theirs + part in self._all:
                self.taken[ours + part] = self._all[theirs + part]
                self._unused.discard(theirs + part)

    def finish(self) -> None:
        if self._unused:
            raise self.mismatch(f"{min(self._unused)!r:.80} is no part of that network")
        if not all(own.isfinite().all() for own in self.taken.values()):
            raise ValueError(f"{self._path}: some weights are not finite; its training diverged")

    def mismatch(self, cause: str) -> ValueError:
        return ValueError(f"{self._path} does not fit the config: {cause}")


def _in_number_order(name: str) -> list[str]:
    return [part.zfill(9) if part.isdecimal() else part for part in name.split(".")]
