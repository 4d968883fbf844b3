"""The parts that `assign` and `detect` are made of, as a user would put them together."""

import pickle

import numpy as np
import pytest
import shapely

import lidaranchors as la
from tests.anchors.test_assign import scene
from tests.anchors.test_detect import assert_same, noisy_output
from tests.twins import (
    anchor_sets_of_rows,
    angle_gap,
    as_maps,
    dense_ious,
    footprint,
    in_region,
    perfect_output,
    small_config,
)

LAYOUTS = [
    {},
    {"stride": [2, 4], "region": [[-8, 0], [8, -6], [8, 6]]},
    {"row_order": "by_anchor", "placement": "edge_to_edge", "matching": {"scope": "any_class"}},
]


@pytest.fixture(params=LAYOUTS)
def grid(request):
    return la.AnchorGrid(small_config(**request.param))


def assert_equal_fields(found, expected):
    for name, a, b in zip(found._fields, found, expected, strict=True):
        np.testing.assert_array_equal(a, b, name)


def test_assign_is_match_then_encode_in_any_order(rng, grid):
    labels = scene(rng, 12, 14)
    *columns, ignored = grid.match(*labels)
    order = rng.permutation(len(columns[0]))
    shuffled = la.Matches(*(column[order] for column in columns), ignored[::-1])
    assert_equal_fields(grid.encode(shuffled, *labels), grid.assign(*labels))


@pytest.mark.parametrize(
    ("matches", "message"),
    [
        (([3, 3], [0, 0], [1, 1]), "only once"),
        (([3], [0], [1], [3]), "not also ignored"),
        (([3], [1], [1]), "matches.box_index"),
        (([10**7], [0], [1]), "matches.positive"),
        (([3], [0], []), "matches.iou"),
    ],
)
def test_bad_matches(matches, message):
    with pytest.raises(ValueError, match=message):
        la.AnchorGrid(small_config()).encode(la.Matches(*matches), [[0, 0, 0, 4, 2, 1, 0]], [0])


def test_overlaps_are_the_dense_matrix(rng, grid):
    labels = scene(rng, 12, 18)
    near, expected = grid.overlaps(*labels), dense_ious(grid, *labels)
    found = np.zeros_like(expected)
    np.add.at(found, (near.rows, near.box_index), near.iou)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def slow_nearest(grid, box, own_set, count):
    rows = np.flatnonzero((anchor_sets_of_rows(grid) == own_set) & in_region(grid))
    distances = np.linalg.norm(grid.anchors[rows, :3] - box[:3], axis=1)
    return rows[np.argsort(distances, kind="stable")[:count]]


def sets_of(grid, own_class):
    return [own_class] if grid.config.matching.scope == "own_class" else [0, 1]


@pytest.mark.parametrize("count", [1, 9, 50])
def test_nearest(rng, grid, count):
    boxes, classes = scene(rng, 12, 30)
    for box, own, found in zip(boxes, classes, grid.nearest(boxes, classes, count), strict=True):
        expected = np.full((2, count), -1)
        for k in sets_of(grid, own):
            expected[k] = slow_nearest(grid, box, k, count)
        np.testing.assert_array_equal(found, expected)


def test_atss_equals_a_slow_twin(rng, grid):
    rules = {"method": "atss", "atss_candidates": 24, "forced": "none"}
    grid = la.AnchorGrid(grid.config.replace(matching=rules))
    boxes, classes = scene(rng, 25, 10)
    ious = dense_ious(grid, boxes, classes)
    passed = np.zeros_like(ious)
    for k, box in enumerate(boxes):
        for own_set in sets_of(grid, classes[k]):
            rows = slow_nearest(grid, box, own_set, 24)
            is_high = ious[rows, k] >= ious[rows, k].mean() + ious[rows, k].std(ddof=1) + 1e-6
            is_inside = shapely.intersects_xy(footprint(box), grid.anchors[rows, :2])
            passed[rows, k] = ious[rows, k] * is_high * is_inside
    found = grid.match(boxes, classes)
    assert len(found.positive) > 25 and len(found.ignored) == 0
    np.testing.assert_array_equal(found.positive, np.flatnonzero(passed.any(axis=1)))
    np.testing.assert_array_equal(found.box_index, passed[found.positive].argmax(axis=1))


def test_gather(rng, grid):
    deltas, rows = noisy_output(rng, grid, 2)[1], rng.integers(0, len(grid), 40)
    for given in (deltas, as_maps(grid, deltas)):
        np.testing.assert_array_equal(grid.gather(given, rows, frame=1), deltas[1, rows])
    with pytest.raises(ValueError, match="frame must be from 0 to 1"):
        grid.gather(deltas, rows, frame=2)


class DoubledYaw(la.BoxCoder):
    yaw_size = 2

    def encode_yaw(self, yaws, anchor_yaws):
        return [np.cos(2 * yaws), np.sin(2 * yaws)]

    def decode_yaw(self, deltas, anchor_yaws):
        return np.arctan2(deltas[:, 7], deltas[:, 6]) / 2


def test_a_coder_of_ones_own():
    grid = pickle.loads(pickle.dumps(la.AnchorGrid(small_config(), DoubledYaw())))
    targets = grid.assign([[1, 2, 0, 4, 2, 1.5, 1.2]], ["Car"])
    np.testing.assert_allclose(targets.deltas[0, 6:], [np.cos(2.4), np.sin(2.4)], rtol=1e-6)
    found = grid.detect(*perfect_output(grid, targets))
    np.testing.assert_allclose(found.boxes, [[1, 2, 0, 4, 2, 1.5, 1.2]], atol=1e-5)


