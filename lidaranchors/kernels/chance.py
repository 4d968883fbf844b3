"""Random numbers inside kernels: SplitMix64, whose whole state is one integer in an array."""

import math

import numpy as np

from ..aliases import Array
from .jit import helper

_STEP, _FIRST, _SECOND = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


@helper
def uniform(state: Array) -> float:
    """Return a number in [0, 1)."""
    state[0] += _STEP
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@helper
def between(state: Array, low: float, high: float) -> float:
    return low + (high - low) * uniform(state)


@helper
def below(state: Array, count: int) -> int:
    return int(uniform(state) * count)


@helper
def normal(state: Array) -> float:
    return math.sqrt(-2 * math.log(1 - uniform(state))) * math.cos(2 * math.pi * uniform(state))
