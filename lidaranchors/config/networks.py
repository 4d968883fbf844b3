"""What the network in a framework's config needs of the grid, and which maps it gives."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import mmdet3d, mmdet3d_maps, openpcdet
from .foreign import Foreign, Settings, cloud_range_of, voxel_shape
from .schema import Config
from .sections import Count, Positive

Grid = tuple[Sequence[float], Sequence[float]]  # a range and a voxel size

USUAL_LAYERS = 40  # of voxels along z, in the stock sparse networks
_SPARSE_CHANNELS = 128
_ANY_MULTIPLE = 2**12 * 3**3 * 5**2
_SPARSE_BACKBONES = ("VoxelBackBone8x", "VoxelResBackBone8x", "VoxelBackBone8xFocal", "UNetV2")


class Network(NamedTuple):
    has_pillars: bool  # or else sparse 3D convolutions
    multiple: int  # a count of voxels along x or y that is a multiple of this always works
    cells_along: Callable[[int], list[int]]  # of each map, for so many voxels; or `ValueError`

    @property
    def strides(self) -> list[int]:
        return [max(_ANY_MULTIPLE // cells, 1) for cells in self.cells_along(_ANY_MULTIPLE)]

    def takes(self, voxels: int) -> bool:
        try:
            return voxels > 0 and bool(self.cells_along(voxels))
        except ValueError:
            return False

    def takes_layers(self, layers: int) -> bool:
        return layers == 1 if self.has_pillars else bev_channels(layers) > 0

    def maps(self, config: Config) -> list[tuple[int, int]]:
        _, *sides = voxel_shape(cloud_range_of(config), config.voxel_size)
        return list(zip(*map(self.cells_along, sides), strict=True))

    def nearest_grid(
        self, cloud_range: Sequence[float], voxel: Sequence[float]
    ) -> tuple[list[float], list[float]]:
        """Return a grid that it takes: the range widened, and the voxel's height changed."""
        limits, size = list(cloud_range), list(voxel)
        for axis in (0, 1):
            low, high = limits[axis::3]
            count = (high - low) / size[axis]
            if not self.takes(round(count)):
                span = math.ceil(count / self.multiple - 1e-6) * self.multiple * size[axis]
                start = -span / 2 if low == -high else high - span if high == 0 else low
                limits[axis::3] = round(start, 9), round(start + span, 9)
        if not self.takes_layers(voxel_shape(limits, size)[0]):
            size[2] = round((limits[5] - limits[2]) / (1 if self.has_pillars else USUAL_LAYERS), 9)
        return limits, size


def bev_channels(layers: int, channels: int = _SPARSE_CHANNELS) -> int:
    """Return the channels of a sparse network's map: it folds in what is left of the height."""
    depth = math.ceil((layers + 1) / 4)
    for _ in range(2):  # its last two convolutions do not pad z
        depth = (depth - 3) // 2 + 1
    return max(depth, 0) * channels


def grid_of(foreign: Foreign) -> Grid:
    return (openpcdet if foreign.framework == "openpcdet" else mmdet3d).grid_of(foreign.root)


def network_of(foreign: Foreign) -> Network | None:
    """Return None for a network that is not made of the stock parts."""
    try:
        if foreign.framework == "openpcdet":
            network = _from_openpcdet(foreign.root.section("MODEL"))
        else:
            network = _from_mmdet3d(foreign.root.section("model"))
    except ValueError:
        return None
    return network if network.takes(_ANY_MULTIPLE) else None


def _from_mmdet3d(model: Settings) -> Network:
    encoder = model.section("middle_encoder", "pts_middle_encoder")
    return Network(
        not encoder.choice("type", mmdet3d_maps.IS_SPARSE),
        max(mmdet3d_maps.stage_strides(model)),
        functools.partial(mmdet3d_maps.sizes_after, model),
    )


def _from_openpcdet(model: Settings) -> Network:
    has_pillars = "BACKBONE_3D" not in model
    if has_pillars:
        model.section("MAP_TO_BEV").choice("NAME", ["PointPillarScatter"])
    else:
        model.section("BACKBONE_3D").choice("NAME", _SPARSE_BACKBONES)
    backbone = model.section("BACKBONE_2D")
    backbone.choice("NAME", ["BaseBEVBackbone", "BaseBEVResBackbone"])
    steps = backbone.get("LAYER_STRIDES", list[Count], None) or [1]
    stages = [(1 if has_pillars else 8) * math.prod(steps[: k + 1]) for k in range(len(steps))]
    factors = backbone.get("UPSAMPLE_STRIDES", list[Positive], None) or [1] * len(steps)
    last = factors[-1] if len(factors) > len(steps) else 1

    def cells_along(voxels: int) -> list[int]:
        pairs = zip(stages, factors, strict=False)
        joined = {int(math.ceil(voxels / stage) * factor + 1e-6) * last for stage, factor in pairs}
        anchors = voxels // max(round(stages[0] / factors[0] / last), 1)
        if joined != {anchors}:
            raise ValueError("its maps and its anchors differ in size")
        return [anchors]

    return Network(has_pillars, stages[-1], cells_along)
