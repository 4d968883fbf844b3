import numpy as np
import pytest
import shapely

import lidaranchors as la
from tests.twins import footprint, random_boxes


@pytest.mark.parametrize("giants", [0, 1, 30])
def test_points_match_shapely(rng, giants):
    boxes, points = random_boxes(rng, 60, 30), rng.uniform(-16, 16, (5000, 4)) * [1, 1, 0.2, 1]
    boxes[60 - giants :, 3:5] *= 1e6
    boxes[3, 0] = 1e15
    inside = np.array([shapely.contains_xy(footprint(box), *points.T[:2]) for box in boxes])
    inside &= np.abs(points[:, 2] - boxes[:, 2:3]) <= boxes[:, 5:6] / 2
    assert np.array_equal(la.count_points(points, boxes), inside.sum(axis=1))
    first = np.where(inside.any(axis=0), inside.argmax(axis=0), -1)
    assert np.array_equal(la.points_in_boxes(points, boxes), first)


def test_no_points_or_no_boxes():
    assert la.points_in_boxes([[0, 0, 0]], []).tolist() == [-1]
    assert la.count_points([], np.ones((2, 7))).tolist() == [0, 0]


def test_corners_match_shapely(rng):
    boxes = random_boxes(rng, 20)
    for box, points in zip(boxes, la.corners(boxes), strict=True):
        ring = shapely.Polygon(points[:4, :2])
        assert ring.exterior.is_ccw and ring.hausdorff_distance(footprint(box)) < 1e-12
        np.testing.assert_allclose(points[4:] - points[:4], [[0, 0, box[5]]] * 4)
        assert points[:, 2].mean() == pytest.approx(box[2])


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("openpcdet", [1, 2, 3, 4, 2, 1, 0.5, 9]),
        ("mmdet3d", [1, 2, 2.5, 4, 2, 1, 0.5, 9]),
        ("mmdet3d_0x", [1, 2, 2.5, 2, 4, 1, -0.5 - np.pi / 2, 9]),
        ("second", [1, 2, 3, 2, 4, 1, -0.5 - np.pi / 2, 9]),
    ],
)
def test_conventions(name, theirs):
    ours = [[1, 2, 3, 4, 2, 1, 0.5, 9]]
    np.testing.assert_allclose(la.convert_boxes(ours, target=name), [theirs])
    np.testing.assert_allclose(la.convert_boxes([theirs], source=name), ours)


def test_all_pairs_of_point_and_box(rng):
    boxes, points = random_boxes(rng, 30, 8), rng.uniform(-6, 6, (4000, 3))
    inside = [
        shapely.intersects_xy(footprint(box), points[:, :2])
        & (np.abs(points[:, 2] - box[2]) <= box[5] / 2)
        for box in boxes
    ]
    assert np.sum(inside, axis=0).max() > 2
    np.testing.assert_array_equal(la.point_box_pairs(points, boxes), np.nonzero(inside)[::-1])
