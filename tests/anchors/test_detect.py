import numpy as np
import pytest

import lidaranchors as la
from tests.twins import (
    angle_gap,
    as_maps,
    every_iou,
    greedy,
    in_region,
    perfect_output,
    small_config,
)


def noisy_output(rng, grid, frames=1):
    shape = (frames, len(grid))
    logits = rng.normal(-5, 1.7, (*shape, 2)).round(1).astype("f4")  # rounded, to make ties
    return logits, rng.normal(0, 0.2, (*shape, 7)).astype("f4"), rng.normal(size=(*shape, 2))


def slow_detect(grid, logits, deltas, directions):
    rules = grid.config.detection
    scores = 1 / (1 + np.exp(-logits.astype(float)))
    allowed = scores >= rules.score_threshold
    if rules.candidates == "best_class":
        allowed &= np.arange(2) == scores.argmax(axis=1)[:, None]
    if rules.first == "top_k":
        for place in grid.maps:
            ranked = np.argsort(-scores[place.rows].max(axis=1), kind="stable")
            allowed[place.first_row + ranked[rules.top_k :]] = False
    rows, classes = np.nonzero(allowed)
    order = np.argsort(-scores[rows, classes], kind="stable")
    rows, classes = rows[order], classes[order]
    groups = classes * (not rules.nms_across_classes)
    if rules.first == "threshold":
        within = np.tril(groups[:, None] == groups).sum(axis=1) <= rules.top_k
        rows, classes, groups = rows[within], classes[within], groups[within]
    boxes = la.decode(deltas[rows], grid.anchors[rows].astype(float))
    boxes[:, 6] = (boxes[:, 6] - np.pi / 4) % np.pi + np.pi / 4 + np.pi * directions[rows].argmax(1)
    rivals = (groups[:, None] == groups) & (every_iou(boxes, boxes) > rules.nms_threshold)
    kept = np.array(greedy(rivals, scores[rows, classes]))
    rank = np.tril(classes[kept, None] == classes[kept]).sum(axis=1)
    kept = kept[rank <= (rules.max_per_class or np.inf)][: rules.max_detections]
    return boxes[kept], scores[rows, classes][kept], classes[kept]


def assert_same(found, boxes, scores, classes):
    assert np.array_equal(found.classes, classes)
    np.testing.assert_allclose(found.scores, scores, atol=1e-6)
    np.testing.assert_allclose(found.boxes[:, :6], boxes[:, :6], atol=1e-5)
    assert angle_gap(found.boxes[:, 6], boxes[:, 6]).max() < 1e-5


@pytest.mark.parametrize("candidates", ["best_class", "every_class"])
@pytest.mark.parametrize("first", ["threshold", "top_k"])
@pytest.mark.parametrize(
    "more", [{"nms_across_classes": True}, {"max_per_class": 9}, {"max_detections": 20}]
)
def test_equals_slow_twin(rng, candidates, first, more):
    rules = {"candidates": candidates, "first": first, "top_k": 120, **more}
    grid = la.AnchorGrid(small_config(stride=[2, 4], detection=rules))
    output = [part[0] for part in noisy_output(rng, grid)]
    assert_same(grid.detect(*output), *slow_detect(grid, *output))


@pytest.mark.parametrize("row_order", ["by_cell", "by_anchor"])
@pytest.mark.parametrize("stride", [2, [2, 4]])
def test_every_layout_gives_the_same(rng, row_order, stride):
    grid = la.AnchorGrid(small_config(stride=stride, row_order=row_order))
    rows = noisy_output(rng, grid, frames=3)
    maps = [as_maps(grid, part) for part in rows]
    channels_last = [
        [np.moveaxis(np.moveaxis(m, 1, 3).copy(), 3, 1) for m in part] for part in maps
    ]
    per_level = [[part[:, place.rows] for place in grid.maps] for part in rows]
    forms = [rows, maps, channels_last, per_level, [maps[0], rows[1].astype(float), maps[2]]]
    if stride == 2:
        forms += [[part[0] for part in maps], [part[0].tolist() for part in maps]]
    for form in forms:
        for frame, found in enumerate(grid.detect(*form)):
            alone = grid.detect(*(part[frame] for part in rows))
            assert_same(found, alone.boxes, alone.scores, alone.classes)


