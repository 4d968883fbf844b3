"""Reads a pickle of arrays and plain values, and refuses everything else.

NumPy's own constructors are not let through either: given a crafted dtype or buffer, they turn
the file's bytes into pointers. Stand-ins build the arrays from checked parts.
"""

import collections
import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        self.real = np.dtype(str(code))
        if self.real.kind not in "biufSUO":
            raise pickle.UnpicklingError(f"it holds an array of {self.real}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.real = self.real.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        version, shape, dtype, is_fortran, content = state
        if len(content) != math.prod(shape) * (1 if dtype.real.hasobject else dtype.real.itemsize):
            raise pickle.UnpicklingError("an array's shape does not fit its content")
        super().__setstate__((version, shape, dtype.real, is_fortran, content))


def _from_buffer(content: bytes, dtype: _Dtype, shape: Any, order: Any, *_: Any) -> Any:
    return np.frombuffer(content, dtype.real).reshape(shape, order=order).copy().view(_Array)


def _scalar(dtype: _Dtype, content: bytes) -> Any:
    return np.frombuffer(content, dtype.real)[0].item() if content else ""


_ALLOWED = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": object,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0).view(_Array),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    "__builtin__.bytes": lambda: b"",
    "collections.OrderedDict": collections.OrderedDict,
    "pathlib.PosixPath": lambda *parts: "/".join(parts),
}


_DUMPED = (
    ", as the predictions that MMDetection3D dumps do, and loading those would run code. Give its "
    "KITTI result files or its nuScenes submission instead"
)
_ORIGINS = {
    "torch": _DUMPED,
    "mmdet3d": _DUMPED,
    "mmengine": _DUMPED,
    "pandas": ", as PandaSet's files do, and loading those would run code. Save it as CSV",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = _ALLOWED.get(f"{module.replace('._core', '.core')}.{name}")
        if allowed is None:
            raise pickle.UnpicklingError(
                f"it holds a {module}.{name}{_ORIGINS.get(module.partition('.')[0], '')}"
            )
        # A new function each time, as a pickle can also set the attributes of what it is given.
        return lambda *arguments: allowed(*arguments)  # type: ignore[operator]


def load_plain_pickle(path: Path) -> Any:
    with open(path, "rb") as file:
        try:
            return _Unpickler(file).load()
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise ValueError(
                f"{path}: not a whole pickle of arrays and plain values: {error or 'cut short'}"
            ) from None
