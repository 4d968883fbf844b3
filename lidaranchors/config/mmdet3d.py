"""Translates an MMDetection3D 1.x config into our fields."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..files import require
from . import centerpoint, losses, pipelines
from .foreign import (
    CLOUD_RANGE,
    SIZE,
    MapSizes,
    Settings,
    grid_fields,
    strided_grid_fields,
    voxel_counts,
)
from .mmdet3d_maps import derive_map_sizes
from .schema import MAX_CLASSES
from .sections import Count, Number, Positive, Share

_NETWORK_KEYS = (
    *("in_channels", "feat_channels", "init_cfg", "loss_bbox", "loss_dir", "diff_rad_by_sin"),
    "assigner_per_size",  # stored, but never read
    *("train_cfg", "test_cfg"),  # building a model copies its own in
)
HEAD_KEYS = ("bbox_head", "pts_bbox_head", "rpn_head")
_HAS_CENTRES = {
    **dict.fromkeys(["Anchor3DHead", "FastAnchor3DHead"], False),
    **dict.fromkeys(["CenterHead", "FastCenterHead"], True),
}


def run_file(path: Path) -> Mapping[str, Any]:
    mmengine = require("mmengine.config", "mmdet3d", f"{path}: a Python config")
    try:
        return mmengine.Config.fromfile(str(path), import_custom_modules=False).to_dict()
    except Exception as error:  # the user's program may raise anything
        raise ValueError(f"{path}: mmengine could not load it: {error}") from None


def translate(
    content: Mapping[str, Any], source: str, map_sizes: MapSizes | None
) -> dict[str, Any]:
    root = Settings(content, source)
    return pipelines.with_pipeline(_translate(root, map_sizes), root, pipelines.from_mmdet3d)


def _translate(root: Settings, map_sizes: MapSizes | None) -> dict[str, Any]:
    if "_base_" in root:
        root.refuse("_base_", "is not resolved; load the .py file, or dump the loaded config")
    model = root.section("model")
    for key in ("voxel_layer", "pts_voxel_layer"):
        if key in model:
            model.refuse(key, "marks a 0.x config, whose boxes follow another convention")
    cloud_range, voxel = grid_of(root)
    head = model.section(*HEAD_KEYS)
    train, test = (model.section(key) for key in ("train_cfg", "test_cfg"))
    train, test = (part.section("pts") if "pts" in part else part for part in (train, test))

    if head.choice("type", _HAS_CENTRES):
        fields = centerpoint.from_mmdet3d(head, train, test, cloud_range, voxel)
        given = map_sizes and root.checked_sizes(map_sizes)
        return strided_grid_fields(cloud_range, voxel, fields["stride"], given) | fields
    names = _class_names(root, head.get("num_classes", Count))
    fields = anchor_head(head, train, names) | {"detection": detection(test)}
    if fields["anchor_range"] == {"x": cloud_range[0::3], "y": cloud_range[1::3]}:
        del fields["anchor_range"]

    shapes = root.checked_sizes(
        map_sizes or root.get("map_sizes", Any, None) or derive_map_sizes(model)
    )
    if len(fields["level_scales"]) != len(shapes):
        head.refuse("anchor_generator.scales", f"must have one entry per map ({len(shapes)})")
    if set(fields["level_scales"]) == {1}:
        del fields["level_scales"]
    strides = [max(round(voxel_counts(cloud_range, voxel)[1] / w), 1) for _, w in shapes]
    return grid_fields(cloud_range, voxel, strides, shapes) | fields


def grid_of(root: Settings) -> tuple[Any, Any]:
    """Return the range and the voxel size that the points are voxelised with."""
    voxels = root.section("model").section("data_preprocessor").section("voxel_layer")
    return voxels.get("point_cloud_range", CLOUD_RANGE), voxels.get("voxel_size", SIZE)


def _class_names(root: Settings, count: int) -> list[str]:
    dataset = root.section("train_dataloader", optional=True)
    while "dataset" in dataset:  # through RepeatDataset and the like
        dataset = dataset.section("dataset")
    # What the dataset was built with comes first: a child config may redefine the variables alone.
    lists = [
        part.section("metainfo", optional=True).get("classes", list[str], None)
        for part in (dataset, root)
    ] + [root.get("class_names", list[str], None)]
    for names in filter(None, lists):
        if len(set(names)) == len(names) == count:
            return names
    if any(lists) or count > MAX_CLASSES:
        root.refuse("class_names", f"must name the head's {count} classes, each once")
    return [f"class{k}" for k in range(count)]


def anchor_head(head: Settings, train: Settings, names: list[str]) -> dict[str, Any]:
    generator, coder = head.section("anchor_generator"), head.section("bbox_coder", optional=True)
    fields, sets = _generator(generator)
    coder.choice("type", ["DeltaXYZWLHRBBoxCoder"], "DeltaXYZWLHRBBoxCoder")
    extra = coder.get("code_size", int, 7) - 7
    if len(generator.get("custom_values", list, [])) != extra:
        generator.refuse("custom_values", f"must have {extra} entries, to fit code_size")
    head.section("loss_cls", optional=True).choice("use_sigmoid", [True], "loss_cls" not in head)
    head.choice("dir_limit_offset", [0], 0)
    fields["coding"] = {
        "extra_columns": extra,
        "direction_bins": head.choice("use_direction_classifier", {True: 2, False: 0}, True),
        "direction_offset": head.get("dir_offset", Number, -math.pi / 2),
    }

    per_class = head.get("assign_per_class", bool, False)
    is_list = isinstance(train.get("assigner", Any), list | tuple)
    assigners = train.sections("assigner") if is_list else [train.section("assigner")] * len(sets)
    if len(assigners) != len(sets) or (is_list and per_class and len(sets) != len(names)):
        train.refuse(
            "assigner", "must have one entry per size and, with assign_per_class, per class"
        )
    thresholds, rules = zip(*map(_assigner, assigners), strict=True)
    if any(rule != rules[0] for rule in rules):
        train.refuse("assigner", "has entries that differ in iou_calculator or match_low_quality")
    scope = "pooled" if not is_list else "own_class" if per_class else "any_class"
    fields["matching"] = rules[0] | {"scope": scope, "swap_at_45_deg": False}
    sets = [entry | own for entry, own in zip(sets, thresholds, strict=True)]
    if len(sets) == len(names):
        fields["classes"] = dict(zip(names, sets, strict=True))
    else:
        fields |= {"classes": dict.fromkeys(names), "shared_anchors": sets}

    fields["loss"] = losses.from_mmdet3d(head, train, fields["coding"])
    if train.get("pos_weight", float, -1) not in (-1, 0, 1):
        train.refuse("pos_weight", "weights the positives, which is not supported; use -1")
    train.finish("allowed_border", "debug", "code_weight")
    generator.finish("reshape_out", "size_per_range")
    coder.finish()
    head.finish(*_NETWORK_KEYS)
    return fields


def _generator(generator: Settings) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    kinds = {"Anchor3DRangeGenerator": "edge_to_edge", "AlignedAnchor3DRangeGenerator": "centres"}
    placement = generator.choice("type", kinds)
    if placement == "centres" and generator.get("align_corner", bool, False):
        placement = "corners"
    ranges = generator.get("ranges", list[CLOUD_RANGE])
    sizes = generator.get("sizes", list[SIZE], [(3.9, 1.6, 1.56)])
    if len(ranges) not in (1, len(sizes)) or not sizes or not ranges:
        generator.refuse("ranges", "must have one entry, or one per size")
    if len({(span[0::3], span[1::3]) for span in ranges}) > 1:
        generator.refuse("ranges", "differ in x or y from size to size, which is not supported")
    yaws = generator.get("rotations", list[Number], [0, 1.5707963])
    bottoms = [(span[2] + span[5]) / 2 if placement == "centres" else span[2] for span in ranges]
    sets = [
        {"sizes": [size], "yaws_rad": yaws, "bottom_z": bottoms[k % len(bottoms)]}
        for k, size in enumerate(sizes)
    ]
    area = {"x": ranges[0][0::3], "y": ranges[0][1::3]}
    scales = generator.get("scales", list[Positive], [1])
    return {"placement": placement, "anchor_range": area, "level_scales": scales}, sets


def _assigner(assigner: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return its thresholds and its rules."""
    assigner.choice("type", ["Max3DIoUAssigner"])
    assigner.choice("gt_max_assign_all", [True], True)
    if assigner.get("ignore_iof_thr", float, -1) > 0:
        assigner.refuse("ignore_iof_thr", "asks for ignore boxes, which are not supported; use -1")
    calculator = assigner.section("iou_calculator")
    calculator.choice("coordinate", ["lidar"], "lidar")
    rules = {
        "iou": calculator.choice(
            "type", {"BboxOverlapsNearest3D": "nearest_axis", "BboxOverlaps3D": "3d"}
        ),
        "forced": assigner.choice("match_low_quality", {True: "last_box", False: "none"}, True),
    }
    thresholds = {
        "positive_iou": assigner.get("pos_iou_thr", Share),
        "negative_iou": assigner.get("neg_iou_thr", Share),
        "min_forced_iou": assigner.get("min_pos_iou", Share, 0.0),
    }
    calculator.finish()
    assigner.finish("ignore_wrt_candidates", "gpu_assign_thr")
    return thresholds, rules


def detection(test: Settings) -> dict[str, Any]:
    fields = {
        "score_threshold": test.get("score_thr", Share, 0.0),
        "strict_threshold": True,
        "candidates": "every_class",
        "first": "top_k",
        "top_k": max(test.get("nms_pre", int, -1), 0) or None,
        "nms": test.choice("use_rotate_nms", {True: "bev", False: "unrotated"}),
        "nms_threshold": test.get("nms_thr", Share),
        "max_detections": test.get("max_num", Count),
    }
    test.finish("nms_across_levels", "min_bbox_size")  # the anchor head never reads them
    return fields
