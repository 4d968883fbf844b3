import numpy as np
import pytest

import lidaranchors as la
from lidaranchors import augment
from tests.twins import angle_gap, shapely_iou, small_config

MOVES = {
    "flip x": lambda *scene: augment.flip(*scene, "x"),
    "flip y": lambda *scene: augment.flip(*scene, "y", about=(3, 4, 0)),
    "rotate": lambda *scene: augment.rotate(*scene, 2.1, about=(3, 4, 0)),
    "scale": lambda *scene: augment.scale(*scene, 1.3),
    "shift": lambda *scene: augment.shift(*scene, (1, -2, 0.5)),
}


@pytest.fixture(scope="module")
def scene():
    """The last column numbers the points, and each box drives forwards."""
    frame = la.simulate_scene(3)
    points, boxes = frame.points().astype(float), frame.boxes
    points[:, 3] = np.arange(len(points))
    boxes = np.c_[boxes, np.cos(boxes[:, 6]), np.sin(boxes[:, 6])]
    points.flags.writeable = boxes.flags.writeable = False
    return points, boxes


def held(points, boxes):
    members, owners = la.point_box_pairs(points, boxes)
    return sorted(zip(owners.tolist(), points[members, 3].tolist(), strict=True))


def assert_drive_forwards(boxes):
    assert angle_gap(np.arctan2(boxes[:, 8], boxes[:, 7]), boxes[:, 6]).max() < 1e-9


@pytest.mark.parametrize("name", MOVES)
def test_boxes_keep_their_points_and_headings(scene, name):
    points, boxes = MOVES[name](*scene)
    assert held(points, boxes) == held(*scene) and len(held(*scene)) > 1000
    assert_drive_forwards(boxes)
    assert [own.shape for own in MOVES[name](scene[0][:0], scene[1][:0])] == [(0, 4), (0, 9)]


def test_by_hand():
    expected = {
        "flip x": [-1, 2, 3],
        "flip y": [1, 6, 3],
        "scale": [1.3, 2.6, 3.9],
        "shift": [2, 0, 3.5],
    }
    for name, point in expected.items():
        np.testing.assert_allclose(MOVES[name]([[1, 2, 3]], [])[0], [point])
    np.testing.assert_allclose(
        augment.rotate([[2, 1, 0]], [], np.pi / 2, (1, 1, 0))[0], [[1, 2, 0]]
    )


def test_crop_shuffle_and_thin(scene, rng):
    points, boxes = scene
    kept, flags = augment.crop(points, boxes, small_config(range={"x": [0, 30], "z": [-1, 0]}))
    assert np.array_equal(
        kept, points[((points >= [0, -6, -1, 0]) & (points < [30, 6, 0, 1e9])).all(1)]
    )
    assert np.array_equal(flags, (np.abs(boxes[:, :2] - [15, 0]) < [15, 6]).all(axis=1))
    mixed, thinned = augment.shuffle(points, rng), augment.thin(points, 0.1, rng)
    assert np.array_equal(mixed[mixed[:, 3].argsort()], points)
    assert abs(np.corrcoef(mixed[:, 3], points[:, 3])[0, 1]) < 0.03
    assert np.array_equal(thinned, points[np.unique(thinned[:, 3].astype(int))])
    assert thinned[:, 3].mean() == pytest.approx(points[:, 3].mean(), rel=0.05)


def test_object_noise(scene, rng):
    points, boxes = augment.jitter_objects(
        *scene, rng, shift=(3, 3, 0.1), rotate_deg=45, scale=(0.9, 1.1)
    )
    assert held(points, boxes) == held(*scene)
    assert (boxes != scene[1]).all() and not np.triu(shapely_iou(boxes, boxes), 1).any()
    assert_drive_forwards(boxes)
    rest = points[la.points_in_boxes(points, boxes) < 0]
    assert np.array_equal(rest, scene[0][rest[:, 3].astype(int)])


def test_a_box_with_no_room_stays(rng):
    boxes = np.array([[0, 0, 0, 4, 2, 1, 0], [0, 0, 0, 40, 20, 1, 0.0]])
    assert np.array_equal(augment.jitter_objects([], boxes, rng)[1], boxes)


def test_tensors_and_mistakes(scene, rng):
    for call, message in [
        (lambda: augment.flip(*scene, "z"), "axis must be one of"),
        (lambda: augment.scale(*scene, -1), "factor must be"),
        (lambda: augment.shift(*scene, 1), "offset must be x, y and z"),
        (lambda: augment.shuffle(scene[0], 7), "NumPy Generator"),
        (lambda: augment.jitter_objects(*scene, rng, scale=(2, 1)), "scale"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    torch = pytest.importorskip("torch")
    found = augment.flip(*(torch.tensor(own).float() for own in scene))
    assert [own.dtype for own in found] == [torch.float32] * 2
