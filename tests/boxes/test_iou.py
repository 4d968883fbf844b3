import json

import numpy as np
import pytest

import lidaranchors as la
from tests.twins import every_iou, footprint, random_boxes, shapely_iou

BOX = [0, 0, 0, 4, 2, 1, 0]
BOTH = pytest.mark.parametrize("function", [la.iou_bev, la.iou_3d])


@BOTH
def test_reference_pairs(shared, function):
    pairs = np.load(shared / "reference/iou_pairs.npz")
    exact = pairs[function.__name__]
    fits_float32 = ~np.isin(pairs["family"], ["slivers", "map_coordinates"])
    for a, b in [(pairs["a"], pairs["b"]), (pairs["b"], pairs["a"])]:
        found = function(a, b, paired=True)
        assert np.abs(found - exact).max() < 1e-9
        assert (found[exact == 0] == 0).all()
        narrow = function(a.astype("f4"), b.astype("f4"), paired=True)
        assert narrow.dtype == np.float32
        assert np.abs(narrow - exact)[fits_float32].max() < 1e-6
        for rows in np.split(np.arange(len(a)), 22):
            assert np.abs(function(a[rows], b[rows]).diagonal() - exact[rows]).max() < 1e-9


@BOTH
def test_failures_reported_against_other_libraries(shared, function):
    for report in json.loads((shared / "reference/iou_reports.json").read_text()):
        exact = report[function.__name__]
        for a, b in [(report["a"], report["b"]), (report["b"], report["a"])]:
            found = function([a], [b])[0, 0]
            assert abs(found - exact) < 1e-9
            assert (found == 0) == (exact == 0)


@BOTH
def test_matches_shapely(rng, function):
    a, b = random_boxes(rng, 60, 10), random_boxes(rng, 45, 10)
    expected = shapely_iou(a, b, with_height=function is la.iou_3d)
    np.testing.assert_allclose(function(a, b), expected, rtol=0, atol=1e-12)
    assert ((function(a, b) == 0) == (expected == 0)).all()


@pytest.mark.parametrize("counts", [(1, 700), (700, 1), (900, 1200), (5000, 30), (0, 4), (4, 0)])
def test_neighbour_search_misses_nothing(rng, counts):
    a, b = (random_boxes(rng, count, 90) for count in counts)
    for boxes in (a, b):
        boxes[:, 3:5] *= np.exp(rng.normal(0, 1.5, (len(boxes), 1)))
        boxes[::50, :2] += 1e9
    assert np.array_equal(la.iou_bev(a, b), every_iou(a, b))


@BOTH
def test_invariants(rng, function):
    a, b = random_boxes(rng, 3000, 4), random_boxes(rng, 3000, 4)
    expected = function(a, b, paired=True)

    def turned(boxes, angle):
        xy = (boxes[:, 0] + 1j * boxes[:, 1]) * np.exp(1j * angle)
        return np.column_stack([xy.real, xy.imag, boxes[:, 2:6], boxes[:, 6] + angle])

    shift, half_turn = np.array([3e3, -7e3, 50, 0, 0, 0, 0]), np.eye(7)[6] * np.pi
    for first, second in [
        (b, a),
        (a + shift, b + shift),
        (turned(a, 0.83), turned(b, 0.83)),
        (a + half_turn, b - 101 * half_turn),
        (a[:, [0, 1, 2, 4, 3, 5, 6]] + half_turn / 2, b),
    ]:
        np.testing.assert_allclose(function(first, second, paired=True), expected, atol=1e-10)
    assert (function(a, a, paired=True) == 1).all()
    assert expected.min() >= 0 and expected.max() <= 1


def test_huge_yaw():
    huge, small = ([[*BOX[:6], yaw]] for yaw in (1e15, np.arctan2(np.sin(1e15), np.cos(1e15))))
    assert la.iou_bev(huge, small)[0, 0] == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("other", [[4, 0, 0, 4, 2, 1, 0], [0, 0, 0, 0, 2, 1, 1], [0] * 7])
def test_touching_and_empty_boxes_give_zero(other):
    assert la.iou_bev([BOX, other], [other], paired=False)[0, 0] == 0
    assert la.iou_bev([[0] * 7], [[0] * 7], paired=True)[0] == 0


def test_any_dtype_and_layout(rng):
    boxes = random_boxes(rng, 20, 8, (1, 5)).round()
    expected = la.iou_bev(boxes, boxes)
    frozen = boxes.copy()
    frozen.flags.writeable = False
    wide = np.hstack([boxes, boxes])
    forms = [boxes.tolist(), boxes.astype("i2"), boxes.astype(">f8"), np.asfortranarray(boxes)]
    for form in [*forms, frozen, wide, wide[:, :7]]:
        assert np.array_equal(la.iou_bev(form, form), expected)
    assert la.iou_bev([], boxes).shape == (0, 20)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([BOX, [0, np.nan, 0, 1, 1, 1, 0]], "b, row 1, column 1: nan"),
        ([BOX, [0, 0, 0, np.inf, 1, 1, 0]], "b, row 1, column 3: inf"),
        ([[0, 0, 0, 1, -1, 1, 0]], "b, row 0, column 4: -1.0 is a negative size"),
        (BOX, r"b must have shape \(N, 7\)"),
        ([BOX, [1]], "b must be a rectangular"),
        ([["x"] * 7], "b must hold real numbers"),
    ],
)
def test_bad_boxes(bad, message):
    with pytest.raises(ValueError, match=message):
        la.iou_bev([BOX], bad)


def test_sizes_are_checked():
    with pytest.raises(ValueError, match="as many boxes"):
        la.iou_3d([BOX], [BOX, BOX], paired=True)
    with pytest.raises(ValueError, match="over the limit"):
        la.iou_bev(np.ones((40_000, 7)), np.ones((40_000, 7)))


def test_intersections_against_shapely(rng):
    a, b = random_boxes(rng, 40, 8), random_boxes(rng, 40, 8)
    areas = np.array([[footprint(one).intersection(footprint(two)).area for two in b] for one in a])
    tops = np.minimum.outer(a[:, 2] + a[:, 5] / 2, b[:, 2] + b[:, 5] / 2)
    bottoms = np.maximum.outer(a[:, 2] - a[:, 5] / 2, b[:, 2] - b[:, 5] / 2)
    volumes = areas * (tops - bottoms).clip(0)
    for function, expected in ((la.intersection_bev, areas), (la.intersection_3d, volumes)):
        np.testing.assert_allclose(function(a, b), expected, atol=1e-9)
        np.testing.assert_allclose(function(a, b, paired=True), expected.diagonal(), atol=1e-9)
