"""Points into pillars or voxels."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import FLOAT64, as_limit, as_points, as_rows
from ..boxes.devices import all_like_input
from ..config.load import ConfigSource, load_config
from ..config.schema import Config
from ..kernels import voxels as kernels
from ..kernels.lattice import FARTHEST_IN_FLOAT32
from ..kernels.threads import run_split

_MOST_ALONG_AN_AXIS, _MOST_VALUES = 2**20, 2**31


class Voxels(NamedTuple):
    """The occupied voxels, in order of their first point.

    Attributes
    ----------
    points : (V, max_points, C) or None
        Padded with zeros; None without that cap.
    coords : (V, 3) int32
        z, y and x.
    counts : (V,) int32
        The points in each, at most `max_points`.
    voxel_of : (P,) int64
        Each point's voxel; -1 outside the range, or past `max_voxels`.

    Examples
    --------
    >>> voxelize([[1, 0, 0], [1.1, 0, 0]], "kitti").counts
    array([2], dtype=int32)
    """

    points: ArrayOrTensor | None
    coords: ArrayOrTensor
    counts: ArrayOrTensor
    voxel_of: ArrayOrTensor


def voxelize(
    points: ArrayOrTensor,
    config: ConfigSource,
    max_points: int | None = None,
    max_voxels: int | None = None,
) -> Voxels:
    """Sort points into the voxels of a config's `range` and `voxel_size`.

    The low edges of the range are inside, and the high ones outside.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.
    max_points, max_voxels : int, optional
        Keep the first so many points of a voxel, and the first so many voxels, exactly as spconv
        and mmcv do on the CPU.

    Returns
    -------
    Voxels
        Of arrays, or of tensors for a tensor.

    Examples
    --------
    >>> voxels = voxelize([[1, 0, 0, 0.5], [-9, 0, 0, 1], [1.1, 0.1, 0, 0.7]], "kitti", 32)
    >>> voxels.points.shape, voxels.coords, voxels.voxel_of
    ((1, 32, 4), array([[  0, 248,   6]], dtype=int32), array([ 0, -1,  0]))
    """
    cloud, config = as_points(points, is_checked=False), load_config(config)
    cap, most = as_limit(max_points, "max_points"), as_limit(max_voxels, "max_voxels")
    grid, (columns, rows, layers) = _grid(config, cloud.dtype)
    bits = (columns - 1).bit_length(), (rows - 1).bit_length()
    voxel_of, cost = np.empty(len(cloud), np.int64), 0.4 * len(cloud)
    if not all(run_split(kernels.voxel_keys, len(cloud), cost, cloud, grid, *bits, voxel_of)):
        as_rows(cloud, "points", 3)  # to name the row
    key_limit = ((layers - 1 << bits[1]) + rows) << bits[0]
    keys = kernels.number_voxels(voxel_of, key_limit, most)
    coords = kernels.coords_of(keys, *bits)
    if max_points is None:
        counts = kernels.count_members(voxel_of, len(keys))
        return Voxels(None, *all_like_input([coords, counts, voxel_of], points))

    if max(len(keys), 1) * cap * cloud.shape[1] > _MOST_VALUES:
        raise ValueError(
            f"{len(keys):,} voxels of {cap:,} points are over the limit of {_MOST_VALUES:,} "
            "values; lower max_points, or leave it out and use `voxel_of`"
        )
    members, counts = kernels.fill_voxels(cloud, voxel_of, len(keys), cap)
    return Voxels(*all_like_input([members, coords, counts, voxel_of], points))


def _grid(config: Config, dtype: np.dtype) -> tuple[Array, list[int]]:
    """Return the table that `voxel_keys` takes, and the voxels along x, y and z."""
    spans, sizes = (config.range.x, config.range.y, config.range.z), config.voxel_size
    counts = [max(round((b - a) / size), 1) for (a, b), size in zip(spans, sizes, strict=True)]
    if max(counts) > _MOST_ALONG_AN_AXIS:
        raise ValueError(f"the range has over {_MOST_ALONG_AN_AXIS:,} voxels along an axis")
    lows = [low for low, _ in spans]
    is_far = math.hypot(*lows) > FARTHEST_IN_FLOAT32
    return np.array([lows, sizes, counts], FLOAT64 if is_far else dtype), counts
