import tracemalloc

import numpy as np
import pytest

import lidaranchors as la
from tests.twins import dense_assign, dense_ious, random_boxes, small_config


def scene(rng, count, spread):
    classes = rng.integers(0, 2, count)
    boxes = random_boxes(rng, count, spread)
    typical = np.array([[3.8, 1.7, 1.5], [0.8, 0.6, 1.7]])[classes]
    boxes[:, 3:6] = typical * np.exp(rng.normal(0, 0.3, (count, 3)))
    return boxes, classes


def assert_equals_twin(grid, boxes, classes):
    targets = grid.assign(boxes, classes)
    owner, ious = dense_assign(grid, boxes, classes)
    assert np.array_equal(targets.positive, np.flatnonzero(owner >= 0))
    assert np.array_equal(targets.ignored, np.flatnonzero(owner == -2))
    assert np.array_equal(targets.box_index, owner[owner >= 0])
    assert np.array_equal(targets.classes, classes[targets.box_index])
    np.testing.assert_allclose(targets.iou, ious[targets.positive, targets.box_index], atol=1e-6)
    expected = la.encode(boxes[targets.box_index], grid.anchors[targets.positive])
    np.testing.assert_allclose(targets.deltas, expected, atol=1e-6)


@pytest.mark.parametrize("iou", ["bev", "3d", "nearest_axis"])
@pytest.mark.parametrize("forced", ["own_anchor", "best_box", "last_box", "none"])
@pytest.mark.parametrize("scope", ["own_class", "any_class", "pooled"])
def test_equals_dense_twin(rng, iou, forced, scope):
    grid = la.AnchorGrid(small_config(matching={"iou": iou, "forced": forced, "scope": scope}))
    for count, spread in [(1, 5), (12, 22), (25, 4)]:
        assert_equals_twin(grid, *scene(rng, count, spread))


@pytest.mark.parametrize(
    "changes",
    [
        {"region": [[-8, 0], [8, -6], [8, 6]], "stride": [2, 4]},
        {"region": [[-8, 0], [8, -6], [8, 6]], "row_order": "by_anchor"},
        {"stride": [2, 4, 8], "level_scales": [1, 1.5, 2]},
        {"row_order": "by_anchor", "placement": "edge_to_edge"},
        {"shared_anchors": [{"sizes": [[2, 1, 1]], "bottom_z": 0, "yaws_deg": [10, 70, 130]}]},
        {"matching": {"forced": "last_box"}, "classes": {"Car": {"min_forced_iou": 0.45}}},
    ],
)
def test_other_layouts(rng, changes):
    assert_equals_twin(la.AnchorGrid(small_config(**changes)), *scene(rng, 20, 18))


def test_odd_boxes(rng):
    boxes = np.array(
        [
            [0, 0, 0, 90, 90, 2, 0.3],
            [1, 1, 0, 0.01, 0.01, 1, 0],
            [2, 2, 0, 0, 0, 0, 0],
            [1e20, 0, 0, 4, 2, 1, 0],
            [9.6, 0, 0, 4, 2, 1, 0.5],
            [0, 0, 0, 30, 0.05, 1, 1],
        ]
    )
    assert_equals_twin(la.AnchorGrid(small_config()), boxes, np.array([0, 1, 0, 0, 0, 1]))


def test_as_many_boxes_get_an_anchor_as_can(rng):
    def can_place(box, overlaps, holders, seen):
        for row in set(np.flatnonzero(overlaps[:, box])) - seen:
            seen.add(row)
            if row not in holders or can_place(holders[row], overlaps, holders, seen):
                holders[row] = box
                return True
        return False

    grid = la.AnchorGrid(small_config(stride=4))
    for count in [5, 15, 25, 40, 60] * 4:
        boxes, classes = random_boxes(rng, count, 3, (0.2, 1.0)), np.ones(count, int)
        overlaps, holders = dense_ious(grid, boxes, classes) > 0, {}
        most = sum(can_place(box, overlaps, holders, set()) for box in range(count))
        targets = grid.assign(boxes, classes)
        assert len(set(targets.box_index)) == most
        assert overlaps[targets.positive, targets.box_index].all()
        assert not set(targets.positive) & set(targets.ignored)


def test_duplicates_each_keep_an_anchor():
    targets = la.AnchorGrid("kitti").assign([[9, 1, -1, 0.5, 0.4, 1.7, 0.2]] * 3, [1] * 3)
    assert set(targets.box_index) == {0, 1, 2}


def test_dense(rng):
    grid = la.AnchorGrid(small_config())
    boxes, classes = scene(rng, 10, 12)
    targets, (owner, _) = grid.assign(boxes, classes), dense_assign(grid, boxes, classes)
    dense = targets.dense()
    assert np.array_equal(
        dense.labels, np.where(owner >= 0, classes[owner] + 1, -1 * (owner == -2))
    )
    assert np.array_equal(dense.deltas[owner >= 0], targets.deltas)
    assert not dense.deltas[owner < 0].any()
    expected = (boxes[owner, 6] - np.pi / 4) % (2 * np.pi) // np.pi * (owner >= 0)
    assert np.array_equal(dense.direction, expected)


def test_names_empty_frames_and_mistakes():
    grid = la.AnchorGrid(small_config(classes={"Car": {"labels": ["Van", "vehicle.*"]}}))
    boxes = [[x, 0, 0, 3, 2, 1, 0] for x in (-5, 0, 5)]
    targets = grid.assign(boxes, ["VAN", "person", "vehicle.bus"])
    assert dict(zip(targets.box_index, targets.classes, strict=True)) == {0: 0, 1: 1, 2: 0}
    assert not grid.assign([], []).dense().labels.any()
    for classes in (["Car", "Tram", "Car"], [0, 2, 0], [0, -1, 0]):
        with pytest.raises(ValueError, match="classes, row 1"):
            grid.assign(boxes, classes)


def test_velocity_rides_along_unless_the_config_fixes_the_columns():
    box = [[0, 0, 0, 4, 2, 1, 0, 5, 6]]
    assert (la.AnchorGrid(small_config()).assign(box, [0]).deltas[:, 7:] == [5, 6]).all()
    fixed = la.AnchorGrid(small_config(coding={"extra_columns": 1}))
    assert fixed.assign(box, [0]).deltas.shape[1] == 8
    assert fixed.assign(np.zeros((0, 7)), []).deltas.shape == (0, 8)
    with pytest.raises(ValueError, match=r"boxes must have shape \(N, 8\)"):
        fixed.assign([box[0][:7]], [0])


def test_memory_follows_the_boxes(rng):
    span = [-74.88, 74.88]
    grid = la.AnchorGrid(la.load_config("kitti").replace(range={"x": span, "y": span}))
    boxes, classes = scene(rng, 100, 140)
    grid.assign(boxes, classes)
    tracemalloc.start()  # Numba allocates through Python, so this sees the kernels too
    grid.assign(boxes, classes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(grid) == 1_314_144 and 50_000 < peak < 10_000_000
