"""Eight float64 values that kernels treat as one number.

A formula given lanes in place of floats works on eight pairs at once, with the same bits in the
result. LLVM maps lanes to the vectors that the CPU has. Left to itself, its loop vectoriser uses
half the width on AVX-512, and gather instructions that cost more than the overlap does.

Loads and stores touch eight elements, so their arrays need that much room after the start.
"""

from typing import Any

from . import internals, uncompiled
from .jit import IS_COMPILED
from .uncompiled import WIDTH as WIDTH
from .uncompiled import WORD as WORD

_source: Any = internals if IS_COMPILED else uncompiled

load, store, pack = _source.load, _source.store, _source.pack
spread_each, transpose, as_bits = _source.spread_each, _source.transpose, _source.as_bits
compare_word, count_bits = _source.compare_word, _source.count_bits
trailing_zeros = _source.trailing_zeros
