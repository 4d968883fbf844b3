"""Translates OpenPCDet's YAML into our fields."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import centerpoint, losses, pipelines
from .foreign import CLOUD_RANGE, SIZE, MapSizes, Settings, strided_grid_fields
from .openpcdet_bases import Bases
from .sections import Count, Number, Share

_NETWORK_KEYS = ("LOSS_CONFIG", "SHARED_CONV_NUM_FILTER", "SEPARATE_REG_CONFIG")


def translate(
    content: Mapping[str, Any], folder: Path, source: str, map_sizes: MapSizes | None
) -> dict[str, Any]:
    bases = Bases(folder, source)
    root = Settings(bases.resolve(content), source)
    try:
        return pipelines.with_pipeline(_translate(root, map_sizes), root, pipelines.from_openpcdet)
    except ValueError as error:
        # A file that overrides all that we need of its base works without it.
        if bases.missing and str(error).endswith("is missing"):
            raise ValueError(
                f"{error}, as _BASE_CONFIG_ {bases.missing[0]} was not found from {folder} or any "
                "folder above it"
            ) from None
        raise


def voxeliser_of(data: Settings) -> Settings:
    steps = [step for step in data.sections("DATA_PROCESSOR") if "VOXEL_SIZE" in step]
    if not steps:
        data.refuse("DATA_PROCESSOR", "has no step with a VOXEL_SIZE")
    return steps[-1]


def grid_of(root: Settings) -> tuple[Any, Any]:
    """Return the range and the voxel size that the points are voxelised with."""
    data = root.section("DATA_CONFIG")
    return data.get("POINT_CLOUD_RANGE", CLOUD_RANGE), voxeliser_of(data).get("VOXEL_SIZE", SIZE)


def _translate(root: Settings, map_sizes: MapSizes | None) -> dict[str, Any]:
    names = root.get("CLASS_NAMES", list[str])
    model = root.section("MODEL")
    cloud_range, voxel = grid_of(root)

    head = model.section("DENSE_HEAD")
    if head.choice("NAME", ["AnchorHeadSingle", "AnchorHeadMulti", "CenterHead"]) == "CenterHead":
        fields = centerpoint.from_openpcdet(head, names)
    else:
        head.choice("CLASS_AGNOSTIC", [False] if len(names) > 1 else [False, True], False)
        fields = anchor_fields(head, names)
        is_multi = head.choice("NAME", {"AnchorHeadSingle": False, "AnchorHeadMulti": True})
        head.choice("USE_MULTIHEAD", [is_multi], False)
        head.finish("NUM_DIR_BINS", "DIR_OFFSET", "DIR_LIMIT_OFFSET", *_NETWORK_KEYS)
        fields["loss"] = losses.from_openpcdet(head, fields["coding"], is_multi)
        fields["detection"] = _detection(model)
    shapes = map_sizes and root.checked_sizes(map_sizes)
    return strided_grid_fields(cloud_range, voxel, fields["stride"], shapes) | fields


def anchor_fields(head: Settings, names: list[str]) -> dict[str, Any]:
    """Return all that sets a head's targets."""
    fields = _anchors(head, names)
    order = fields.pop("anchor_order")
    if head.get("USE_MULTIHEAD", bool, False):
        heads = [entry.get("HEAD_CLS_NAME", list[str]) for entry in head.sections("RPN_HEAD_CFGS")]
        if [name for members in heads for name in members] != order:
            head.refuse("RPN_HEAD_CFGS", "must list the classes in the order of their anchors")
        scores = head.choice(
            "SEPARATE_MULTIHEAD", {True: "own_classes", False: "all_classes"}, False
        )
        fields |= {"row_order": "by_anchor", "heads": heads, "head_scores": scores}
    elif len(fields["stride"]) > 1:
        head.refuse("ANCHOR_GENERATOR_CONFIG", "must have one feature_map_stride for a single head")
    elif order != names:
        fields["anchor_order"] = order

    assigner = head.section("TARGET_ASSIGNER_CONFIG")
    assigner.choice("BOX_CODER", ["ResidualCoder"])
    if assigner.get("POS_FRACTION", float, -1) >= 0:
        assigner.refuse("POS_FRACTION", "asks for sampled anchors, which is not supported; use -1")
    matching = _matching(assigner)
    coder = assigner.section("BOX_CODER_CONFIG", optional=True)
    has_direction = head.get("USE_DIRECTION_CLASSIFIER", bool, False)
    coding = {
        "yaw": coder.choice("encode_angle_by_sincos", {False: "residual", True: "sincos"}, False),
        "extra_columns": coder.get("code_size", int, 7) - 7,
        "direction_bins": head.get("NUM_DIR_BINS", Count) if has_direction else 0,
    }
    if has_direction:
        head.choice("DIR_LIMIT_OFFSET", [0], 0)
        coding["direction_offset"] = head.get("DIR_OFFSET", Number)
    coder.finish()
    # NORM_BY_NUM_EXAMPLES sets weights that OpenPCDet's losses never read.
    assigner.finish("SAMPLE_SIZE", "NORM_BY_NUM_EXAMPLES", "TOPK")
    return fields | {"matching": matching, "coding": coding}


