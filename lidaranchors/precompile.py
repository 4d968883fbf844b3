"""Compiles the kernels ahead of their first use."""

import subprocess
import sys

import numpy as np

import lidaranchors as la

from .aliases import Array
from .detector.cells import CellEncoder
from .detector.closeups import CloseupEncoder
from .detector.model import SIZES, Model
from .kernels.lanes import WIDTH
from .kernels.periods import phase_information
from .kernels.shapes import VOLUME, to_shapes
from .kernels.slopes import iou_slopes

_ON_A_MAP = {"x": [4000, 4004], "y": [0, 4]}


def warmup(processes: int = 1) -> None:
    """Compile every kernel now and cache it on disk, so that no later call has to.

    Call it when building an image, or before forking workers, which would each compile on a cold
    cache. It takes under a minute once, and about a second after that.

    Parameters
    ----------
    processes : int
        How many share the work. `lidaranchors warmup` takes one for each core.

    Examples
    --------
    >>> warmup()
    """
    names = [job.__name__ for job in _JOBS]
    shares = [names[k::processes] for k in range(1, min(processes, len(names)))]
    command = sys.executable, "-P", "-m", __name__
    helpers = [subprocess.Popen([*command, *own]) for own in shares]
    _run(names[::processes])
    for helper in helpers:
        helper.wait()
    _run([name for own in shares for name in own])  # from the cache, if there is one


def _run(names: list[str]) -> None:
    frame = la.simulate_scene(beams=16, azimuth_steps=256)
    for job in _JOBS:
        if job.__name__ in names:
            job(frame)


def _box_operations(frame: la.Frame) -> None:
    for dtype in (np.float32, np.float64):
        boxes, points = frame.boxes.astype(dtype), frame.points().astype(dtype)
        la.iou_bev(boxes, boxes)
        la.iou_bev(boxes, boxes, paired=True)
        la.intersection_bev(boxes, boxes)
        la.corners(boxes)
        la.point_box_pairs(points, boxes)
    la.soft_nms(boxes, boxes[:, 3])
    la.vote_boxes(boxes, boxes[:, 3], [0])
    shapes = to_shapes(boxes, VOLUME)
    iou_slopes(shapes, shapes, VOLUME, np.zeros(len(shapes) + WIDTH))


def _anchors(frame: la.Frame) -> None:
    for dtype in (np.float32, np.float64):
        boxes = frame.boxes.astype(dtype)
        deltas = la.encode(boxes, boxes)
        la.decode(deltas, boxes, direction=la.encode_direction(deltas, boxes))
    la.assign_boxes(boxes, boxes, np.zeros(len(boxes), int))
    la.CenterGrid("kitti").assign(boxes, frame.names)
    grid = la.AnchorGrid("openpcdet-kitti-second")
    dense = grid.assign(boxes, frame.names).dense()
    grid.detect(np.where(dense.labels[:, None] == [1, 2, 3], 1.0, -9.0), dense.deltas)
    grid.layout.all_anchors()
    la.AnchorGrid(grid.config.replace(range=_ON_A_MAP)).layout.all_anchors()
    la.AnchorGrid(grid.config.replace(matching={"method": "atss"})).assign(boxes, frame.names)
    la.fit_anchors([frame], grid.config, generations=0)


def _loading(frame: la.Frame) -> None:
    noisy = la.load_config("kitti").replace(augmentation={"object_noise": {}})
    for dtype in (np.float32, np.float64):
        points = frame.points().astype(dtype)
        scene = frame.dataset.replace(points={frame.id: points})
        la.Augmenter(noisy, scene)(points, frame.boxes, frame.names, np.random.default_rng(0))
        la.voxelize(points, noisy)
        la.voxelize(points, noisy, 32)
        _detector_kernels(points, frame.boxes)
    la.voxelize(frame.points(), noisy.replace(range=_ON_A_MAP, voxel_size=[0.05, 0.05, 0.1]))
    phase_information(np.zeros((1, 1), np.uint8), np.zeros(1, np.int64), 1, 1)


def _evaluation(frame: la.Frame) -> None:
    labels = la.Dataset(
        frame.boxes[:1],
        ["Car"],
        ["0"],
        image_labels=[[0, 0, 0, 0, 50, 50]],
        camera_boxes=np.ones((1, 8)),
        camera_from_lidar=[np.eye(4)],
        image_from_camera=[np.eye(3, 4)],
    )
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


_JOBS = (_anchors, _loading, _evaluation, _box_operations)  # the longest first

if __name__ == "__main__":
    _run(sys.argv[1:])
