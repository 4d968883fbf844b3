"""A sweep as PointPillars takes it."""

from collections.abc import Sequence

import numpy as np

from ...aliases import Array
from ...config.foreign import cloud_range_of, voxel_shape
from ...points.voxels import voxelize
from ..cells import Tables
from .model import PillarModel


class PillarEncoder:
    """Gives "features" of points, their "owners", and two tables that count from 1.

    "canvas" is (frames, H, W), with each cell's pillar or 0; "spots" has each pillar's cell.
    """

    def __init__(self, model: PillarModel) -> None:
        self._config, self._own, limits = model.config, model.pillars, cloud_range_of(model.config)
        self._shape = self._own.canvas or voxel_shape(limits, self._config.voxel_size)[1:]
        corner, step = np.array(self._own.centres or (limits[:3], self._config.voxel_size))
        self._first_centre, self._step = (corner + step / 2).astype("f4"), step.astype("f4")

    def __call__(self, points: Array) -> Tables:
        own = self._own
        voxels = voxelize(points.astype(np.float32), self._config, own.max_points, own.max_pillars)
        padded, counts = np.asarray(voxels.points), voxels.counts
        owners, slots = np.nonzero(np.arange(own.max_points) < counts[:, None])
        rows = padded[owners, slots]
        means = np.add.reduceat(rows[:, :3], counts.cumsum() - counts) / counts[:, None].astype(
            "f4"
        )
        centres = voxels.coords[:, ::-1].astype("f4") * self._step + self._first_centre
        xyz, from_centre = rows[:, :3], rows[:, :3] - centres[owners]
        parts = {
            "xyz": xyz,
            "columns": rows[:, 3:],
            "from_mean": xyz - means[owners],
            "from_centre": from_centre,
            "distance": np.linalg.norm(xyz, axis=1),
            "centre_distance": np.linalg.norm(from_centre, axis=1),
        }
        # Their padding takes part in each pillar's maximum. One row of zeros does what all do.
        unfilled = np.flatnonzero(counts < own.max_points)
        features = np.column_stack([parts[name] for name in own.features])
        spots = voxels.coords[:, 1] * self._shape[1] + voxels.coords[:, 2]
        canvas = np.zeros((1, *self._shape), np.int32)
        canvas.flat[spots] = np.arange(1, len(spots) + 1)
        return {
            "features": np.pad(features, ((0, len(unfilled)), (0, 0))),
            "owners": np.concatenate([owners, unfilled]),
            "spots": spots + 1,
            "canvas": canvas,
        }

    @staticmethod
    def joined(frames: Sequence[Tables]) -> Tables:
        """Return several frames' tables as those of one batch."""
        shifted, pillars = [], 0
        for number, own in enumerate(frames):
            canvas, spots = own["canvas"], own["spots"] + number * own["canvas"].size
            canvas = canvas + np.int32(pillars) * (canvas > 0)
            shifted.append(
                own | {"owners": own["owners"] + pillars, "spots": spots, "canvas": canvas}
            )
            pillars += len(spots)
        return {name: np.concatenate([own[name] for own in shifted]) for name in frames[0]}
