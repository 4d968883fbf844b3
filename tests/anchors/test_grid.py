import itertools
import pickle

import numpy as np
import pytest

import lidaranchors as la
from tests.twins import small_config


def test_anchors_equal_plain_loops():
    car = {"scales": [1, 2], "aspect_ratios": [1, 4], "sizes": [[4, 2, 1]], "yaws_deg": [0]}
    config = small_config(
        stride=[4, 8], level_scales=[1, 3], classes={"Car": car, "Person": {"strides": [4]}}
    )
    cars = [(4, 2, 1, 0, -1), (8, 1, 1, 0, -1), (8, 4, 2, 0, -1), (16, 2, 2, 0, -1)]
    people = [(0.8, 0.6, 1.7, np.pi / 6, -1.2), (0.8, 0.6, 1.7, np.pi / 6, -0.2)]
    expected = [
        [x, y, bottom + scale * size[2] / 2, *np.multiply(size, scale), yaw]
        for cell, scale, priors in [(1, 1, cars + people), (2, 3, cars)]
        for y, x in itertools.product(np.r_[-6:6:cell] + cell / 2, np.r_[-8:8:cell] + cell / 2)
        for *size, yaw, bottom in priors
    ]
    np.testing.assert_allclose(la.AnchorGrid(config).anchors, expected, atol=1e-6)


@pytest.mark.parametrize("row_order", ["by_cell", "by_anchor"])
@pytest.mark.parametrize("heads", [None, [["Person"], ["Car"]]])
def test_an_anchor_follows_from_its_row(row_order, heads):
    plain = la.AnchorGrid(small_config(stride=np.int64(2)))
    assert np.array_equal(plain.anchors_at(mask := plain.anchors[:, 0] > 7), plain.anchors[mask])
    grid = la.AnchorGrid(small_config(stride=[2, 4], row_order=row_order, heads=heads))
    assert np.array_equal(grid.anchors_at(np.arange(len(grid))), grid.anchors)


@pytest.mark.parametrize(
    ("placement", "ends"),
    [("centres", (-7.75, 7.75)), ("edge_to_edge", (-8, 8)), ("corners", (-8, 7.5))],
)
def test_placement(placement, ends):
    assert tuple(la.AnchorGrid(small_config(placement=placement)).anchors[[0, -1], 0]) == ends


def test_is_immutable_and_pickles_small():
    grid = la.AnchorGrid("kitti")
    assert grid.anchors.dtype == np.float32 and not grid.anchors.flags.writeable
    with pytest.raises(AttributeError):
        grid.anchors = None
    assert len(pickle.dumps(grid)) < 10_000
    assert pickle.loads(pickle.dumps(grid)).config == grid.config
