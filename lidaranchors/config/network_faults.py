"""What in a framework's config would stop its network from training, or misplace its output."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .foreign import Foreign, every_mapping, voxel_shape
from .networks import Network, bev_channels, grid_of, network_of

# Keys that restate the grid, and what of it each must equal.
_RESTATED = {
    "point_cloud_range": "the voxels' range",
    "pc_range": "the voxels' range",
    "voxel_size": "the voxel size",
    "output_shape": "the pillar grid",
    "sparse_shape": "the voxel grid",
    "grid_size": "the voxel grid",
}
_STRIDE_KEYS = ("feature_map_stride", "FEATURE_MAP_STRIDE", "out_size_factor")


def restated_grid(cloud_range: Sequence[float], voxel: Sequence[float]) -> dict[str, list[Any]]:
    """Return what each key by which MMDetection3D restates the grid must hold."""
    layers, *shape = voxel_shape(cloud_range, voxel)
    return {
        "point_cloud_range": list(cloud_range),
        "pc_range": list(cloud_range),
        "voxel_size": list(voxel),
        "output_shape": shape,
        "sparse_shape": [layers + 1, *shape],
        "grid_size": [*shape[::-1], layers],
    }


def network_faults(foreign: Foreign) -> list[str]:
    """Return a sentence for each fault, with the nearest values that work."""
    faults = list(_stale_keys(foreign)) if foreign.framework == "mmdet3d" else []
    if network := network_of(foreign):
        faults += [*_grid(foreign, network), *_strides(foreign, network)]
    return faults


def _shown(values: Sequence[float]) -> str:
    return f"[{', '.join(f'{value:.10g}' for value in values)}]"


def _stale_keys(foreign: Foreign) -> Iterator[str]:
    right = restated_grid(*grid_of(foreign))
    stale: dict[tuple[str, str], str] = {}
    for path, part in every_mapping(foreign.content):
        is_filter = str(part.get("type")).endswith("RangeFilter") and "dataloader" in path
        if (path.startswith("model.") and "roi_" not in path) or is_filter:
            for key in right.keys() & part.keys():
                if isinstance(own := part[key], list | tuple) and _differ(key, own, right[key]):
                    stale.setdefault((key, _shown(own)), f"{path}{key}")
    for (key, own), where in sorted(stale.items()):
        yield f"{where} is {own}, but {_RESTATED[key]} is {_shown(right[key])}."


def _differ(key: str, own: Sequence[float], right: Sequence[float]) -> bool:
    count = min(len(own), len(right), 2 if key == "grid_size" else 6)  # its z is never read
    return not np.allclose(own[:count], right[:count], rtol=0, atol=1e-4)


def _grid(foreign: Foreign, network: Network) -> Iterator[str]:
    cloud_range, voxel = grid_of(foreign)
    layers, rows, columns = voxel_shape(cloud_range, voxel)
    limits, size = network.nearest_grid(cloud_range, voxel)
    unit = "pillars" if network.has_pillars else "voxels"
    counts = {"x": columns, "y": rows}
    if odd := [f"{n} {unit} along {axis}" for axis, n in counts.items() if not network.takes(n)]:
        yield (
            f"{' and '.join(odd)} are no multiple of the backbone's {network.multiple}, so its "
            f"maps will not line up. The nearest range that works is {_shown(limits)}."
        )
    if not network.takes_layers(layers):
        needs = "a pillar needs 1" if network.has_pillars else "the sparse backbone needs more"
        yield (
            f"Voxels {voxel[2]:g} m high give {layers} layers, where {needs}. A voxel size of "
            f"{_shown(size)} works."
        )
    elif not network.has_pillars:
        yield from _channels(foreign, layers)


def _channels(foreign: Foreign, layers: int) -> Iterator[str]:
    if foreign.framework == "openpcdet":
        key, channels = "NUM_BEV_FEATURES", bev_channels(layers)
        part = foreign.root.section("MODEL").section("MAP_TO_BEV", optional=True)
    else:
        model = foreign.root.section("model")
        encoder = model.section("middle_encoder", "pts_middle_encoder")
        key, channels = (
            "in_channels",
            bev_channels(layers, encoder.get("output_channels", int, 128)),
        )
        part = model.section("backbone", "pts_backbone")
    if (own := part.get(key, int, channels)) != channels:
        yield f"{layers} layers of voxels fold into {channels} channels, but {key} is {own}."


def _strides(foreign: Foreign, network: Network) -> Iterator[str]:
    limits, size = network.nearest_grid(*grid_of(foreign))
    _, rows, columns = voxel_shape(limits, size)
    stride, model = network.strides[0], foreign.content.get("MODEL") or foreign.content["model"]
    stated = {
        (key, part[key])
        for _, part in every_mapping(model)
        for key in _STRIDE_KEYS
        if isinstance(part.get(key), int)
    }
    for key, own in sorted(stated):
        if own != stride and len(network.strides) == 1:
            yield (
                f"{key} is {own}, for a map of {rows // own} x {columns // own}, but the backbone "
                f"gives {rows // stride} x {columns // stride}: a stride of {stride}."
            )
