"""Compiles the kernels ahead of their first use."""

import numpy as np

import lidaranchors as la

from .aliases import Array
from .detector.cells import CellEncoder
from .detector.closeups import CloseupEncoder
from .detector.model import SIZES, Model
from .kernels.periods import phase_information


def warmup() -> None:
    """Compile every kernel now and cache it on disk, so that no later call has to.

    Call it when building an image, or before forking workers, which would each compile on a cold
    cache. It takes about a minute once, and about a second after that.
    """
    frame = la.simulate_scene(beams=16, azimuth_steps=256)
    for dtype in (np.float32, np.float64):
        boxes, points = frame.boxes.astype(dtype), frame.points().astype(dtype)
        la.iou_bev(boxes, boxes)
        la.iou_bev(boxes, boxes, paired=True)
        la.intersection_bev(boxes, boxes)
        la.corners(boxes)
        la.point_box_pairs(points, boxes)
        deltas = la.encode(boxes, boxes)
        la.decode(deltas, boxes, direction=la.encode_direction(deltas, boxes))
    la.soft_nms(boxes, boxes[:, 3])
    la.vote_boxes(boxes, boxes[:, 3], [0])
    la.assign_boxes(boxes, boxes, np.zeros(len(boxes), int))
    la.CenterGrid("kitti").assign(boxes, frame.names)

    grid = la.AnchorGrid("openpcdet-kitti-second")
    dense = grid.assign(boxes, frame.names).dense()
    grid.detect(np.where(dense.labels[:, None] == [1, 2, 3], 1.0, -9.0), dense.deltas)
    on_a_map = la.AnchorGrid(grid.config.replace(range={"x": [4000, 4004], "y": [0, 4]}))
    grid.layout.all_anchors()
    on_a_map.layout.all_anchors()
    la.AnchorGrid(grid.config.replace(matching={"method": "atss"})).assign(boxes, frame.names)
    la.check_labels([frame])
    la.fit_anchors([frame], grid.config, generations=0)

    noisy = la.load_config("kitti").replace(augmentation={"object_noise": {}})
    for dtype in (np.float32, np.float64):
        points = frame.points().astype(dtype)
        scene = frame.dataset.replace(points={frame.id: points})
        la.Augmenter(noisy, scene)(points, boxes, frame.names, np.random.default_rng(0))
        la.voxelize(points, noisy)
        la.voxelize(points, noisy, 32)
        _detector_kernels(points, boxes)
    la.voxelize(frame.points(), on_a_map.config)

    labels = la.Dataset(
        boxes[:1],
        ["Car"],
        ["0"],
        image_labels=[[0, 0, 0, 0, 50, 50]],
        camera_boxes=np.ones((1, 8)),
        camera_from_lidar=[np.eye(4)],
        image_from_camera=[np.eye(3, 4)],
    )
    phase_information(np.zeros((1, 1), np.uint8), np.zeros(1, np.int64), 1, 1)
    for protocol in ("kitti", "lidar", "waymo"):
        la.evaluate(labels, labels, protocol)


def _detector_kernels(points: Array, boxes: Array) -> None:
    inputs = {"ground": 0, "height": 1, "units": [1] * 3, "means": [0], "scales": [1], "highs": [1]}
    network = SIZES["small"] | {"head": "anchors"}
    model = Model.model_validate(
        {"config": la.load_config("kitti"), "network": network, "inputs": inputs}
    )
    CellEncoder(model)(points)
    CloseupEncoder(model)(points, boxes, np.zeros(len(boxes), np.int64))
