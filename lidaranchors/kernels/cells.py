"""Index tables for a network that computes only on occupied cells.

Cells are (N, 2) as y, x. A table counts from 1, and has 0 where there is no cell.
"""

import math

import numpy as np

from ..aliases import Array
from .jit import formula, kernel, unsigned

SLICES = 10
SHAPE_FEATURES = 19 + SLICES


@formula
def _numbered(cells: Array, rows: int, columns: int) -> Array:
    """Return each cell's number on a map with a border of one."""
    numbers = np.zeros((rows + 2, columns + 2), np.int32)
    for k in range(len(cells)):
        numbers[cells[k, 0] + 1, cells[k, 1] + 1] = k + 1
    return numbers


@kernel
def neighbours_of(cells: Array, rows: int, columns: int) -> Array:
    """Return (N, 9): the 3 x 3 cells around each, row by row."""
    numbers, table = _numbered(cells, rows, columns), np.empty((len(cells), 9), np.int32)
    for k in range(len(cells)):
        for place in range(9):
            y, x = cells[k, 0] + place // 3, cells[k, 1] + place % 3
            table[k, place] = numbers[unsigned(y), unsigned(x)]
    return table


@kernel
def coarser(cells: Array, rows: int, columns: int, grows: bool) -> tuple[Array, Array, Array]:
    """Return the cells of a map of `rows` and `columns` with half the resolution, and both links.

    Those are each one's (4,) children, and each given cell's slot among all children. If the map
    `grows`, a cell also occupies the three coarse cells that it touches.
    """
    numbers = np.full((rows, columns), -1, np.int32)
    for k in range(len(cells)):
        y, x = cells[k, 0], cells[k, 1]
        for row in range(max((y - grows) >> 1, 0), min(((y + grows) >> 1) + 1, rows)):
            for column in range(max((x - grows) >> 1, 0), min(((x + grows) >> 1) + 1, columns)):
                numbers[row, column] = 0
    parents, count = np.empty((min(4 * len(cells), rows * columns), 2), np.int32), 0
    for row in range(rows):
        for column in range(columns):
            if numbers[row, column] == 0:
                numbers[row, column], parents[count, 0], parents[count, 1] = count, row, column
                count += 1
    children, slots = np.zeros(4 * count, np.int32), np.empty(len(cells), np.int32)
    for k in range(len(cells)):
        y, x = cells[k, 0], cells[k, 1]
        slot = 4 * numbers[y >> 1, x >> 1] + 2 * (y & 1) + (x & 1)
        slots[k], children[slot] = slot + 1, k + 1
    return parents[:count], children.reshape(-1, 4), slots


@kernel
def describe_cells(
    points: Array, cell_of: Array, cells: Array, frame: Array, means: Array, scales: Array
) -> Array:
    """Return (N, SHAPE_FEATURES + len(means)) float32 numbers of about unit size for each cell.

    `frame` has the map's low x and y, the cell's two sides, the sensor's x and y, the ground's z
    and the objects' height. `means` and `scales` are those of the points' columns after z.
    """
    x0, y0, dx, dy, sensor_x, sensor_y, ground, height = frame[:8]
    extra, per_x, per_y, per_z = len(means), 1 / dx, 1 / dy, 1 / height
    out = np.zeros((len(cells), SHAPE_FEATURES + extra), np.float32)
    for k in range(len(cells)):
        for axis in range(3):
            out[k, 4 + axis], out[k, 7 + axis] = np.inf, -np.inf
    for point in range(len(points)):
        if cell_of[point] < 0:
            continue
        k = unsigned(cell_of[point])
        x = np.float32(2 * ((points[point, 0] - x0) * per_x - cells[k, 1]) - 1)
        y = np.float32(2 * ((points[point, 1] - y0) * per_y - cells[k, 0]) - 1)
        z = np.float32((points[point, 2] - ground) * per_z)
        out[k, 0] += np.float32(1)
        for axis, value in enumerate((x, y, z)):
            out[k, 1 + axis] += value
            out[k, 4 + axis], out[k, 7 + axis] = (
                min(out[k, 4 + axis], value),
                max(out[k, 7 + axis], value),
            )
        for place, product in enumerate((x * x, x * y, y * y, x * z, y * z, z * z)):
            out[k, 10 + place] += product
        # A point counts towards the two nearest slices, from below the ground to above the objects.
        level = min(max((float(z) + 0.4) * 4.5, 0.0), SLICES - 1.001)
        out[k, unsigned(19 + int(level))] += 1 - (level - int(level))
        out[k, unsigned(20 + int(level))] += level - int(level)
        for column in range(extra):
            value = (points[point, 3 + column] - means[column]) / scales[column]
            out[k, SHAPE_FEATURES + column] += min(max(value, -5.0), 5.0)

    for k in range(len(cells)):
        share = np.float32(1) / out[k, 0]
        x, y, z = out[k, 1] * share, out[k, 2] * share, out[k, 3] * share
        out[k, 0], out[k, 1], out[k, 2], out[k, 3] = 0.5 * math.log(out[k, 0]), x, y, z
        for place, product in enumerate((x * x, x * y, y * y, x * z, y * z, z * z)):
            out[k, 10 + place] = 4 * (out[k, 10 + place] * share - product)
        out[k, 15] = math.sqrt(max(out[k, 15], 0))
        east, north = (
            x0 + (cells[k, 1] + 0.5) * dx - sensor_x,
            y0 + (cells[k, 0] + 0.5) * dy - sensor_y,
        )
        distance = math.sqrt(east * east + north * north) + 1e-6
        out[k, 16], out[k, 17], out[k, 18] = (
            east / distance,
            north / distance,
            distance * per_x / 100,
        )
        for place in range(19, SHAPE_FEATURES):
            out[k, place] = 2 * out[k, place] / (out[k, place] + np.float32(2))
        for column in range(extra):
            out[k, SHAPE_FEATURES + column] *= share
    return out
