"""An imported model, made ready to learn another config."""

import math

from ...anchors.grid import AnchorGrid
from ...config.foreign import cloud_range_of, spans_of, voxel_shape
from ...config.networks import Network
from ...config.schema import Config
from .model import PillarModel


def for_config(earlier: PillarModel, config: Config) -> PillarModel:
    """The pillars keep their footprint, and the maps their strides; the range is the config's."""
    old, own = earlier.config, earlier.pillars
    if config.centres:
        raise ValueError("a PointPillars run has anchors; fine-tune it with a config that has too")
    if (config.range, config.voxel_size, config.stride) != (old.range, old.voxel_size, old.stride):
        config = _on_pillars_of(earlier, config)
        own = own.model_copy(update={"centres": None, "canvas": None})
    if _channels(config) != _channels(old):
        own = own.model_copy(update={"branches": None})
    return PillarModel(config=config, pillars=own)


def _on_pillars_of(earlier: PillarModel, config: Config) -> Config:
    old, limits = earlier.config, cloud_range_of(config)
    multiple = math.prod(stage[0].stride for stage in earlier.pillars.stages)
    network = Network(True, multiple, lambda voxels: [] if voxels % multiple else [voxels])
    limits, voxel = network.nearest_grid(limits, [*old.voxel_size[:2], limits[5] - limits[2]])
    for axis, count in enumerate(voxel_shape(limits, voxel)[:0:-1]):
        limits[axis + 3] = round(limits[axis] + count * voxel[axis], 9)
    return config.replace(
        range=spans_of(limits),
        voxel_size=voxel,
        stride=old.stride,
        level_scales=config.level_scales if len(config.stride) == len(old.stride) else None,
        map_sizes=None,
        anchor_range=None,
        classes={name: {"strides": None} for name in config.classes},
    )


def _channels(config: Config) -> object:
    maps = [(own.anchors_per_cell, own.classes) for own in AnchorGrid(config).maps]
    return maps, config.coding.yaw, config.coding.extra_columns or 0
