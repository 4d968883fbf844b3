import pickle

import numpy as np
import pytest

import lidaranchors as la
from tests.config import centerpoint
from tests.twins import angle_gap, every_iou, greedy, random_boxes

PRESET = "openpcdet-waymo-centerpoint"


def test_recorded_targets(shared):
    recording, grid = np.load(shared / f"reference/{PRESET}.npz"), la.CenterGrid(PRESET)
    for k in range(recording["frames"]):
        targets = grid.assign(recording[f"{k}/boxes"], recording[f"{k}/classes"])
        np.testing.assert_allclose(targets.heatmap, recording[f"{k}/heatmap"], atol=1e-6)
        np.testing.assert_allclose(targets.regression, recording[f"{k}/regression"], atol=1e-4)
        assert np.array_equal(targets.cell, recording[f"{k}/cell"])


def test_imports(run):
    assert la.load_config(centerpoint.openpcdet()) == la.load_config(PRESET)
    assert "188 x 188 cells of 0.8 x 0.8 m" in run("config", PRESET)[1]
    with pytest.raises(ValueError, match="for a CenterGrid"):
        la.AnchorGrid(PRESET)
    theirs = centerpoint.mmdet3d()
    theirs["model"]["pts_bbox_head"]["norm_bbox"] = False
    with pytest.raises(ValueError, match="norm_bbox"):
        la.load_config(theirs)


def test_the_frameworks_habits():
    boxes = [
        [0, 0, 0, 16, 8, 2, 0.3, 1, 2],
        [99, 0, 0, 4, 2, 2, 0, 0, 0],
        [5, 5, 0, 0, 1, 1, 0, 0, 0],
    ]
    first, second = (
        la.CenterGrid(c).assign(boxes, [0] * 3) for c in (PRESET, centerpoint.mmdet3d())
    )
    np.testing.assert_allclose(first.regression[0, 6:], [np.cos(0.3), np.sin(0.3)])
    np.testing.assert_allclose(second.regression[0, 6:], [np.sin(0.3), np.cos(0.3), 1, 2])
    assert (first.box_index.tolist(), second.box_index.tolist()) == ([0, 1], [0])
    assert np.count_nonzero(second.heatmap) == 13 * 13  # 20 x 10 cells have a radius of 6


@pytest.mark.parametrize("config", ["kitti", PRESET, centerpoint.mmdet3d()])
def test_perfect_predictions_return_the_labels(rng, config):
    grid = pickle.loads(pickle.dumps(la.CenterGrid(config)))
    boxes = np.c_[random_boxes(rng, 6), rng.normal(size=(6, 2))]
    boxes[:, 0], classes = np.arange(4, 50, 8), np.arange(6) % len(grid.config.classes)
    targets = grid.assign(boxes, classes)
    logits, width = np.where(targets.heatmap == 1, 5.0, -5), targets.regression.shape[1]
    regression = np.zeros((width, *grid.shape))
    regression.reshape(width, -1)[:, targets.cell] = targets.regression.T
    found = grid.detect([logits[task] for task in grid.tasks], [regression] * len(grid.tasks))
    order = np.argsort(found.boxes[:, 0])
    np.testing.assert_allclose(found.boxes[order], boxes[:, : width - 1], atol=1e-5)
    assert np.array_equal(found.classes[order], classes)
    assert not grid.assign([], []).heatmap.any()


@pytest.mark.parametrize("nms_type", ["rotate", "circle"])
def test_decoding_equals_a_plain_twin(rng, nms_type):
    grid, expected = la.CenterGrid(centerpoint.mmdet3d(nms_type)), []
    logits = [rng.normal(-6, 1.5, (1, len(task), 128, 128)).astype("f4") for task in grid.tasks]
    maps = [
        rng.normal(0.5, 1, (1, 10, 128, 128)).astype("f4")
        * np.where(np.arange(10) == 2, 6, 1)[:, None, None]
        for _ in logits
    ]
    for task, scores, values, radius in zip(
        grid.tasks, logits, maps, [4, 12, 10, 1, 0.85, 0.175], strict=True
    ):
        best = np.argsort(-scores.ravel())[:500]
        classes, y, x = np.unravel_index(best, scores.shape[1:])
        r, sure = values[0, :, y, x], 1 / (1 + np.exp(-scores.ravel()[best]))
        xy = (np.c_[x, y] + r[:, :2]) * 0.8 - 51.2
        rows = np.c_[
            xy,
            r[:, 2],
            np.exp(r[:, 3:6]),
            np.arctan2(r[:, 6], r[:, 7]),
            r[:, 8:],
            sure,
            np.array(task)[classes],
        ]
        rows = rows[(sure > 0.1) & (np.abs(r[:, 2]) <= 10)]
        near = ((rows[:, None, :2] - rows[:, :2]) ** 2).sum(axis=2) <= radius
        rivals = near if nms_type == "circle" else every_iou(rows, rows) > 0.2
        expected += rows[greedy(rivals, rows[:, 9])[:83]].tolist()
    expected, (found,) = (
        np.array(sorted(expected, key=lambda row: -row[9])),
        grid.detect(logits, maps),
    )
    np.testing.assert_allclose(np.c_[found.boxes, found.scores, found.classes], expected, atol=1e-4)
    assert len(found) > 300 and angle_gap(found.boxes[:, 6], expected[:, 6]).max() < 1e-5
