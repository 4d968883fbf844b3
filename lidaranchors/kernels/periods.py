"""How strongly a run of numbers repeats its kinds of value, at each period."""

import math

import numpy as np

from ..aliases import Array
from .jit import kernel


@kernel
def phase_information(bins: Array, starts: Array, bin_count: int, longest: int) -> Array:
    """Return, for each period up to `longest`, what a value's phase tells of its bin, in nats.

    `bins` is (runs, length), and run k begins at position `starts[k]` of its file. What chance
    alone would give is taken off.
    """
    information, counts = np.zeros(longest + 1), np.zeros((longest, bin_count))
    for period in range(1, longest + 1):
        counts.fill(0)
        for run in range(len(bins)):
            phase = starts[run] % period
            for k in range(bins.shape[1]):
                counts[phase, bins[run, k]] += 1
                phase = phase + 1 if phase + 1 < period else 0
        for phase in range(period):
            total = 0.0
            for count in counts[phase]:
                total += count
            for count in counts[phase]:
                information[period] += count * math.log(count / total) if count else 0.0
    for period in range(longest, 0, -1):
        by_chance = (period - 1) * (bin_count - 1) / 2
        information[period] = (information[period] - information[1] - by_chance) / bins.size
    return information
