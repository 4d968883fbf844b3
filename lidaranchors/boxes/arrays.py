"""Checks users' arrays and gives them the one form that kernels are compiled for."""

import operator
import sys
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels.checks import LARGEST_VALUE, all_below, is_sound

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def is_tensor(value: Any) -> bool:
    """Tell a PyTorch tensor without importing PyTorch: whoever made one has done that."""
    if type(value) is np.ndarray:
        return False
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def stays_in_torch(*values: Any) -> bool:
    """Tell whether any value is a tensor that needs a gradient, or is away from the CPU."""
    return any(is_tensor(v) and (v.requires_grad or not v.is_cpu) for v in values)


def to_numpy(values: ArrayOrTensor, name: str) -> Array:
    """Return real numbers as an array, sharing memory with an array or a CPU tensor."""
    if type(values) is not np.ndarray:
        if is_tensor(values):
            if values.is_floating_point() and values.element_size() < 4:
                values = values.float()  # NumPy has no bfloat16
            values = values.numpy(force=True)
        else:
            try:
                values = np.asarray(values)
            except (ValueError, TypeError, RuntimeError) as error:
                raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if values.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
    return values


def like_input(result: Array, *inputs: ArrayOrTensor) -> ArrayOrTensor:
    """Return `result` as a tensor on the device of the first tensor among `inputs`, if any."""
    for value in inputs:
        if type(value) is not np.ndarray and is_tensor(value):
            tensor = sys.modules["torch"].from_numpy(result)
            return tensor if value.is_cpu else tensor.to(value.device)
    return result


def result_dtype(first: Array, second: Array) -> np.dtype[Any]:
    """Return float32 where both arrays are float32 or float16, and otherwise float64."""
    a, b = first.dtype, second.dtype
    narrow = a.itemsize <= 4 and b.itemsize <= 4 and a.kind == b.kind == "f"
    return FLOAT32 if narrow else FLOAT64


def plain(values: Array, dtype: np.dtype[Any] = FLOAT64) -> Array:
    """Return a contiguous, writable array: Numba compiles again for any other kind."""
    if values.dtype == dtype and values.flags.carray:
        return values
    if values.itemsize <= dtype.itemsize:
        return np.array(values, dtype, order="C")
    with np.errstate(over="ignore"):  # what overflows is reported as not finite
        return np.array(values, dtype, order="C")


def as_rows(
    values: ArrayOrTensor,
    name: str,
    columns: int,
    has_sizes: bool = False,
    dtype: np.dtype[Any] = FLOAT64,
) -> Array:
    """Return finite (N, K) rows with K >= `columns`, or raise `ValueError`."""
    is_ready = type(values) is np.ndarray and values.dtype is dtype and values.flags.carray
    rows = values if is_ready else plain(to_numpy(values, name), dtype)
    if rows.ndim != 2 or rows.shape[1] < columns:
        if rows.shape != (0,):
            raise ValueError(f"{name} must have shape (N, {columns}) or wider, not {rows.shape}")
        rows = rows.reshape(0, columns)
    if not is_sound(rows, has_sizes):
        raise ValueError(describe_fault(rows, name))
    return rows


def as_boxes(values: ArrayOrTensor, name: str) -> Array:
    """Return checked float64 boxes."""
    return as_rows(values, name, 7, True)


def as_points(values: ArrayOrTensor, is_checked: bool = True) -> Array:
    """Return (P, 3+) points: float32 if they were that or narrower, and otherwise float64."""
    cloud = to_numpy(values, "points")
    dtype = result_dtype(cloud, cloud)
    if is_checked or cloud.ndim != 2 or cloud.shape[1] < 3:
        return as_rows(cloud, "points", 3, dtype=dtype)
    return plain(cloud, dtype)


def describe_fault(rows: Array, name: str, row_numbers: Array | None = None) -> str:
    """Name the first row that is not finite or, failing that, has a negative size."""
    faults = ~(np.abs(rows) <= LARGEST_VALUE)
    fault = f"is not a finite number within ±{LARGEST_VALUE:.0e}"
    if not faults.any():
        faults[:, 3:6], fault = rows[:, 3:6] < 0, "is a negative size"
    row, column = np.argwhere(faults)[0]
    place = f"row {row if row_numbers is None else row_numbers[row]}"
    place += f", column {column}" if rows.shape[1] > 1 else ""
    return f"{name}, {place}: {rows[row, column]} {fault}"


def _as_vector(values: ArrayOrTensor, name: str, count: int) -> Array:
    vector = to_numpy(values, name)
    if vector.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), one per box, not {vector.shape}")
    return vector


def as_scores(values: ArrayOrTensor, name: str, count: int) -> Array:
    """Return `count` finite float64 values."""
    vector = plain(_as_vector(values, name, count))
    if not is_sound(vector[:, None], False):
        raise ValueError(describe_fault(vector[:, None], name))
    return vector


def as_indices(values: ArrayOrTensor, name: str, count: int, limit: int) -> Array:
    """Return `count` int64 values in [0, limit). Floats are accepted if they are whole."""
    vector = _as_vector(values, name, count)
    if vector.dtype.kind != "f":
        indices = plain(vector, np.dtype(np.int64))
        if all_below(indices, limit):
            return indices
    wrong = np.flatnonzero(~((vector >= 0) & (vector < limit) & (np.floor(vector) == vector)))
    if len(wrong):
        raise ValueError(
            f"{name}, row {wrong[0]}: {vector[wrong[0]]} is not an index from 0 to {limit - 1}"
        )
    return vector.astype(np.int64)


def as_selection(values: ArrayOrTensor, name: str, count: int) -> Array:
    """Return the indices among `count` rows that a list of them, or a mask, picks."""
    picks = to_numpy(values, name)
    if picks.ndim != 1 or (picks.dtype == bool and len(picks) != count):
        raise ValueError(f"{name} must list indices or be {count} booleans, not {picks.shape}")
    return (
        np.flatnonzero(picks) if picks.dtype == bool else as_indices(picks, name, len(picks), count)
    )


def as_limit(value: int | None, name: str) -> int:
    """Return a count for a kernel, where None means no limit."""
    if value is None:
        return sys.maxsize
    if not hasattr(value, "__index__") or value < 0:
        raise ValueError(f"{name} must be a whole number from 0 up, or None, not {value!r}")
    return min(operator.index(value), sys.maxsize)


def choose(options: dict[str, Any], choice: str, name: str) -> Any:
    """Return `options[choice]`, or raise `ValueError` listing the options."""
    if choice not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, not {choice!r}")
    return options[choice]
