"""Each framework's PointPillars in our terms: sizes from the weights, the rest from the config."""

from typing import Any

from ...anchors.grid import AnchorGrid
from ...config.foreign import CLOUD_RANGE, SIZE, Settings, cloud_range_of, voxel_shape
from ...config.openpcdet import voxeliser_of
from ...config.sections import Count, Positive
from .checkpoints import Checkpoint
from .model import Layer

Fields = dict[str, Any]
_EPS, _TORCH_EPS = 1e-3, 1e-5


def from_openpcdet(root: Settings, grid: AnchorGrid, weights: Checkpoint) -> Fields:
    model, voxels = root.section("MODEL"), voxeliser_of(root.section("DATA_CONFIG"))
    encoder, backbone = model.section("VFE"), model.section("BACKBONE_2D")
    encoder.choice("NAME", ["PillarVFE"])
    model.section("MAP_TO_BEV").choice("NAME", ["PointPillarScatter"])
    backbone.choice("NAME", ["BaseBEVBackbone"])
    features = ["xyz"] * encoder.get("USE_ABSLOTE_XYZ", bool) + [
        "columns",
        "from_mean",
        "from_centre",
    ]
    strides = backbone.get("LAYER_STRIDES", list[Count])
    factors = backbone.get("UPSAMPLE_STRIDES", list[Positive], [])
    keeps_size_plainly = backbone.get("USE_CONV_FOR_NO_STRIDE", bool, False)
    resize = [
        _resizing(weights, f"backbone_2d.deblocks.{k}", ours, _EPS, factor, keeps_size_plainly)
        for k, factor in enumerate(factors)
        for ours in [f"resize.{k}" if k < len(strides) else "trunk.0"]
    ]
    trunk = resize[len(strides) :]
    if weights.has("dense_head.shared_conv"):
        trunk += weights.stack("dense_head.shared_conv", f"trunk.{len(trunk)}", _EPS)
    return {
        "max_points": voxels.get("MAX_POINTS_PER_VOXEL", Count),
        "max_pillars": voxels.section("MAX_NUMBER_OF_VOXELS").get("test", Count),
        "features": features + ["distance"] * encoder.get("WITH_DISTANCE", bool),
        "encoder": _encoder(weights, "vfe.pfn_layers", _EPS),
        "stages": _stages(weights, "backbone_2d.blocks", _EPS, strides),
        "resize": resize[: len(strides)],
        "trunk": trunk,
        "branches": _openpcdet_heads(model.section("DENSE_HEAD"), grid, weights),
    }


def _openpcdet_heads(head: Settings, grid: AnchorGrid, weights: Checkpoint) -> list[Fields] | None:
    branches = []
    for k in range(len(grid.maps)):
        own = f"dense_head.rpn_heads.{k}" if "RPN_HEAD_CFGS" in head else "dense_head"
        if grid.coder.direction_bins:
            weights.convolution(f"{own}.conv_dir_cls", f"head.orient.{k}")
        if "SEPARATE_REG_CONFIG" not in head:
            weights.convolution(f"{own}.conv_cls", f"head.classify.{k}")
            weights.convolution(f"{own}.conv_box", f"head.regress.{k}")
            continue
        groups = head.section("SEPARATE_REG_CONFIG").get("REG_LIST", list[str])
        names = [f"{own}.conv_box.conv_{group.partition(':')[0]}" for group in groups]
        regress = [
            weights.stack(name, f"head.regress.{k}.{n}.{{}}", _TORCH_EPS)
            for n, name in enumerate(names)
        ]
        classify = weights.stack(f"{own}.conv_cls", f"head.classify.{k}.{{}}", _TORCH_EPS)
        branches.append({"classify": classify, "regress": regress})
    return branches or None


def from_mmdet3d(root: Settings, grid: AnchorGrid, weights: Checkpoint) -> Fields:
    model = root.section("model")
    prefix = "pts_" if "pts_bbox_head" in model else ""
    model.choice("type", ["VoxelNet", "MVXFasterRCNN"])
    scatter, backbone = (model.section(prefix + key) for key in ("middle_encoder", "backbone"))
    scatter.choice("type", ["PointPillarsScatter"])
    backbone.choice("type", ["SECOND"])
    voxels = model.section("data_preprocessor").section("voxel_layer")
    most = voxels.get("max_voxels", Count | tuple[Count, Count], 20_000)
    strides = backbone.get("layer_strides", list[Count], [2, 2, 2])
    canvas = scatter.get("output_shape", tuple[Count, Count])
    _, rows, columns = voxel_shape(cloud_range_of(grid.config), grid.config.voxel_size)
    if canvas[0] < rows or canvas[1] < columns:
        scatter.refuse("output_shape", f"is too small for the {rows} x {columns} pillars")
    for k in range(len(grid.maps)):  # one head serves every level
        parts = [("cls", "classify"), ("reg", "regress"), ("dir_cls", "orient")]
        for theirs, ours in parts[: 3 if grid.coder.direction_bins else 2]:
            weights.convolution(f"{prefix}bbox_head.conv_{theirs}", f"head.{ours}.{k}")
    return {
        "max_points": voxels.get("max_num_points", Count),
        "max_pillars": most[1] if isinstance(most, tuple) else most,
        "canvas": None if canvas == (rows, columns) else canvas,
        **_mmdet3d_encoder(model, f"{prefix}voxel_encoder", grid, weights),
        "stages": _stages(weights, f"{prefix}backbone.blocks", _eps_of(backbone), strides),
        **_mmdet3d_neck(model, f"{prefix}neck", len(strides), weights),
    }


