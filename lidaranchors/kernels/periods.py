"""How strongly a run of numbers repeats its kinds of value, at each period."""

import math

import numpy as np

from ..aliases import Array
from .jit import helper, kernel, unsigned


@helper
def _log_likelihood(counts: Array) -> float:
    """Of (phases, bins) counts, if each phase has its own shares of the bins."""
    result = 0.0
    for phase in range(len(counts)):
        total = 0
        for count in counts[phase]:
            total += count
            result += count * math.log(count) if count > 1 else 0.0
        result -= total * math.log(total) if total else 0.0
    return result


@kernel
def phase_information(bins: Array, starts: Array, bin_count: int, longest: int) -> Array:
    """Return, for each period up to `longest`, what a value's phase tells of its bin, in nats.

    `bins` is (runs, length), and run k begins at position `starts[k]` of its file. What chance
    alone would give is taken off.
    """
    information, counts = np.zeros(longest + 1), np.zeros((longest, bin_count), np.int32)
    for period in range(longest // 2 + 1, longest + 1):
        counts.fill(0)
        for run in range(len(bins)):
            phase = starts[run] % period
            for value in bins[run]:
                counts[unsigned(phase), value] += 1
                phase = phase + 1 if phase + 1 < period else 0
        while True:  # the counts of half a period are those of its two halves together
            information[period] = _log_likelihood(counts[:period])
            if period % 2:
                break
            period //= 2
            for phase in range(period):
                for value in range(bin_count):
                    counts[phase, value] += counts[phase + period, value]
    for period in range(longest, 0, -1):
        by_chance = (period - 1) * (bin_count - 1) / 2
        information[period] = (information[period] - information[1] - by_chance) / bins.size
    return information
