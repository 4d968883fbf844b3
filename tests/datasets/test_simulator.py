import numpy as np

import lidaranchors as la


def test_is_seeded():
    a, b, other = la.simulate_scene(1), la.simulate_scene(1), la.simulate_scene(2)
    assert np.array_equal(a.points(), b.points()) and np.array_equal(a.boxes, b.boxes)
    assert not np.array_equal(a.boxes[0], other.boxes[0])


def test_objects_stand_apart_on_the_ground_and_hold_points():
    frame = la.simulate_scene(3, sensor_height=2.5, x_range=(-30, 30))
    boxes, points = frame.boxes, frame.points()
    np.testing.assert_allclose(boxes[:, 2] - boxes[:, 5] / 2, -2.5)
    assert abs(np.median(points[:, 2]) + 2.5) < 0.01
    assert np.array_equal(la.iou_bev(boxes, boxes), np.eye(len(boxes)))
    assert len(boxes) > 15 and la.count_points(points, boxes).min() >= 5


def test_rays_do_not_pass_through_cars():
    frame = la.simulate_scene(5)
    bodies = frame.boxes[frame.names == "Car"]
    bodies[:, 2] -= 0.17 * bodies[:, 5]
    bodies[:, 3:6] *= [0.8, 0.8, 0.3]
    on_the_way = np.concatenate([frame.points() * share for share in np.linspace(0.2, 1, 17)])
    assert not la.count_points(on_the_way, bodies).any()
