"""The decorators that compile every kernel.

Kernels are serial and release the GIL. Numba's own `parallel=True` is never used: its OpenMP
layer kills forked workers, and its workqueue layer aborts under two Python threads.

With `NUMBA_DISABLE_JIT=1` they run as Python, so that a debugger can stop in them.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from .internals import WITHOUT_REFERENCE_COUNTS, keep_on_disk

F = TypeVar("F", bound=Callable[..., Any])

IS_COMPILED = not numba.config.DISABLE_JIT

# An unsigned index skips the test for a negative one, and 32 bits divide faster than 64.
unsigned: Callable[[Any], int] = numba.uint64 if IS_COMPILED else int
unsigned32: Callable[[Any], int] = numba.uint32 if IS_COMPILED else int


def kernel(function: F) -> F:
    """Compile `function` on its first call, and keep the machine code on disk."""
    if not IS_COMPILED:
        return cast(F, np.errstate(all="ignore")(function))
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    keep_on_disk(dispatcher)
    return dispatcher


def helper(function: F) -> F:
    """Mark a function to be inlined in kernels that allocates nothing, so counts no references."""
    options = {"error_model": "numpy", "forceinline": True, **WITHOUT_REFERENCE_COUNTS}
    return register_jitable(**options)(function)


def formula(function: F) -> F:
    """Mark a small function to be inlined in kernels, whether on floats or on lanes.

    It stays a plain Python function, which CUDA kernels and PyTorch can run as well.
    """
    return register_jitable(error_model="numpy", forceinline=True)(function)


def record(fields: list[tuple[str, str]]) -> np.dtype[Any]:
    """Return a type of table rows whose fields are attributes, compiled or not."""
    return np.dtype(fields if IS_COMPILED else (np.record, fields))
