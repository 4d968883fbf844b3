"""Changes a whole MMDetection3D config, in place, where it depends on the grid or the classes."""

from collections.abc import Sequence
from typing import Any

from .foreign import Foreign, every_mapping, moved_limits, voxel_shape
from .mmdet3d import HEAD_KEYS
from .network_faults import restated_grid
from .networks import Network, bev_channels, grid_of
from .schema import Config

_LIMITS = ("post_center_range", "post_center_limit_range")
_KITTI_LIMITS = [0, -40, -3, 70.4, 40, 0]  # KittiMetric drops what lies beyond, unless told
_PASTED, _LEAST_POINTS = 15, 5  # for a new class, as on KITTI


def write_grid(
    base: Foreign, cloud_range: Sequence[float], voxel: Sequence[float], network: Network | None
) -> None:
    old, layers = grid_of(base)[0], voxel_shape(cloud_range, voxel)[0]
    values = restated_grid(cloud_range, voxel)
    if network:
        base.content.pop("map_sizes", None)
    for path, part in every_mapping(base.content):
        is_own = "roi_extractor" not in path  # which has a small grid for each proposal
        for key, value in values.items():
            if is_own and isinstance(part.get(key), list | tuple):
                part[key] = list(value[: len(part[key])])
        if network and is_own and "out_size_factor" in part:
            part["out_size_factor"] = network.strides[0]
        if list(old) == list(cloud_range):
            continue
        if str(part.get("type")).endswith("KittiMetric"):
            part.setdefault("pcd_limit_range", _KITTI_LIMITS)
        for key in (*_LIMITS, "pcd_limit_range"):
            if part.get(key):
                part[key] = moved_limits(part[key], old, cloud_range)
    if network and not network.has_pillars:
        model = base.content["model"]
        encoder, backbone = (
            _first(model, key, f"pts_{key}") for key in ("middle_encoder", "backbone")
        )
        backbone["in_channels"] = bev_channels(layers, encoder.get("output_channels", 128))


def _first(part: dict[str, Any], *keys: str) -> dict[str, Any]:
    return next(part[key] for key in keys if part.get(key) is not None)


def head_parts(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the sections that a block sets."""
    model = content["model"]
    rules = [model[key].get("pts") or model[key] for key in ("train_cfg", "test_cfg")]
    return [_first(model, *HEAD_KEYS), *rules]


def write_classes(base: Foreign, old: list[str], config: Config) -> None:
    if (names := config.class_names) == old:
        return
    head, _, test = head_parts(base.content)
    for path, part in every_mapping(base.content):
        for key in ("class_names", "classes"):
            if isinstance(part.get(key), list | tuple) and not path.startswith("model."):
                part[key] = list(names)
        for key, usual in (
            ("sample_groups", _PASTED),
            ("paste", _PASTED),
            ("filter_by_min_points", _LEAST_POINTS),
        ):
            if isinstance(part.get(key), dict):
                part[key] = {name: part[key].get(name, usual) for name in names}
    base.content["class_names"] = names
    if "tasks" in head:
        tasks = [list(task) for task in config.heads or [names]]
        head["tasks"] = [{"num_class": len(task), "class_names": task} for task in tasks]
        if test.get("min_radius"):
            usual = min(test["min_radius"]) ** 0.5
            test["min_radius"] = [(config.classes[t[0]].nms_threshold or usual) ** 2 for t in tasks]
