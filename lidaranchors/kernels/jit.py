"""The decorators that compile every kernel, and their on-disk cache.

Kernels are serial and release the GIL. Numba's own `parallel=True` is never used: its OpenMP
layer kills forked workers, and its workqueue layer aborts under two Python threads.
"""

import contextlib
import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_log = logging.getLogger("lidaranchors")

# An unsigned index skips the test for a negative one, and 32 bits divide faster than 64.
unsigned: Callable[[Any], int] = numba.uint64
unsigned32: Callable[[Any], int] = numba.uint32


def kernel(function: F) -> F:
    """Compile `function` on its first call, and keep the machine code on disk."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        dispatcher._cache = _NoCache()
    return dispatcher


def helper(function: F) -> F:
    """Mark a function to be inlined in kernels that allocates nothing, so counts no references."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function)


def formula(function: F) -> F:
    """Mark a small function to be inlined in kernels, whether on floats or on lanes.

    It stays a plain Python function, which CUDA kernels and PyTorch can run as well.
    """
    return register_jitable(error_model="numpy", forceinline=True)(function)


@functools.cache
def _sources_digest() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


class _CacheFiles:
    """One file per signature, named after all kernel sources.

    Numba's own cache misses a change to a callee in another file, and lets two processes that
    compile different signatures overwrite each other's code.
    """

    def __init__(self, folder: str, stem: str) -> None:
        self._folder, self._stem = folder, stem

    def _file(self, key: Any) -> Any:
        identity = repr((_sources_digest(), numba.__version__, numba.config.BOUNDSCHECK, key))
        stamp = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return IndexDataCacheFile(self._folder, f"{self._stem}-{stamp}", stamp)

    def load(self, key: Any) -> Any:
        if (code := self._file(key).load(key)) is None:
            _log.info("Compiling kernels; this happens once.")
        return code

    def save(self, key: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only the next start
            self._file(key).save(key, data)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CacheFiles(self.cache_path, self._impl.filename_base)


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _log.info("Compiling kernels; set NUMBA_CACHE_DIR to a writable folder to keep them.")


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )
