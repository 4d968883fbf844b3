"""Picks the anchors worth decoding from a network's class logits.

A candidate is one int64 *key*: the logit in its high half, such that better sorts first, and
`row * classes + class` in its low half. One plain sort then ranks candidates and settles ties,
the same way whatever the layout of the logits.
"""

import math

import numpy as np

from ..aliases import Array
from .jit import kernel, unsigned, unsigned32
from .lanes import WORD, compare_word, count_bits, trailing_zeros


@kernel
def mark_passing(start: int, stop: int, logits: Array, cutoff: float, bitmap: Array) -> int:
    """Fill words `start:stop` of the bitmap of flat float32 logits; return the bits set."""
    count, whole = 0, len(logits) // WORD
    for word in range(start, stop):
        if word < whole:
            bits = compare_word(logits, word * WORD, np.float32(cutoff))
        else:
            bits = unsigned(0)
            for k in range(len(logits) - word * WORD):
                bits |= unsigned(not -np.inf < logits[word * WORD + k] < cutoff) << unsigned(k)
        bitmap[word] = bits
        count += count_bits(bits)
    return count


@kernel
def read_marked(logits: Array, bitmap: Array, count: int) -> tuple[Array, Array]:
    """Return the positions and values of the marked logits."""
    positions, values = np.empty(count, np.int64), np.empty(count, np.float32)
    at = 0
    for word in range(len(bitmap)):
        bits = unsigned(bitmap[word])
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
    map_starts: Array,
    map_levels: Array,
    class_count: int,
    best_class_only: bool,
    top_k_first: bool,
    across_classes: bool,
    top_k: int,
) -> tuple[Array, Array, Array]:
    """Walk sorted keys; return the rows, classes and scores of those that go on to NMS.

    The top-k counts anchors per level if it comes first, and otherwise candidates per NMS group.
    `map_starts` has each map's first row, and then the number of all rows.
    """
    rows, classes = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    scores, magnitude = np.empty(len(keys)), np.empty(1, np.int32)
    as_float = magnitude.view(np.float32)
    marked = np.zeros(map_starts[-1] // 8 + 1, np.uint8)
    taken = np.zeros(max(class_count, map_levels.max() + 1), np.int64)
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
                place = 0
                while row >= map_starts[place + 1]:
                    place += 1
                quota = map_levels[place]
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
