"""All that rests on Numba's internals: the disk cache, and vector code in LLVM's own terms.

A new Numba may change any of it, so `pyproject.toml` bounds the version. Raise the bound only once
the tests pass. `uncompiled.py` says in plain NumPy what each intrinsic here does.
"""

import contextlib
import functools
import hashlib
import logging
import math
import operator
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, serialize
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ..files import writing
from .uncompiled import WIDTH, WORD

_log = logging.getLogger("lidaranchors")

WITHOUT_REFERENCE_COUNTS = {"_nrt": False}


def keep_on_disk(dispatcher: Any) -> None:
    try:
        dispatcher._cache = _Cache(dispatcher.py_func)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        dispatcher._cache = _NoCache()


@functools.cache
def _sources_digest() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


class _CacheFiles:
    """One file per signature, named after all kernel sources, and led by its own digest.

    Numba's own cache misses a change to a callee in another file, lets two processes that compile
    different signatures overwrite each other's code, and runs the code of a damaged file.
    """

    def __init__(self, folder: str, stem: str) -> None:
        self._folder, self._stem = folder, stem

    def _path(self, key: Any) -> Path:
        identity = repr((_sources_digest(), numba.__version__, numba.config.BOUNDSCHECK, key))
        stamp = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return Path(self._folder, f"{self._stem}-{stamp}.nbc")

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self._path(key).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                return pickle.loads(content[32:])
        _log.info("Compiling kernels; this happens once.")
        return None

    def save(self, key: Any, code: Any) -> None:
        content = serialize.dumps(code)
        # A full disk costs only the next start.
        with contextlib.suppress(OSError, ValueError), writing(self._path(key)) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)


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


_DOUBLES, _INDICES = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


class _Vector(types.Type):
    def __init__(self, element: str) -> None:
        super().__init__(f"lidaranchors_{element}x{WIDTH}")


_LANES, _FLAGS = _Vector("float64"), _Vector("bool")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(
            manager, kind, _DOUBLES if kind == _LANES else ir.VectorType(ir.IntType(1), WIDTH)
        )


def _spread(builder: Any, value: Any) -> Any:
    """Return a vector as it is, and a scalar in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(_DOUBLES(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, _INDICES(None))


def _define(
    function: Any, forms: list[tuple[Any, ...]], result: Any, emit: Callable[..., Any]
) -> None:
    """Make `function` of the argument types in `forms` compile to `emit(builder, *vectors)`."""

    def answer(*given: Any) -> Any:
        return result if given in forms else None

    typers = {
        1: lambda a: answer(a),
        2: lambda a, b: answer(a, b),
        3: lambda a, b, c: answer(a, b, c),
    }
    type_callable(function)(lambda context: typers[len(forms[0])])
    for form in forms:
        lower_builtin(function, *form)(
            lambda context, builder, _, values: emit(
                builder, *(_spread(builder, v) for v in values)
            )
        )


def _native(name: str) -> Callable[..., Any]:
    """Return an emitter for one of LLVM's own functions of one vector."""

    def emit(builder: Any, value: Any) -> Any:
        signature = ir.FunctionType(_DOUBLES, [_DOUBLES])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f64")
        return builder.call(function, [value])

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_PAIRS = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _PAIRS, _LANES, getattr(ir.IRBuilder, _instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _PAIRS, _FLAGS, _comparison(_symbol))
_define(operator.and_, [(_FLAGS, _FLAGS)], _FLAGS, ir.IRBuilder.and_)
_define(operator.neg, [(_LANES,)], _LANES, ir.IRBuilder.fneg)
_define(abs, [(_LANES,)], _LANES, _native("fabs"))


def extend_to_lanes(where: Any, floor: Any, without_gradient: Any) -> None:
    """Let the three functions of `ops` that lanes need compile for them."""
    _define(where, [(_FLAGS, *pair) for pair in _PAIRS], _LANES, ir.IRBuilder.select)
    _define(floor, [(_LANES,)], _LANES, _native("floor"))
    _define(without_gradient, [(_LANES,)], _LANES, lambda builder, value: value)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """Point at eight elements of a contiguous array, counted flat."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(
            context, builder, builder.add(start, start.type(WIDTH - 1)), view.nitems
        )
    return builder.bitcast(builder.gep(view.data, [start]), _DOUBLES.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return _LANES(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def pack(typing_context: Any, floats: Any) -> Any:
    """Return a tuple of eight floats as lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _DOUBLES(None)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, values[0])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        return vector

    return _LANES(types.UniTuple(types.float64, WIDTH)), generate


@intrinsic
def spread_each(typing_context: Any, floats: Any) -> Any:
    """Return a tuple of floats as a tuple of lanes, each with one value throughout."""
    result = types.UniTuple(_LANES, len(floats))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalars = cgutils.unpack_tuple(builder, values[0])
        return context.make_tuple(builder, result, [_spread(builder, value) for value in scalars])

    return result(floats), generate


@intrinsic
def transpose(typing_context: Any, rows: Any) -> Any:
    """Turn eight rows of eight values into the eight columns, by three rounds of riffling."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        halves = [
            _INDICES([k // 2 + low + WIDTH * (k % 2) for k in range(WIDTH)]) for low in (0, 4)
        ]
        for _ in range(3):
            vectors = [
                builder.shuffle_vector(vectors[k], vectors[k + 4], half)
                for k in range(4)
                for half in halves
            ]
        return context.make_tuple(builder, rows, vectors)

    return rows(rows), generate


@intrinsic
def as_bits(typing_context: Any, flags: Any) -> Any:
    """Return flags as the low bits of an integer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_FLAGS), generate


@intrinsic
def compare_word(typing_context: Any, logits: Any, start: Any, cutoff: Any) -> Any:
    """Return a bit for each of 64 logits that is not in (-inf, cutoff): high, or not finite.

    No loop that the compiler vectorises yields packed bits, so this spells out the vector.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = ir.VectorType(ir.FloatType(), WORD), ir.VectorType(ir.IntType(32), WORD)
        data = context.make_array(logits)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        values = builder.load(address, align=4)
        single = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        high = builder.fcmp_unordered(
            ">=", values, builder.shuffle_vector(single, single, lanes(None))
        )
        endless = builder.fcmp_ordered("==", values, vector([-math.inf] * WORD))
        return builder.bitcast(builder.or_(high, endless), ir.IntType(WORD))

    return types.uint64(logits, types.intp, types.float32), generate


@intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, words: builder.ctpop(words[0])