@pytest.mark.parametrize("kind", [la.AnchorGrid, la.CenterGrid])
def test_padded_batches(rng, kind):
    grid, batch = kind(small_config()), np.zeros((3, 9, 8))
    frames = [scene(rng, count, 10) for count in (9, 0, 3)]
    for rows, (boxes, classes) in zip(batch, frames, strict=True):
        rows[: len(boxes)] = np.c_[boxes, classes + 1]
    for found, labels in zip(grid.assign(batch), frames, strict=True):
        assert_equal_fields(found, grid.assign(*labels))
    batch[2, 0, 7] = 3
    with pytest.raises(ValueError, match="frame 2: the last column must be a class from 1 to 2"):
        grid.assign(batch)


def some_cells(rng, frames, shape, share=0.3):
    return rng.permutation(np.argwhere(rng.random((frames, *shape)) < share))


def at_cells(values, cells):
    return values[cells[:, 0], :, cells[:, 1], cells[:, 2]]


def silenced(logits, cells):
    out = np.full_like(logits, -30)
    out[cells[:, 0], :, cells[:, 1], cells[:, 2]] = at_cells(logits, cells)
    return out


@pytest.mark.parametrize("first", ["threshold", "top_k"])
def test_sparse_detect_is_dense_detect_with_silent_cells(rng, grid, first):
    grid = la.AnchorGrid(grid.config.replace(detection={"first": first, "top_k": 25}))
    maps = [as_maps(grid, part) for part in noisy_output(rng, grid, 2)]
    cells = [some_cells(rng, 2, place.shape) for place in grid.maps]
    expected = grid.detect(list(map(silenced, maps[0], cells)), *maps[1:])
    found = grid.detect(*(list(map(at_cells, part, cells)) for part in maps), cells, frames=3)
    assert len(found.pop()) == 0
    for own, wanted in zip(found, expected, strict=True):
        assert_same(own, wanted.boxes, wanted.scores, wanted.classes)


def test_sparse_centres_and_mistakes(rng):
    grid = la.CenterGrid(small_config())
    logits, codes = rng.normal(-4, 2, (1, 2, 24, 32)), rng.normal(0, 0.3, (1, 8, 24, 32))
    cells = some_cells(rng, 1, grid.shape)
    (wanted,) = grid.detect(silenced(logits, cells), codes)
    sparse = at_cells(logits, cells), at_cells(codes, cells)
    assert_same(grid.detect(*sparse, cells[:, 1:]), wanted.boxes, wanted.scores, wanted.classes)
    for bad, message in [
        (cells[:, :0:-1], "must lie from 0"),
        (cells[:, 1:] // 2, "must not repeat"),
        (cells, "number of `frames`"),
        (cells[1:, 1:], "these cells need"),
    ]:
        with pytest.raises(ValueError, match=message):
            grid.detect(*sparse, bad)


def test_voting_reaches_detect(rng):
    def detect(**rules):
        return la.AnchorGrid(small_config(detection=rules)).detect(*output)[0]

    output = noisy_output(rng, la.AnchorGrid(small_config()))
    raw, voted = detect(nms_threshold=1), detect(nms_threshold=0.1, vote_iou=0.3)
    kept = la.nms(raw.boxes, raw.scores, 0.1, raw.classes)
    boxes = la.vote_boxes(raw.boxes, raw.scores, kept, 0.3, classes=raw.classes)
    assert np.abs(boxes - raw.boxes[kept]).max() > 0.1
    assert_same(voted, boxes, raw.scores[kept], raw.classes[kept])


@pytest.mark.parametrize("kind", [la.AnchorGrid, la.CenterGrid])
def test_a_maps_coordinates_lose_nothing(kind):
    east, north = 691_000, 5_334_000
    span = {"x": [east - 8, east + 8], "y": [north - 6, north + 6]}
    grid, box = kind(small_config(range=span)), np.array([[0.123, 1.234, 0, 0.8, 0.6, 1.7, 0.4]])
    moved = box + np.r_[east, north, np.zeros(5)]
    targets, at_home = grid.assign(moved, [1]), kind(small_config()).assign(box, [1])
    for far, near in zip(targets, at_home, strict=True):
        np.testing.assert_allclose(far, near, atol=1e-6)
    if kind is la.AnchorGrid:
        found = grid.detect(*perfect_output(grid, targets))
    else:
        codes = np.tile(targets.regression[0][:, None, None], (1, *grid.shape))
        found = grid.detect(np.where(targets.heatmap == 1, 5, -9), codes)
    np.testing.assert_allclose(found.boxes[:, :6], moved[:, :6], atol=1e-5, rtol=0)
    assert angle_gap(found.boxes[:, 6], 0.4) < 1e-6


def test_wrong_channels_and_probabilities_are_named(rng):
    grid = la.AnchorGrid(small_config())
    logits = as_maps(grid, noisy_output(rng, grid)[0])[0]
    for width in (8, 9):
        with pytest.raises(ValueError, match=f"has {width} values an anchor, but must have 7"):
            grid.detect(logits, np.zeros((1, 6 * width, 24, 32)))
    with pytest.raises(ValueError, match="look like probabilities"):
        grid.detect(1 / (1 + np.exp(-logits)), np.zeros((1, 42, 24, 32)))
    with pytest.raises(ValueError, match="look like probabilities"):
        la.CenterGrid(grid.config).detect(np.exp(logits[:, :2] - 3), np.zeros((1, 8, 24, 32)))


def test_a_grids_classes_cannot_change():
    classes = la.AnchorGrid("kitti").config.classes
    for change in (lambda: classes.pop("Car"), classes.clear, lambda: classes.update(Van=None)):
        with pytest.raises(TypeError):
            change()
    assert list(classes) == ["Car", "Pedestrian", "Cyclist"]