@pytest.mark.parametrize("yaw", ["residual", "sincos"])
def test_perfect_predictions_return_the_labels(yaw):
    grid = la.AnchorGrid(la.load_config("kitti").replace(coding={"yaw": yaw}))
    yaws = np.arange(-4, 5) * np.pi / 4
    boxes = np.array([[6 + 6 * k, 0, -1, 4, 1.7, 1.5, turn, k, -k] for k, turn in enumerate(yaws)])
    found = grid.detect(*perfect_output(grid, grid.assign(boxes, [0] * 9)))
    ordered = found.boxes[np.argsort(found.boxes[:, 0])].astype(float)
    np.testing.assert_allclose(np.delete(ordered, 6, 1), np.delete(boxes, 6, 1), atol=1e-5)
    assert angle_gap(ordered[:, 6], yaws).max() < 1e-5
    assert (ordered[:, 6] >= -np.pi).all() and (ordered[:, 6] < np.pi).all()


def test_nothing_is_detected_outside_the_region(rng):
    plain = la.AnchorGrid(small_config(detection={"top_k": 30}))
    grid = la.AnchorGrid(plain.config.replace(region=[[-8, 0], [8, -6], [8, 6]]))
    logits, deltas, directions = (part[0] for part in noisy_output(rng, grid))
    silenced = np.where(in_region(grid)[:, None], logits, -9)
    assert_same(
        grid.detect(logits, deltas, directions), *slow_detect(plain, silenced, deltas, directions)
    )
    with pytest.raises(ValueError, match="region: not a proper polygon"):
        small_config(region=[[0, 0], [1, 1], [1, 0], [0, 1]])


def test_nms_options_reach_detect(rng):
    def detect(**changes):
        return la.AnchorGrid(small_config(**changes)).detect(*output)[0]

    output = noisy_output(rng, la.AnchorGrid(small_config()))
    raw = detect(detection={"nms_threshold": 1})
    kept = la.nms(raw.boxes, raw.scores, [3.0, 1.01], raw.classes, metric="centre_distance")
    found = detect(
        detection={"nms": "centre_distance", "nms_threshold": 3},
        classes={"Person": {"nms_threshold": 1.01}},
    )
    assert np.array_equal(found.boxes, raw.boxes[kept])
    _, scores = la.soft_nms(raw.boxes, raw.scores, classes=raw.classes, min_score=0.1)
    np.testing.assert_allclose(detect(detection={"soft_nms_sigma": 0.5}).scores, scores, atol=1e-5)


@pytest.mark.parametrize(("strict", "count"), [(False, 1), (True, 0)])
def test_score_exactly_on_the_threshold(strict, count):
    rules = {"score_threshold": 0.5, "strict_threshold": strict}
    grid = la.AnchorGrid(small_config(detection=rules))
    logits = np.full((len(grid), 2), -1.0)
    logits[-1, 1] = 0
    assert grid.detect(logits, np.zeros((len(grid), 7))).boxes.shape == (count, 7)


def test_mistakes(rng):
    grid = la.AnchorGrid(small_config())
    logits, deltas, directions = noisy_output(rng, grid)
    assert grid.detect(logits[:0], deltas[:0]) == []
    for output, message in [
        ((logits[:, 1:], deltas), r"class_logits has shape .* a map \(B, 6\*K, 24, 32\)"),
        ((deltas, deltas), "class_logits has 7 values an anchor, but must have 2"),
        ((logits, deltas[..., :6]), "box_deltas has 6 values"),
        ((logits, deltas[0]), "same batch size"),
        ((logits, deltas, directions[..., :1]), "direction_logits has 1 values"),
        ((logits, deltas * np.nan), r"box_deltas, frame 0, row \d+"),
    ]:
        with pytest.raises(ValueError, match=message):
            grid.detect(*output)
    for value in (np.nan, np.inf, -np.inf):
        logits[0, 77, 1] = value
        with pytest.raises(ValueError, match="class_logits, frame 0, row 77"):
            grid.detect(as_maps(grid, logits), deltas)
