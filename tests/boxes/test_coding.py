import numpy as np
import pytest

import lidaranchors as la
from tests.twins import angle_gap, random_boxes


def test_known_offsets():
    box, anchor = [[6, -4, 2, 8, 1.5, 2, 1.0, 3, -1]], [[1, 1, 1, 4, 3, 2, 0.25]]
    extent = [1, -1, 0.5, np.log(2), np.log(0.5), 0]
    np.testing.assert_allclose(la.encode(box, anchor), [[*extent, 0.75, 3, -1]])
    turn = [np.cos(1) - np.cos(0.25), np.sin(1) - np.sin(0.25)]
    np.testing.assert_allclose(la.encode(box, anchor, sincos=True), [[*extent, *turn, 3, -1]])


@pytest.mark.parametrize("sincos", [False, True])
def test_round_trip_with_velocity(rng, sincos):
    boxes, anchors = (np.hstack([random_boxes(rng, 99), rng.normal(size=(99, 2))]) for _ in "ab")
    decoded = la.decode(la.encode(boxes, anchors, sincos=sincos), anchors, sincos=sincos)
    np.testing.assert_allclose(decoded, boxes, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("sincos", [False, True])
@pytest.mark.parametrize(("offset", "bins"), [(np.pi / 4, 2), (0, 2), (-np.pi / 2, 2), (0.3, 5)])
def test_headings_on_a_bin_edge_survive(rng, dtype, sincos, offset, bins):
    edges = np.append(offset + np.arange(-2 * bins, 2 * bins) * 2 * np.pi / bins, [np.pi, -np.pi])
    yaws = (edges[:, None] + [0, 1e-16, -1e-16, 1e-7, -1e-7, 0.1]).repeat(20)
    boxes, anchors = (random_boxes(rng, len(yaws)).astype(dtype) for _ in "ab")
    boxes[:, 6] = yaws
    options = {"sincos": sincos, "offset": offset, "bins": bins}
    deltas = la.encode(boxes, anchors, sincos=sincos)
    direction = la.encode_direction(deltas, anchors, **options)
    found = la.decode(deltas, anchors, direction=direction, **options)[:, 6].astype(float)
    assert angle_gap(found, yaws).max() < 1e-5
    assert (found >= -np.pi).all() and (found < np.pi).all()


def test_direction_mends_a_half_turn():
    anchors = [[0, 0, 0, 4, 2, 1, 0]]
    flipped = [[0, 0, 0, 0, 0, 0, 2 - np.pi]]
    assert la.decode(flipped, anchors, direction=[0])[0, 6] == pytest.approx(2)


def test_everything_stays_finite():
    anchors = np.ones((1, 7), "f4")
    assert np.isfinite(la.decode(np.full((1, 7), 1e4, "f4"), anchors)).all()
    assert np.isfinite(la.encode(np.zeros((1, 7)), anchors)).all()
    with pytest.raises(ValueError, match="anchors must have 2 rows"):
        la.encode(np.ones((2, 7)), anchors)
