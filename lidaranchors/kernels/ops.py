"""The few operations that formulas need beyond arithmetic.

Each has two bodies: the Python one works on PyTorch tensors, and the compiled one on scalars.
A formula written with them is therefore both a kernel's inner loop and a differentiable function.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from .jit import F, formula

Real = Any  # a float in a kernel, a tensor under PyTorch


def _compiled_as(scalar_body: Callable[..., Any]) -> Callable[[F], F]:
    def register(tensor_body: F) -> F:
        options = {"forceinline": True, "error_model": "numpy"}
        overload(tensor_body, jit_options=options, strict=False)(lambda *types: scalar_body)
        return tensor_body

    return register


@_compiled_as(lambda condition, yes, no: yes if condition else no)
def where(condition: Real, yes: Real, no: Real) -> Real:
    import torch

    return torch.where(condition, yes, no)


@_compiled_as(lambda value, limit: value if value < limit else limit)
def at_most(value: Real, limit: Real) -> Real:
    return where(value < limit, value, limit)


@_compiled_as(lambda value, limit: value if value > limit else limit)
def at_least(value: Real, limit: Real) -> Real:
    return where(value > limit, value, limit)


@_compiled_as(lambda value: value)
def without_gradient(value: Real) -> Real:
    return value.detach()


@_compiled_as(lambda value: math.sqrt(value))
def sqrt(value: Real) -> Real:
    return value.sqrt()


@_compiled_as(lambda value: math.log(value))
def log(value: Real) -> Real:
    return value.log()


@_compiled_as(lambda value: math.exp(value))
def exp(value: Real) -> Real:
    return value.exp()


@_compiled_as(lambda value: math.cos(value))
def cos(value: Real) -> Real:
    return value.cos()


@_compiled_as(lambda value: math.sin(value))
def sin(value: Real) -> Real:
    return value.sin()


@_compiled_as(lambda y, x: math.atan2(y, x))
def atan2(y: Real, x: Real) -> Real:
    return y.atan2(x)


@_compiled_as(lambda value: np.floor(value))
def floor(value: Real) -> Real:
    return value.floor()


@formula
def clamp(value: Real, low: Real, high: Real) -> Real:
    return at_most(at_least(value, low), high)
