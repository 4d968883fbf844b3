"""The few operations that formulas need beyond arithmetic.

Each works on floats and lanes in a kernel, and on NumPy arrays and PyTorch tensors outside. A
formula written with them is therefore a kernel's inner loop and a differentiable function.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import overload

from .internals import extend_to_lanes
from .jit import F, formula

Real = Any  # a float or lanes in a kernel; an array or a tensor outside


def _operation(on_floats: Callable[..., Any], on_arrays: Callable[..., Any]) -> Callable[[F], F]:
    def choose(*given: Any) -> Any:
        return on_floats if isinstance(given[0], types.Number | types.Boolean) else None

    def register(on_tensors: F) -> F:
        @functools.wraps(on_tensors)
        def function(*values: Real) -> Real:
            return (on_tensors if hasattr(values[0], "detach") else on_arrays)(*values)

        options = {"forceinline": True, "error_model": "numpy"}
        overload(function, jit_options=options, strict=False)(choose)
        return cast(F, function)

    return register


@_operation(
    lambda condition, yes, no: yes if condition else no, lambda *given: np.where(*given)[()]
)
def where(condition: Real, yes: Real, no: Real) -> Real:
    import torch

    return torch.where(condition, yes, no)


@_operation(lambda value: value, lambda value: value)
def without_gradient(value: Real) -> Real:
    return value.detach()


@_operation(lambda value: np.floor(value), np.floor)
def floor(value: Real) -> Real:
    return value.floor()


extend_to_lanes(where, floor, without_gradient)


@_operation(lambda value: math.sqrt(value), np.sqrt)
def sqrt(value: Real) -> Real:
    return value.sqrt()


@_operation(lambda value: math.log(value), np.log)
def log(value: Real) -> Real:
    return value.log()


@_operation(lambda value: math.exp(value), np.exp)
def exp(value: Real) -> Real:
    return value.exp()


@_operation(lambda value: math.cos(value), np.cos)
def cos(value: Real) -> Real:
    return value.cos()


@_operation(lambda value: math.sin(value), np.sin)
def sin(value: Real) -> Real:
    return value.sin()


@_operation(lambda y, x: math.atan2(y, x), np.arctan2)
def atan2(y: Real, x: Real) -> Real:
    return y.atan2(x)


@formula
def at_most(value: Real, limit: Real) -> Real:
    return where(value < limit, value, limit)


@formula
def at_least(value: Real, limit: Real) -> Real:
    return where(value > limit, value, limit)


@formula
def clamp(value: Real, low: Real, high: Real) -> Real:
    return at_most(at_least(value, low), high)
