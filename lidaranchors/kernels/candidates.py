"""Picks the anchors worth decoding from a network's class logits.

A candidate is one int64 *key*: the logit in its high half, such that better sorts first, and
`row * classes + class` in its low half. One plain sort then ranks candidates and settles ties,
the same way whatever the layout of the logits.
"""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from ..aliases import Array
from .jit import kernel, unsigned, unsigned32
from .lattice import block_of

WORD = 64  # logits to a word of the bitmap


@intrinsic
def _compare_word(typing_context: Any, logits: Any, start: Any, cutoff: Any) -> Any:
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

    return numba.uint64(logits, numba.intp, numba.float32), generate


@intrinsic
def _count_bits(typing_context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda context, builder, _, words: builder.ctpop(words[0])


@kernel
def mark_passing(start: int, stop: int, logits: Array, cutoff: float, bitmap: Array) -> int:
    """Fill words `start:stop` of the bitmap of flat float32 logits; return the bits set."""
    count, whole = 0, len(logits) // WORD
    for word in range(start, stop):
        if word < whole:
            bits = _compare_word(logits, word * WORD, np.float32(cutoff))
        else:
            bits = unsigned(0)
            for k in range(len(logits) - word * WORD):
                bits |= unsigned(not -np.inf < logits[word * WORD + k] < cutoff) << unsigned(k)
        bitmap[word] = bits
        count += _count_bits(bits)
    return count


@kernel
def read_marked(logits: Array, bitmap: Array, count: int) -> tuple[Array, Array]:
    """Return the positions and values of the marked logits."""
    positions, values = np.empty(count, np.int64), np.empty(count, np.float32)
    at = 0
    for word in range(len(bitmap)):
        bits = bitmap[word]
        while bits:
            positions[at] = word * WORD + np.int64(trailing_zeros(bits))
            values[at] = logits[positions[at]]
            bits &= bits - unsigned(1)
            at += 1
    return positions, values


@kernel
def make_keys(
    positions: Array,
    values: Array,
    column_classes: Array,
    class_count: int,
    first_row: int,
    map_cells: int,
    prior_step: int,
    cell_step: int,
) -> tuple[Array, int]:
    """Return the keys of logits at flat `positions`, and a row that is not finite, or -1.

    The logits lie as (prior, column, cell) over `map_cells` cells; rows are a map of one cell.
    A column whose class is -1 is passed over.
    """
    keys, count = np.empty(len(positions), np.int64), 0
    bits = values.view(np.int32)
    for k in range(len(positions)):
        channel, cell = divmod(unsigned32(positions[k]), unsigned32(map_cells))
        prior, column = divmod(unsigned32(channel), unsigned32(len(column_classes)))
        row = first_row + prior * prior_step + cell * cell_step
        if not np.isfinite(values[k]):
            return keys, row
        magnitude = np.int64(bits[k]) & 0x7FFFFFFF  # floats of one sign sort as their bits do
        rank = magnitude if bits[k] < 0 else -magnitude
        keys[count] = (rank << 32) | (row * class_count + max(column_classes[column], 0))
        count += column_classes[column] >= 0
    return keys[:count], -1


@kernel
def choose_candidates(
    keys: Array,
    blocks: Array,
    anchor_count: int,
    class_count: int,
    best_class_only: bool,
    top_k_first: bool,
    across_classes: bool,
    top_k: int,
) -> tuple[Array, Array, Array]:
    """Walk sorted keys; return the rows, classes and scores of those that go on to NMS.

    The top-k counts anchors per level if it comes first, and otherwise candidates per NMS group.
    """
    rows, classes = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    scores, magnitude = np.empty(len(keys)), np.empty(1, np.int32)
    as_float = magnitude.view(np.float32)
    marked = np.zeros(anchor_count // 8 + 1, np.uint8)
    taken = np.zeros(max(class_count, blocks["level"].max() + 1), np.int64)
    count = 0
    for key in keys:
        row, class_index = divmod(unsigned32(key & 0xFFFFFFFF), unsigned32(class_count))
        byte, bit = row >> 3, np.uint8(1 << (row & 7))
        met_before = marked[byte] & bit != 0
        if met_before and best_class_only:
            continue
        if not top_k_first:
            marked[byte] |= bit
        if not (top_k_first and met_before):
            if top_k_first:
                quota = blocks[block_of(blocks, row)].level
            else:
                quota = 0 if across_classes else np.int64(class_index)
            if taken[quota] == top_k:
                continue
            taken[quota] += 1
            marked[byte] |= bit
        magnitude[0] = abs(key >> 32)
        logit = np.float64(as_float[0] if key < 0 else -as_float[0])
        rows[count], classes[count], scores[count] = row, class_index, 1 / (1 + math.exp(-logit))
        count += 1
    return rows[:count], classes[:count], scores[:count]
