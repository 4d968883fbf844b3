"""Bands of distance from the sensor, for reports."""

import math

import numpy as np

from ..aliases import Array


def distances(boxes: Array) -> Array:
    return np.hypot(boxes[:, 0], boxes[:, 1])


def distance_bands(farthest: float) -> Array:
    """Return the round edges of at most five bands that reach past `farthest`."""
    unit = 10.0 ** math.floor(math.log10(max(farthest, 1e-3) / 5))
    step = next(
        unit * k for k in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15) if 5 * unit * k > farthest
    )
    return step * np.arange(math.floor(farthest / step) + 2)
