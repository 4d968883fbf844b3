"""The few operations that formulas need beyond arithmetic.

The Python body of each works on PyTorch tensors, and its compiled bodies on floats and on lanes.
A formula written with them is therefore a kernel's inner loop and a differentiable function.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import overload

from .jit import F, formula
from .lanes import FLAGS, LANES, PAIRS, define, native

Real = Any  # a float or lanes in a kernel, a tensor under PyTorch


def _on_floats(body: Callable[..., Any]) -> Callable[[F], F]:
    def choose(*given: Any) -> Any:
        return body if isinstance(given[0], types.Number | types.Boolean) else None

    def register(on_tensors: F) -> F:
        @functools.wraps(on_tensors)
        def function(*values: Real) -> Real:  # plain floats come from CUDA's simulator
            return (body if np.isscalar(values[0]) else on_tensors)(*values)

        options = {"forceinline": True, "error_model": "numpy"}
        overload(function, jit_options=options, strict=False)(choose)
        return cast(F, function)

    return register


@_on_floats(lambda condition, yes, no: yes if condition else no)
def where(condition: Real, yes: Real, no: Real) -> Real:
    import torch

    return torch.where(condition, yes, no)


@_on_floats(lambda value: value)
def without_gradient(value: Real) -> Real:
    return value.detach()


@_on_floats(lambda value: np.floor(value))
def floor(value: Real) -> Real:
    return value.floor()


define(where, [(FLAGS, *pair) for pair in PAIRS], LANES, ir.IRBuilder.select)
define(without_gradient, [(LANES,)], LANES, lambda builder, value: value)
define(floor, [(LANES,)], LANES, native("floor"))


@_on_floats(lambda value: math.sqrt(value))
def sqrt(value: Real) -> Real:
    return value.sqrt()


@_on_floats(lambda value: math.log(value))
def log(value: Real) -> Real:
    return value.log()


@_on_floats(lambda value: math.exp(value))
def exp(value: Real) -> Real:
    return value.exp()


@_on_floats(lambda value: math.cos(value))
def cos(value: Real) -> Real:
    return value.cos()


@_on_floats(lambda value: math.sin(value))
def sin(value: Real) -> Real:
    return value.sin()


@_on_floats(lambda y, x: math.atan2(y, x))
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
