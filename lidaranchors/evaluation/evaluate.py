"""Chooses the protocol."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..boxes.arrays import choose
from ..config.load import ConfigSource, load_config
from ..datasets.dataset import Frame, as_dataset
from .kitti import evaluate_kitti
from .lidar import evaluate_lidar
from .nuscenes import evaluate_nuscenes
from .pairing import Pairing
from .result import Evaluation


def evaluate(
    labels: Sequence[Frame],
    detections: Sequence[Frame],
    protocol: str = "lidar",
    *,
    iou_thresholds: float | Mapping[str, float] | None = None,
    region: Any = None,
    config: ConfigSource | None = None,
) -> Evaluation:
    """Score detections by the "lidar", "kitti" or "nuscenes" protocol. Frames pair up by id.

    The options are for "lidar". `iou_thresholds` is one IoU, or one by class; the default is 0.7
    for classes of 4 m² or more, and otherwise 0.5. `region` is a Shapely polygon, its WKT or its
    (K, 2) vertices, within which centres count. A `config` chooses the classes, and maps other
    names onto them. Names are compared without case.

    >>> from lidaranchors import simulate_scene
    >>> frames = [simulate_scene(0)]
    >>> evaluate(frames, frames).metrics["mean"]
    {'ap_bev': 100.0, 'ap_3d': 100.0, 'aph_3d': 100.0}
    """
    official = choose(
        {"lidar": None, "kitti": evaluate_kitti, "nuscenes": evaluate_nuscenes},
        protocol,
        "protocol",
    )
    labels = as_dataset(labels)
    pairing = Pairing(labels, as_dataset(detections))
    if official is None:
        pairing.detections.dataset = pairing.detections.dataset.placed(labels)
        return evaluate_lidar(
            pairing, None if config is None else load_config(config), iou_thresholds, region
        )
    if any(option is not None for option in (iou_thresholds, region, config)):
        raise ValueError(
            f"{protocol} has its own classes, thresholds and range; those options are for lidar"
        )
    return official(pairing)
