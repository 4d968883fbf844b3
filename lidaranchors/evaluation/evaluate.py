"""Chooses the protocol."""

from __future__ import annotations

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
    """Score detections against labels. Frames pair up by id, and names without regard to case.

    Parameters
    ----------
    labels, detections : Dataset or list of Frame
        The detections may also be `UncalibratedResults`.
    protocol : str
        "lidar", "kitti", "nuscenes" or "waymo". The other options are for the first.
    iou_thresholds : float, or a mapping by class
        By default 0.7 for classes of 4 m² or more, and otherwise 0.5.
    region : Shapely polygon, WKT or (K, 2) array, optional
        Centres count only within it. In metres.
    config : Config, preset name, path or mapping, optional
        Chooses the classes, maps other names onto them, and leaves out what lies beyond its range.

    Returns
    -------
    Evaluation
        Whose `metrics` are the figures.

    Examples
    --------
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
