"""Follows an MMDetection3D network from its voxels to the sizes of the head's maps."""

import math

from .foreign import Settings
from .sections import Count, Positive

UNEVEN_MAPS = "gives maps of different sizes"
IS_SPARSE = {"PointPillarsScatter": False, "SparseEncoder": True, "SparseEncoderSASSD": True}


def derive_map_sizes(model: Settings) -> list[tuple[int, int]]:
    try:
        return list(zip(*(_sizes_along(model, axis) for axis in (-2, -1)), strict=True))
    except ValueError as error:
        raise ValueError(
            f"{error}, so the size of the head's maps is unknown. Give it: "
            "load_config(..., map_sizes=[(H, W)]), or --map-size HxW to `lidaranchors config`"
        ) from None


def _sizes_along(model: Settings, axis: int) -> list[int]:
    encoder = model.section("middle_encoder", "pts_middle_encoder")
    if encoder.choice("type", IS_SPARSE):
        size = encoder.get("sparse_shape", tuple[Count, Count, Count])[axis]
    else:
        size = encoder.get("output_shape", tuple[Count, Count])[axis]
    return sizes_after(model, size)


def stage_strides(model: Settings) -> list[int]:
    """Return the stride, in voxels, of each map that the backbone gives."""
    encoder, first = model.section("middle_encoder", "pts_middle_encoder"), 1
    if encoder.choice("type", IS_SPARSE):
        first = 2 ** (len(encoder.get("encoder_channels", list, range(4))) - 1)
    backbone = model.section("backbone", "pts_backbone")
    if backbone.choice("type", ["SECOND", "NoStemRegNet"]) == "SECOND":
        strides = backbone.get("layer_strides", list[Count], None) or [2, 2, 2]
        given = range(len(strides))
    else:
        strides = backbone.get("strides", list[Count], [2, 2, 2, 2])
        given = backbone.get("out_indices", list[int], range(4))
    return [first * math.prod(strides[: k + 1]) for k in given]


def sizes_after(model: Settings, voxels: int) -> list[int]:
    """Return the cells of each of the head's maps, along an axis with so many voxels."""
    sizes = [math.ceil(voxels / stride) for stride in stage_strides(model)]
    if "neck" not in model and "pts_neck" not in model:
        return sizes

    neck = model.section("neck", "pts_neck")
    if neck.choice("type", ["SECONDFPN", "FPN"]) == "SECONDFPN":
        factors = neck.get("upsample_strides", list[Positive], [1, 2, 4])
        joined = {math.floor(n * factor + 1e-6) for n, factor in zip(sizes, factors, strict=False)}
        if len(joined) != 1:
            neck.refuse("upsample_strides", UNEVEN_MAPS)
        return list(joined)
    last = neck.get("end_level", int, -1)
    sizes = sizes[neck.get("start_level", int, 0) : last + 1 or None]
    while 0 < len(sizes) < neck.choice("num_outs", range(1, 17)):
        sizes.append(math.ceil(sizes[-1] / 2))
    return sizes
