import numpy as np
import pytest

import lidaranchors as la
from tests.twins import every_iou, greedy, random_boxes


@pytest.fixture(params=[3, 25, 200], ids=["crowded", "busy", "sparse"])
def scene(request, rng):
    boxes = random_boxes(rng, 600, request.param)
    boxes[::40, 3:5] *= 12
    boxes[5], boxes[7, 3], boxes[9, 0] = boxes[6], 0, 1e12
    return boxes, rng.integers(0, 50, 600) / 50, rng.integers(0, 3, 600)


@pytest.mark.parametrize("threshold", [0, 0.01, 0.3, 0.7, 0.99, 1])
@pytest.mark.parametrize(("metric", "function"), [("bev", la.iou_bev), ("3d", la.iou_3d)])
def test_equals_plain_greedy(scene, threshold, metric, function):
    boxes, scores, _ = scene
    kept = la.nms(boxes, scores, threshold, metric=metric)
    assert kept.dtype == np.int64
    assert kept.tolist() == greedy(every_iou(boxes, boxes, function) > threshold, scores)


def test_per_class_thresholds_and_cap(scene):
    boxes, scores, classes = scene
    thresholds = np.array([0.0, 0.2, 0.6])
    same = classes[:, None] == classes
    expected = greedy(same & (every_iou(boxes, boxes) > thresholds[classes]), scores)
    assert la.nms(boxes, scores, thresholds, classes).tolist() == expected
    assert la.nms(boxes, scores, thresholds, classes, max_keep=9).tolist() == expected[:9]
    expected = greedy(same & (every_iou(boxes, boxes) > 0.2), scores)
    assert la.nms(boxes, scores, 0.2, classes * 10**12).tolist() == expected


@pytest.mark.parametrize("distance", [0, 0.5, 4])
def test_centre_distance(scene, distance):
    boxes, scores, _ = scene
    near = np.linalg.norm(boxes[:, None, :2] - boxes[:, :2], axis=2) <= distance
    assert la.nms(boxes, scores, distance, metric="centre_distance").tolist() == greedy(
        near, scores
    )


def test_threshold_is_strict():
    boxes = [[0, 0, 0, 3, 1, 1, 0], [1, 0, 0, 3, 1, 1, 0]]
    assert la.nms(boxes, [1, 1], 0.5).tolist() == [0, 1]
    assert la.nms(boxes, [1, 1], 0.4999).tolist() == [0]


def test_soft_nms_equals_plain_loop(scene):
    boxes, scores, classes = scene
    decay = np.exp(-((every_iou(boxes, boxes) * (classes[:, None] == classes)) ** 2) / 0.3)
    live, expected = scores.copy(), []
    while live.max() >= 0.05:
        best = live.argmax()
        expected.append((best, live[best]))
        live *= decay[best]
        live[best] = -1
    kept, decayed = la.soft_nms(boxes, scores, sigma=0.3, min_score=0.05, classes=classes)
    np.testing.assert_allclose(np.column_stack([kept, decayed]), expected)


def test_empty():
    assert la.nms([], [], 0.5).shape == la.soft_nms([], [])[0].shape == (0,)
    assert la.nms(np.ones((2, 7)), [1, 2], 0.5, max_keep=0).shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [1, np.nan]}, "scores, row 1"),
        ({"scores": [1]}, r"scores must have shape \(2,\)"),
        ({"iou_threshold": 50}, "iou_threshold must be from 0 to 1"),
        ({"iou_threshold": [0.5]}, "classes must be given"),
        ({"iou_threshold": [0.5], "classes": [0, 1]}, "classes, row 1"),
        ({"classes": [0.5, 1]}, "classes, row 0"),
        ({"max_keep": -1}, "max_keep"),
        ({"metric": "2d"}, "metric must be one of"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        la.nms(**{"boxes": np.ones((2, 7)), "scores": [1, 2], "iou_threshold": 0.5, **change})


def test_voting_equals_a_slow_twin(rng):
    boxes, scores, classes = random_boxes(rng, 300, 12), rng.random(300), rng.integers(0, 2, 300)
    boxes[:, 6] /= 10
    kept, ious = la.nms(boxes, scores, 0.1, classes), every_iou(boxes, boxes)
    weights = (ious * scores * (ious >= 0.3) * (classes[:, None] == classes))[kept]
    expected = weights @ boxes / weights.sum(axis=1, keepdims=True)
    # The same voters, written with other headings, cast the same votes.
    others = np.setdiff1d(range(300), kept)
    boxes[others[::2], 6] += np.pi
    boxes[others[::3]] = boxes[others[::3]][:, [0, 1, 2, 4, 3, 5, 6]] + np.eye(7)[6] * np.pi / 2
    found = la.vote_boxes(boxes, scores, kept, 0.3, classes=classes)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    with pytest.raises(ValueError, match="cannot be negative"):
        la.vote_boxes(boxes, -scores, kept)