def _eps_of(part: Settings) -> float:
    usual = _TORCH_EPS if "norm_cfg" in part else _EPS
    return part.section("norm_cfg", optional=True).get("eps", float, usual)


def _mmdet3d_encoder(model: Settings, key: str, grid: AnchorGrid, weights: Checkpoint) -> Fields:
    own = model.section(key)
    is_pillar_net = own.choice("type", {"PillarFeatureNet": True, "HardVFE": False})
    own.choice("mode", ["max"], "max")
    has_mean = own.get("with_cluster_center", bool, is_pillar_net)
    has_centre = own.get("with_voxel_center", bool, is_pillar_net)
    # With `legacy`, the offsets from a pillar's centre overwrite the points' own coordinates.
    is_overwritten = is_pillar_net and has_centre and own.get("legacy", bool, True)
    xyz, distance = ("from_centre", "centre_distance") if is_overwritten else ("xyz", "distance")
    features = [xyz, "columns"] + ["from_mean"] * has_mean + ["from_centre"] * has_centre
    corner = own.get("point_cloud_range", CLOUD_RANGE, (0, -40, -3))[:3]
    centres = corner, own.get("voxel_size", SIZE, (0.2, 0.2, 4))
    is_in_step = centres == (tuple(cloud_range_of(grid.config)[:3]), grid.config.voxel_size)
    layers = f"{key}.pfn_layers" if is_pillar_net else f"{key}.vfe_layers"
    return {
        "features": features + [distance] * own.get("with_distance", bool, False),
        "centres": None if is_in_step else centres,
        "encoder": _encoder(weights, layers, _eps_of(own)),
    }


def _mmdet3d_neck(model: Settings, key: str, stages: int, weights: Checkpoint) -> Fields:
    neck = model.section(key)
    if neck.choice("type", ["SECONDFPN", "FPN"]) == "SECONDFPN":
        neck.section("upsample_cfg", optional=True).choice("type", ["deconv"], "deconv")
        plainly, eps = neck.get("use_conv_for_no_stride", bool, False), _eps_of(neck)
        resize = [
            _resizing(weights, f"{key}.deblocks.{k}", f"resize.{k}", eps, factor, plainly)
            for k, factor in enumerate(neck.get("upsample_strides", list[Positive], [1, 2, 4]))
        ]
        return {"resize": resize}
    levels = neck.choice("num_outs", [stages - neck.get("start_level", int, 0)])
    neck.section("upsample_cfg", optional=True).choice("mode", ["nearest"], "nearest")
    relu = "act_cfg" in neck and bool(neck.section("act_cfg").choice("type", ["ReLU"]))
    return {
        ours: [
            weights.stack(f"{key}.{theirs}.{k}", f"{ours}.{k}", _eps_of(neck), relu=relu)[0]
            for k in range(levels)
        ]
        for theirs, ours in (("lateral_convs", "lateral"), ("fpn_convs", "smooth"))
    }


def _encoder(weights: Checkpoint, theirs: str, eps: float) -> list[Layer]:
    layers = weights.stack(theirs, "encoder.{}", eps)
    return [own.model_copy(update={"relu": True}) for own in layers]


def _stages(weights: Checkpoint, theirs: str, eps: float, strides: list[int]) -> list[list[Layer]]:
    return [
        weights.stack(f"{theirs}.{k}", f"stages.{k}.{{}}", eps, stride=stride)
        for k, stride in enumerate(strides)
    ]


def _resizing(
    weights: Checkpoint, theirs: str, ours: str, eps: float, factor: float, plainly: bool
) -> Layer:
    grows = factor > 1 or (factor == 1 and not plainly)
    stride = round(factor if grows else 1 / factor)
    return weights.stack(theirs, ours, eps, stride=stride, transposed=grows, padding=0)[0]
