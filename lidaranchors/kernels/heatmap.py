"""CenterNet's Gaussian peaks."""

import math

import numpy as np

from ..aliases import Array
from .jit import kernel


@kernel
def draw_peaks(
    heatmap: Array, classes: Array, cells: Array, extents: Array, overlap: float, min_radius: int
) -> None:
    """Merge a peak for each box into (C, H, W) by maximum. `extents` is (N, 2), in cells."""
    _, rows, columns = heatmap.shape
    for k in range(len(cells)):
        # Not the radius that its authors meant, but the one that every checkpoint has learnt.
        half_sum, area = overlap * (extents[k, 0] + extents[k, 1]), extents[k, 0] * extents[k, 1]
        reach = math.sqrt(half_sum**2 + 4 * overlap * (1 - overlap) * area) - half_sum
        radius = max(min_radius, int(min(reach, 2.0**31)))
        row, column = divmod(cells[k], columns)
        falloff = np.arange(min(radius, max(rows, columns)) + 1) * (6 / (2 * radius + 1))
        falloff = np.exp(-0.5 * falloff * falloff)
        for y in range(max(row - radius, 0), min(row + radius + 1, rows)):
            line = heatmap[classes[k], y]
            for x in range(max(column - radius, 0), min(column + radius + 1, columns)):
                line[x] = max(line[x], falloff[abs(y - row)] * falloff[abs(x - column)])