def _matching(assigner: Settings) -> dict[str, Any]:
    in_3d = assigner.get("MATCH_HEIGHT", bool, False)
    if assigner.choice("NAME", ["AxisAlignedTargetAssigner", "ATSS"]) != "ATSS":
        return {"iou": "3d" if in_3d else "nearest_axis", "forced": "best_box"}
    return {
        "method": "atss",
        "iou": "3d" if in_3d else "bev",
        "forced": "last_box",
        "scope": "any_class",
        "atss_candidates": assigner.get("TOPK", Count),
        "atss_swaps_sides": True,
    }


def _anchors(head: Settings, names: list[str]) -> dict[str, Any]:
    order, entries, placements = [], {}, set()
    for entry in head.sections("ANCHOR_GENERATOR_CONFIG"):
        order.append(entry.get("class_name", str))
        entries[order[-1]] = {
            "sizes": entry.get("anchor_sizes", list[SIZE]),
            "yaws_rad": entry.get("anchor_rotations", list[Number]),
            "bottom_z": entry.get("anchor_bottom_heights", list[Number]),
            "strides": [entry.get("feature_map_stride", Count)],
            "positive_iou": entry.get("matched_threshold", Share),
            "negative_iou": entry.get("unmatched_threshold", Share),
        }
        placements.add(
            entry.choice("align_center", {False: "edge_to_edge", True: "centres"}, False)
        )
        entry.finish()
    if sorted(order) != sorted(names) or len(entries) != len(order):
        head.refuse("ANCHOR_GENERATOR_CONFIG", f"must have one entry for each of {names}")
    if len(placements) > 1:
        head.refuse("ANCHOR_GENERATOR_CONFIG", "has align_center on for some classes only")
    strides = list(dict.fromkeys(entry["strides"][0] for entry in entries.values()))
    classes = {name: entries[name] | ({} if strides[1:] else {"strides": None}) for name in names}
    return {
        "classes": classes,
        "anchor_order": order,
        "stride": strides,
        "placement": placements.pop(),
    }


def _detection(model: Settings) -> dict[str, Any]:
    if "ROI_HEAD" in model:  # with a second stage, the anchors' detections are its proposals
        threshold, nms = 0.0, model.section("ROI_HEAD").section("NMS_CONFIG").section("TEST")
        nms.get("SCORE_THRESH", Any, None)  # proposals are never thresholded
    else:
        after = model.section("POST_PROCESSING")
        after.choice("OUTPUT_RAW_SCORE", [False], False)
        threshold, nms = after.get("SCORE_THRESH", Share, 0.0), after.section("NMS_CONFIG")
        after.finish(
            "RECALL_THRESH_LIST", "EVAL_METRIC", "MULTI_CLASSES_NMS"
        )  # it reads NMS_CONFIG's
    per_class, cap = nms.get("MULTI_CLASSES_NMS", bool, False), nms.get("NMS_POST_MAXSIZE", Count)
    fields = {
        "score_threshold": threshold,
        "candidates": "every_class" if per_class else "best_class",
        "nms_across_classes": not per_class,
        "max_per_class": cap if per_class else None,
        "max_detections": None if per_class else cap,
        "top_k": nms.get("NMS_PRE_MAXSIZE", Count),
        "nms": nms.choice("NMS_TYPE", {"nms_gpu": "bev", "nms_normal_gpu": "unrotated"}),
        "nms_threshold": nms.get("NMS_THRESH", Share),
    }
    nms.finish("USE_FAST_NMS")  # never read
    return fields
