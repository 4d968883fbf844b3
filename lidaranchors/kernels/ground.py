"""The height of the ground, from a sweep alone: the lowest level that many flat cells share."""

import math
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from .jit import formula, helper, kernel, unsigned

_SIDE = 96  # cells along the longer side of the range
_FLAT = 0.3  # metres between a flat cell's lowest and highest point
_BINS, _BIN, _WINDOW = 64, 0.1, 4
_LEAST_CELLS = 3
_ENOUGH_POINTS = 50_000  # of a denser sweep, every second or third will do


class Relief(NamedTuple):
    heights: Array  # (rows, columns, 2): each cell's lowest and highest point; inf, -inf if none
    x0: float
    y0: float
    step: float
    sensor_x: float
    sensor_y: float
    plane: tuple[float, float, float]  # the terrain's z at cell (0, 0), and rise by column and row


@kernel
def relief_of(points: Array, limits: Array, sensor: Array) -> Relief:
    """`limits` is (2, 3), as low and high corner."""
    x0, y0 = limits[0, 0], limits[0, 1]
    step = max(limits[1, 0] - x0, limits[1, 1] - y0) / _SIDE
    heights, per_metre = np.empty((_SIDE, _SIDE, 2), np.float32), 1 / step
    flat = heights.ravel()
    for k in range(_SIDE * _SIDE):
        flat[2 * k], flat[2 * k + 1] = np.inf, -np.inf
    # Neighbours in a sweep share a cell, so each would wait for the last: take turns among parts.
    part = (len(points) + 3) // 4
    for first in range(0, part, len(points) // _ENOUGH_POINTS + 1):
        for k in range(first, len(points), part):
            column = (points[unsigned(k), 0] - x0) * per_metre
            row, z = (points[unsigned(k), 1] - y0) * per_metre, points[unsigned(k), 2]
            if (column >= 0) & (column < _SIDE) & (row >= 0) & (row < _SIDE):
                low = unsigned(2 * (int(row) * _SIDE + int(column)))
                flat[low] = min(flat[low], z)
                flat[low + unsigned(1)] = max(flat[low + unsigned(1)], z)
    return Relief(heights, x0, y0, step, sensor[0], sensor[1], _terrain(heights))


@formula
def _terrain(heights: Array) -> tuple[float, float, float]:
    """Fit a plane to the flat cells, and again to those ever nearer it. NaN if they are too few."""
    cells, count = np.empty((_SIDE * _SIDE + 1, 3), np.float32), 0
    for row in range(_SIDE):
        for column in range(_SIDE):
            low, high = heights[row, column, 0], heights[row, column, 1]
            if low <= high and high - low < _FLAT:
                cells[count, 0], cells[count, 1], cells[count, 2] = column, row, low
                count += 1
    base = by_column = by_row = 0.0
    for tolerance in (np.inf, 1.5, 0.7, 0.35):
        n = x = y = z = xx = xy = yy = xz = yz = 0.0
        for k in range(0, count, count // 256 + 1):
            u, v, w = float(cells[k, 0]), float(cells[k, 1]), float(cells[k, 2])
            if abs(w - base - by_column * u - by_row * v) < tolerance:
                n, x, y, z = n + 1, x + u, y + v, z + w
                xx, xy, yy, xz, yz = xx + u * u, xy + u * v, yy + v * v, xz + u * w, yz + v * w
        if n < 8 * _LEAST_CELLS:
            return (np.nan if tolerance == np.inf else base), by_column, by_row
        # The added n keeps the plane level across cells that lie in one line.
        xx, xy, yy = xx - x * x / n + n, xy - x * y / n, yy - y * y / n + n
        xz, yz, determinant = xz - x * z / n, yz - y * z / n, xx * yy - xy * xy
        by_column, by_row = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
        base = (z - by_column * x - by_row * y) / n
    return base, by_column, by_row


@helper
def _cells_near(centre: float, radius: float, start: float, step: float) -> range:
    first, last = (centre - radius - start) / step, (centre + radius - start) / step
    return range(int(min(max(first, 0), _SIDE)), int(min(max(last + 1, 0), _SIDE)))


@helper
def ground_under(relief: Relief, box: Array, levels: Array) -> float:
    """Return the ground's z at a box, or NaN where none is seen. `levels` is (2, 64) scratch."""
    # Rings lie farther apart with distance.
    distance = math.hypot(box[0] - relief.sensor_x, box[1] - relief.sensor_y)
    radius = max(box[3], box[4]) / 2 + 1.5 * relief.step + 0.04 * distance
    rows = _cells_near(box[1], radius, relief.y0, relief.step)
    columns = _cells_near(box[0], radius, relief.x0, relief.step)
    total, count = 0.0, 0
    for row in rows:
        for column in columns:
            low = relief.heights[row, column, 0]
            if low < np.inf:
                total, count = total + low, count + 1
    if count < _LEAST_CELLS:
        return np.nan

    base = total / count - _BINS * _BIN / 2
    for k in range(_BINS):
        levels[0, k] = levels[1, k] = 0
    for row in rows:
        for column in columns:
            low, high = relief.heights[row, column, 0], relief.heights[row, column, 1]
            place = (low - base) / _BIN
            if high - low < _FLAT and 0 <= place < _BINS:
                levels[0, int(place)] += 1
                levels[1, int(place)] += (low + high) / 2
    # Roofs are flat too, but higher; stray echoes are lower, but few.
    best, height = max(_LEAST_CELLS, 0.3 * count) - 0.5, np.nan
    cells = total = 0.0
    for k in range(_BINS):
        cells, total = cells + levels[0, k], total + levels[1, k]
        if k >= _WINDOW:
            cells, total = cells - levels[0, k - _WINDOW], total - levels[1, k - _WINDOW]
        if cells > best:
            best, height = cells, total / cells
        elif cells < best and not math.isnan(height):
            break
    # A treetop may pass for ground on the spot, but not beside the terrain as a whole.
    usual = relief.plane[0] + relief.plane[1] * (box[0] - relief.x0) / relief.step
    usual += relief.plane[2] * (box[1] - relief.y0) / relief.step
    return height if abs(height - usual) < 0.4 + 0.015 * distance else np.nan


@helper
def is_blocked(relief: Relief, box: Array) -> bool:
    """Tell whether something unlabelled, such as a wall, rises where a box would stand."""
    c, s, radius = math.cos(box[6]), math.sin(box[6]), (box[3] + box[4]) / 2
    knee, top = box[2] - box[5] / 2 + 2 * _FLAT, box[2] + box[5] / 2
    slack = relief.step / 4
    for row in _cells_near(box[1], radius, relief.y0, relief.step):
        north = relief.y0 + (row + 0.5) * relief.step - box[1]
        for column in _cells_near(box[0], radius, relief.x0, relief.step):
            east = relief.x0 + (column + 0.5) * relief.step - box[0]
            if (
                relief.heights[row, column, 1] > knee
                and relief.heights[row, column, 0] < top
                and abs(east * c + north * s) < box[3] / 2 + slack
                and abs(north * c - east * s) < box[4] / 2 + slack
            ):
                return True
    return False


@kernel
def clearances(relief: Relief, boxes: Array) -> Array:
    """Return how far above the ground each box's underside is; NaN where no ground is seen."""
    out, levels = np.empty(len(boxes)), np.empty((2, _BINS))
    for k in range(len(boxes)):
        out[k] = boxes[k, 2] - boxes[k, 5] / 2 - ground_under(relief, boxes[k], levels)
    return out
