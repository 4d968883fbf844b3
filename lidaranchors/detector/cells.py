"""A sweep as the first stage takes it: features of occupied cells, and tables that link them."""

from collections.abc import Sequence

import numpy as np

from ..aliases import Array
from ..augment.scenes import limits_of, sensor_of
from ..kernels import cells as kernels
from ..points.voxels import voxelize
from .model import Model

# "features", and by level k: "neighbours{k}", "slots{k}" and "children{k}", which link it with
# level k + 1. Tables count from 1, and have 0 for no cell. "cells" are the head's: frame, y, x.
Tables = dict[str, Array]


class CellEncoder:
    def __init__(self, model: Model) -> None:
        self._config, self._levels, own = model.config, model.network.levels, model.inputs
        corner, sensor = limits_of(self._config)[0, :2], sensor_of(self._config)[:2]
        self._frame = np.array(
            [*corner, *self._config.voxel_size[:2], *sensor, own.ground, own.height]
        )
        self._columns = np.array(own.means, float), np.array(own.scales, float)
        self._shape = [2 * side for side in self._config.map_shapes[0]]

    def __call__(self, points: Array) -> Tables:
        voxels, (rows, columns) = voxelize(points, self._config), self._shape
        cells = voxels.coords[:, 1:].copy()
        features = kernels.describe_cells(
            points, voxels.voxel_of, cells, self._frame, *self._columns
        )
        tables = {"features": features}
        for k, level in enumerate(self._levels):
            if level.blocks_down or level.blocks_up:
                tables[f"neighbours{k}"] = kernels.neighbours_of(cells, rows, columns)
            if k == 1:
                tables["cells"] = np.column_stack([np.zeros(len(cells), np.int32), cells])
            if k + 1 < len(self._levels):
                rows, columns = (rows + 1) // 2, (columns + 1) // 2
                cells, children, slots = kernels.coarser(cells, rows, columns, k == 0)
                tables[f"children{k}"], tables[f"slots{k}"] = children, slots
        return tables

    @staticmethod
    def joined(frames: Sequence[Tables]) -> Tables:
        """Return several frames' tables as those of one batch."""
        batch = {}
        for name in frames[0]:
            parts, before = [own[name] for own in frames], 0
            for number, own in enumerate(frames):
                if name == "cells":
                    parts[number] = own[name] + np.array([number, 0, 0], np.int32)
                elif name != "features":
                    parts[number] = own[name] + np.int32(before) * (own[name] > 0)
                    before += _rows_behind(own, name)
            batch[name] = np.concatenate(parts)
        return batch


def _rows_behind(tables: Tables, name: str) -> int:
    """Return how many rows a table points into."""
    if name.startswith("children"):
        return len(tables[name.replace("children", "slots")])
    if name.startswith("slots"):
        return tables[name.replace("slots", "children")].size
    return len(tables[name])
