"""Changes a whole OpenPCDet config, in place, wherever it depends on the grid or the classes."""

from collections.abc import Sequence
from typing import Any

from .foreign import Foreign, every_mapping, moved_limits, voxel_shape
from .networks import Network, bev_channels
from .schema import Config

_PASTED, _LEAST_POINTS = 15, 5  # for a new class, as on KITTI


def write_grid(
    base: Foreign, cloud_range: Sequence[float], voxel: Sequence[float], network: Network | None
) -> None:
    data, model = base.content["DATA_CONFIG"], base.content["MODEL"]
    old, data["POINT_CLOUD_RANGE"] = data["POINT_CLOUD_RANGE"], list(cloud_range)
    [step for step in data["DATA_PROCESSOR"] if "VOXEL_SIZE" in step][-1]["VOXEL_SIZE"] = list(
        voxel
    )
    if network and not network.has_pillars and "NUM_BEV_FEATURES" in model.get("MAP_TO_BEV", {}):
        model["MAP_TO_BEV"]["NUM_BEV_FEATURES"] = bev_channels(voxel_shape(cloud_range, voxel)[0])
    for _, part in every_mapping(model):
        if network and "FEATURE_MAP_STRIDE" in part:
            part["FEATURE_MAP_STRIDE"] = network.strides[0]
        if "POST_CENTER_LIMIT_RANGE" in part:
            limits = part["POST_CENTER_LIMIT_RANGE"]
            part["POST_CENTER_LIMIT_RANGE"] = moved_limits(limits, old, cloud_range)


def head_parts(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the sections that a block sets. With a second stage, detection is not the head's."""
    model = content["MODEL"]
    return [model["DENSE_HEAD"], {} if "ROI_HEAD" in model else model["POST_PROCESSING"]]


def write_classes(base: Foreign, old: list[str], config: Config) -> None:
    if (names := config.class_names) == old:
        return
    base.content["CLASS_NAMES"] = names
    for _, part in every_mapping(base.content):
        if "CLASS_NAMES_EACH_HEAD" in part:
            part["CLASS_NAMES_EACH_HEAD"] = [list(task) for task in config.heads or [names]]
        for key, usual in (("SAMPLE_GROUPS", _PASTED), ("filter_by_min_points", _LEAST_POINTS)):
            if key in part:
                counts = dict(str(entry).rpartition(":")[::2] for entry in part[key])
                part[key] = [f"{name}:{counts.get(name, usual)}" for name in names]
