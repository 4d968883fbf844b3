"""How well boxes fit the points that stand above the ground."""

import math

import numpy as np

from ..aliases import Array
from .jit import kernel

_SLACK, _SHELL = 0.08, 0.4  # in middle sides: how far out a point is still a box's, or beside it


@kernel
def fit_to_points(boxes: Array, spans: Array, points: Array) -> Array:
    """Return for each box its fit from 0 to 1, its points, and where its top lies along it.

    A box meets `points[first:last]` by its row of `spans`. These rise in x, and their fourth
    column is the height of the ground beneath. A box fits if it cuts no object in two, its
    faces touch the points, and it stands on the ground.
    """
    found = np.zeros((len(boxes), 3))
    low, high = np.empty(3), np.empty(3)
    for k in range(len(boxes)):
        x, y, z, length, width, height, yaw = boxes[k, :7]
        middle = max(min(length, width), min(max(length, width), height))
        c, s, shell = math.cos(yaw), math.sin(yaw), _SHELL * middle
        radius = (abs(c) * length + abs(s) * width) / 2 + 1.5 * shell
        first, last = spans[k, 0], spans[k, 1]
        first += np.searchsorted(points[first:last, 0], x - radius)
        low[:], high[:] = 0.5, -0.5
        inside = beside = ground = tops = along_top = 0.0
        for p in range(first, last):
            dx, dy = points[p, 0] - x, points[p, 1] - y
            if dx > radius:
                break
            u, v, w = c * dx + s * dy, c * dy - s * dx, points[p, 2] - z
            out = max(abs(u) - length / 2, abs(v) - width / 2, abs(w) - height / 2)
            if out >= shell:
                continue
            own = min(max(1 - out / (_SLACK * middle), 0.0), 1.0)
            inside, beside, ground = inside + own, beside + 1 - own, ground + own * points[p, 3]
            if own > 0.5:
                for axis, share in enumerate((u / length, v / width, w / height)):
                    low[axis], high[axis] = min(low[axis], share), max(high[axis], share)
                if w > 0.25 * height:
                    tops, along_top = tops + 1, along_top + u / length
        if inside > 0:
            fit = inside / (inside + 2 * beside + 1)
            for axis in range(2):  # the sensor sees one of two opposite faces, and some of a side
                gap = max(0.5 - max(high[axis], -low[axis]), 0.0)
                fit *= max(1 - 1.5 * gap, 0.0) * (
                    0.6 + 0.4 * min(max(high[axis] - low[axis], 0), 1)
                )
            fit *= 1 - 0.8 * max(0.5 - high[2], 0.0)
            lift = (z - height / 2 - ground / inside) / height
            found[k, 0], found[k, 1] = fit * (0.3 + 0.7 / (1 + (lift / 0.25) ** 2)), inside
            found[k, 2] = along_top / tops if tops >= 3 else 0.0
    return found


@kernel
def ground_beneath(cells: Array, heights: Array, rows: int, columns: int) -> Array:
    """Return for each point the lowest height in its (row, column) cell and the eight around."""
    lowest = np.full((rows + 2, columns + 2), np.inf)
    for p in range(len(cells)):
        row, column = cells[p, 0] + 1, cells[p, 1] + 1
        lowest[row, column] = min(lowest[row, column], heights[p])
    ground = np.full(len(cells), np.inf)
    for p in range(len(cells)):
        for row in range(cells[p, 0], cells[p, 0] + 3):
            for column in range(cells[p, 1], cells[p, 1] + 3):
                ground[p] = min(ground[p], lowest[row, column])
    return ground
