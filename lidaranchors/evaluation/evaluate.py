"""Chooses the protocol."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..boxes.arrays import choose
from ..config.load import ConfigSource, load_config
from ..datasets.uncalibrated import AnyFrames, UncalibratedResults, as_dataset
from .kitti import evaluate_kitti
from .lidar import evaluate_lidar
from .nuscenes import evaluate_nuscenes
from .result import Evaluation
from .settings import Settings
from .waymo import evaluate_waymo

# Each takes labels, detections and settings, changes none of them, and returns its result.
PROTOCOLS: dict[str, Callable[..., Evaluation]] = {
    "lidar": evaluate_lidar,
    "kitti": evaluate_kitti,
    "nuscenes": evaluate_nuscenes,
    "waymo": evaluate_waymo,
}


def evaluate(
    labels: AnyFrames,
    detections: AnyFrames,
    protocol: str = "lidar",
    *,
    iou_thresholds: float | Mapping[str, float] | None = None,
    region: Any = None,
    config: ConfigSource | None = None,
) -> Evaluation:
    """Score detections by the "lidar", "kitti", "nuscenes" or "waymo" protocol, frame by frame.

    The options are for "lidar". `iou_thresholds` is one IoU, or one by class; the default is 0.7
    for classes of 4 m² or more, and otherwise 0.5. `region` is a Shapely polygon, its WKT or its
    (K, 2) vertices, within which centres count. A `config` chooses the classes, maps other
    names onto them, and leaves out what lies beyond its range. Names are compared without case.

    >>> from lidaranchors import simulate_scene
    >>> frames = [simulate_scene(0)]
    >>> evaluate(frames, frames).metrics["mean"]
    {'ap_bev': 100.0, 'ap_3d': 100.0, 'aph_3d': 100.0}
    """
    score = choose(PROTOCOLS, protocol, "protocol")
    found = detections if isinstance(detections, UncalibratedResults) else as_dataset(detections)
    settings = Settings(iou_thresholds, region, None if config is None else load_config(config))
    rescore = partial(score, as_dataset(labels), settings=settings)
    return replace(rescore(found), rescore=rescore)
