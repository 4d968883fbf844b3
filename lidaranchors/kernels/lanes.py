"""Eight float64 values that kernels treat as one number.

A formula given lanes in place of floats works on eight pairs at once, with the same bits in the
result. LLVM maps lanes to the vectors that the CPU has. Left to itself, its loop vectoriser uses
half the width on AVX-512, and gather instructions that cost more than the overlap does.

Loads and stores touch eight elements, so their arrays need that much room after the start.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
_DOUBLES, _INDICES = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


class _Vector(types.Type):
    def __init__(self, element: str) -> None:
        super().__init__(f"lidaranchors_{element}x{WIDTH}")


LANES, FLAGS = _Vector("float64"), _Vector("bool")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(
            manager, kind, _DOUBLES if kind == LANES else ir.VectorType(ir.IntType(1), WIDTH)
        )


def _spread(builder: Any, value: Any) -> Any:
    """Return a vector as it is, and a scalar in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(_DOUBLES(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, _INDICES(None))


def define(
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


def native(name: str) -> Callable[..., Any]:
    """Return an emitter for one of LLVM's own functions of one vector."""

    def emit(builder: Any, value: Any) -> Any:
        signature = ir.FunctionType(_DOUBLES, [_DOUBLES])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f64")
        return builder.call(function, [value])

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


PAIRS = [(LANES, LANES), (LANES, types.float64), (types.float64, LANES)]
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    define(getattr(operator, _name), PAIRS, LANES, getattr(ir.IRBuilder, _instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    define(getattr(operator, _name), PAIRS, FLAGS, _comparison(_symbol))
define(operator.and_, [(FLAGS, FLAGS)], FLAGS, ir.IRBuilder.and_)
define(operator.neg, [(LANES,)], LANES, ir.IRBuilder.fneg)
define(abs, [(LANES,)], LANES, native("fabs"))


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

    return LANES(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.intp, LANES), generate


@intrinsic
def pack(typing_context: Any, floats: Any) -> Any:
    """Return a tuple of eight floats as lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _DOUBLES(None)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, values[0])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        return vector

    return LANES(types.UniTuple(types.float64, WIDTH)), generate


@intrinsic
def spread_each(typing_context: Any, floats: Any) -> Any:
    """Return a tuple of floats as a tuple of lanes, each with one value throughout."""
    result = types.UniTuple(LANES, len(floats))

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

    return types.int64(FLAGS), generate
