"""The intrinsics in plain NumPy, for `NUMBA_DISABLE_JIT=1`. Lanes are then arrays of eight."""

import numpy as np

from ..aliases import Array

WIDTH = 8  # lanes
WORD = 64  # logits to a word of a bitmap


def load(array: Array, start: int) -> Array:
    return array.reshape(-1)[start + np.arange(WIDTH)]


def store(array: Array, start: int, lanes: Array) -> None:
    array.reshape(-1)[start + np.arange(WIDTH)] = lanes


def pack(floats: tuple[float, ...]) -> Array:
    return np.array(floats, float)


def spread_each(floats: tuple[float, ...]) -> tuple[Array, ...]:
    return tuple(np.full(WIDTH, value) for value in floats)


def transpose(rows: tuple[Array, ...]) -> tuple[Array, ...]:
    return tuple(np.array(rows).T)


def as_bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little"), "little")


def compare_word(logits: Array, start: int, cutoff: float) -> int:
    values = logits[start : start + WORD]
    return as_bits(~((values > -np.inf) & (values < cutoff)))


def count_bits(word: int) -> int:
    return word.bit_count()


def trailing_zeros(word: int) -> int:
    return (word & -word).bit_length() - 1
