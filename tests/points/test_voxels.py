import tracemalloc

import numpy as np
import pytest

import lidaranchors as la
from tests.twins import small_config


def slow_voxels(points, config, max_points, max_voxels):
    """As spconv and mmcv do it: point by point, in the points' own precision."""
    lows, highs = np.array([config.range.x, config.range.y, config.range.z]).T
    cells = np.floor(
        (points[:, :3] - lows.astype(points.dtype)) / points.dtype.type(config.voxel_size)
    )
    is_inside = ((cells >= 0) & (cells < np.round((highs - lows) / config.voxel_size))).all(axis=1)
    numbers, members, voxel_of = {}, [], np.full(len(points), -1)
    for k in np.flatnonzero(is_inside):
        cell = tuple(cells[k, ::-1])
        if cell not in numbers and len(numbers) < max_voxels:
            numbers[cell] = len(members)
            members.append([])
        if cell in numbers:
            voxel_of[k] = numbers[cell]
            members[numbers[cell]].append(k)
    padded = np.zeros((len(members), max_points, points.shape[1]), points.dtype)
    for rows, own in zip(padded, members, strict=True):
        rows[: len(own)] = points[own[:max_points]]
    return padded, list(numbers), [min(len(own), max_points) for own in members], voxel_of


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [3, 4, 5, 7])
@pytest.mark.parametrize("voxel", [(0.4, 0.4, 6), (0.5, 1, 1.5), (0.02, 0.02, 0.02)])
@pytest.mark.parametrize("max_voxels", [100, 10_000])
def test_equals_a_slow_twin(rng, dtype, width, voxel, max_voxels):
    config = small_config(voxel_size=voxel)
    points = rng.permutation(rng.normal(0, 4, (700, width)).round(1).repeat(4, axis=0)).astype(
        dtype
    )
    found = la.voxelize(points, config, 3, max_voxels)
    for own, expected in zip(found, slow_voxels(points, config, 3, max_voxels), strict=True):
        np.testing.assert_array_equal(own, expected)
    free = la.voxelize(points, config, max_voxels=max_voxels)
    assert free.points is None and np.array_equal(free.voxel_of, found.voxel_of)
    np.testing.assert_array_equal(free.counts, np.bincount(free.voxel_of + 1)[1:])


@pytest.mark.parametrize(
    "preset", ["kitti", "openpcdet-waymo-pointpillars", "mmdet3d-kitti-second"]
)
def test_the_far_edge_never_indexes_past_the_grid(preset):
    config = la.load_config(preset)
    lows, highs = np.array([config.range.x, config.range.y, config.range.z]).T
    points = np.float32(highs) - np.spacing(np.float32(highs)) * np.indices((4, 4, 4)).T.reshape(
        -1, 3
    )
    coords = la.voxelize(points.astype("f4"), config).coords
    assert (coords[:, ::-1] < np.round((highs - lows) / config.voxel_size)).all()
    assert la.voxelize(np.float32([lows]), config).coords.tolist() == [[0, 0, 0]]


def test_map_coordinates_and_memory(rng):
    east, north = 691_000, 5_334_000
    span = {"x": [east, east + 1000], "y": [north, north + 1000]}
    config = small_config(range=span, voxel_size=[0.05, 0.05, 0.05], stride=20)
    cells = rng.integers(0, 120, (1000, 3)) * [150, 150, 1]
    points = (cells + 0.5) * 0.05 + [east, north, -3]
    la.voxelize(points, config, 5)
    tracemalloc.start()
    found = la.voxelize(points, config, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(found.coords[found.voxel_of], cells[:, ::-1]) and peak < 500_000
    assert np.array_equal(found.points[0, 0], points[0])


def test_nothing_and_mistakes():
    assert la.voxelize(np.empty((0, 4), "f4"), "kitti", 32).points.shape == (0, 32, 4)
    assert la.voxelize([[1, 0, 0]], "kitti", 32, 0).voxel_of.tolist() == [-1]
    for given, message in [
        (([[1, 0, 0], [1, np.nan, 0]], "kitti"), "points, row 1, column 1"),
        (([[1, 0]], "kitti"), "points must have shape"),
        (([[1, 0, 0]], "kitti", -1), "max_points must be"),
        (([[1, 0, 0]], "kitti", 2**31), "over the limit"),
    ]:
        with pytest.raises(ValueError, match=message):
            la.voxelize(*given)
