"""Translates both frameworks' CenterPoint heads into our fields."""

import math
from collections.abc import Sequence
from typing import Any

from . import losses
from .foreign import CLOUD_RANGE, SIZE, Settings, spans_of
from .sections import Count, Number, Share

_ORDER = ["center", "center_z", "dim", "rot"]
_DECODING = {"strict_threshold": True, "candidates": "every_class", "nms_across_classes": True}


def from_openpcdet(head: Settings, names: list[str]) -> dict[str, Any]:
    targets, after = head.section("TARGET_ASSIGNER_CONFIG"), head.section("POST_PROCESSING")
    head.choice("CLASS_AGNOSTIC", [False], False)
    branches = head.section("SEPARATE_HEAD_CFG")
    order = branches.choice("HEAD_ORDER", [_ORDER, [*_ORDER, "vel"]])
    listed = head.get("CLASS_NAMES_EACH_HEAD", list[list[str]])
    tasks = [[name for name in task if name in names] for task in listed]  # it skips spare names
    centres = {
        "min_overlap": targets.get("GAUSSIAN_OVERLAP", Share),
        "min_radius": targets.get("MIN_RADIUS", int),
        "off_map": "clamp",
        "limit_range": spans_of(after.get("POST_CENTER_LIMIT_RANGE", CLOUD_RANGE)),
    }
    has_iou = "iou" in branches.section("HEAD_DICT", optional=True)
    if after.get("USE_IOU_TO_RECTIFY_SCORE", bool, False) and has_iou:
        centres["iou_exponents"] = _by_class(after, "IOU_RECTIFIER", Share, names)
    fields = {
        "stride": [targets.get("FEATURE_MAP_STRIDE", Count)],
        "heads": [task for task in tasks if task],
        "centres": centres,
        "coding": {"extra_columns": 2 * ("vel" in order)},
        "loss": losses.from_openpcdet_centres(head, has_iou),
        **_openpcdet_detection(after, names),
    }
    if not fields["detection"]["nms_across_classes"]:
        centres["top_k_by_task"] = True
    after.finish("IOU_RECTIFIER")
    targets.finish("NUM_MAX_OBJS", "DENSE_REG")  # the second is never read
    head.finish(
        *("LOSS_CONFIG", "IOU_REG_LOSS", "SHARED_CONV_CHANNEL", "USE_BIAS_BEFORE_NORM"),
        *("NUM_HM_CONV", "BN_EPS", "BN_MOM"),
    )
    return fields


def _openpcdet_detection(after: Settings, names: list[str]) -> dict[str, Any]:
    nms, top_k = after.section("NMS_CONFIG"), after.get("MAX_OBJ_PER_SAMPLE", Count)
    threshold = after.get("SCORE_THRESH", Share, 0.0)
    detection = {**_DECODING, "score_threshold": threshold, "top_k": top_k}
    classes: dict[str, Any] = dict.fromkeys(names)
    kinds = {"nms_gpu": "bev", "nms_normal_gpu": "unrotated", "class_specific_nms": None}
    if metric := nms.choice("NMS_TYPE", kinds):
        _check_second_cap(nms, "NMS_PRE_MAXSIZE", top_k)
        detection["nms"], detection["nms_threshold"] = metric, nms.get("NMS_THRESH", Share)
        detection["max_detections"] = nms.get("NMS_POST_MAXSIZE", Count)
    else:  # which passes NMS_POST_MAXSIZE to a function that drops it
        if min(_by_class(nms, "NMS_PRE_MAXSIZE", Count, names)) < top_k:
            nms.refuse(
                "NMS_PRE_MAXSIZE", f"is below the {top_k} peaks taken, which is not supported"
            )
        detection |= {"nms_across_classes": False, "max_detections": None}
        overlaps = _by_class(nms, "NMS_THRESH", Share, names)
        classes = {name: {"nms_threshold": own} for name, own in zip(names, overlaps, strict=True)}
        if "SCORE_THRESH" in nms:
            is_list = isinstance(nms.get("SCORE_THRESH", Any), list)
            least = _by_class(nms, "SCORE_THRESH", Share, names) if is_list else None
            for k, entry in enumerate(classes.values()):
                entry["min_score"] = least[k] if least else nms.get("SCORE_THRESH", Share)
    nms.finish("NMS_POST_MAXSIZE", "SCORE_THRESH", "MULTI_CLASSES_NMS", "USE_FAST_NMS")
    return {"classes": classes, "detection": detection}


def _by_class(settings: Settings, key: str, kind: Any, names: list[str]) -> list[Any]:
    if len(values := settings.get(key, list[kind])) < len(names):
        settings.refuse(key, f"must have an entry for each of the {len(names)} classes")
    return values[: len(names)]


def _check_second_cap(settings: Settings, key: str, top_k: int) -> None:
    if settings.get(key, Count, top_k) < top_k:
        settings.refuse(key, f"is below the {top_k} peaks taken, which is not supported")


def from_mmdet3d(
    head: Settings,
    train: Settings,
    test: Settings,
    cloud_range: Sequence[float],
    voxel: Sequence[float],
) -> dict[str, Any]:
    coder, stride = head.section("bbox_coder"), train.get("out_size_factor", Count)
    coder.choice("type", ["CenterPointBBoxCoder"])
    head.choice("norm_bbox", [True], True)
    train.choice("dense_reg", [1], 1)
    for part, key, kind, expected in (
        (train, "point_cloud_range", CLOUD_RANGE, cloud_range),
        (train, "voxel_size", SIZE, voxel),
        (coder, "pc_range", list[Number], cloud_range),
        (coder, "voxel_size", list[Number], voxel),
    ):
        if list(part.get(key, kind, expected)[:2]) != list(expected[:2]):
            part.refuse(key, "differs from the voxel layer's, which is not supported")
    coder.choice("out_size_factor", [stride])

    tasks = [task.get("class_names", list[str]) for task in head.sections("tasks")]
    classes: dict[str, Any] = {name: {} for task in tasks for name in task}
    top_k, limits = coder.get("max_num", Count, 100), coder.get("post_center_range", CLOUD_RANGE)
    detection = {**_DECODING, "top_k": top_k, "max_detections": test.get("post_max_size", Count)}
    detection["score_threshold"] = threshold = coder.get("score_threshold", Share, 0.0)
    if test.choice("nms_type", ["rotate", "circle"]) == "circle":
        radii = test.get("min_radius", list[Number])
        if len(radii) != len(tasks) or min(radii) < 0:
            test.refuse("min_radius", "must have one entry per task, none negative")
        detection["nms"] = "centre_distance"  # theirs is compared with the squared distance
        classes = {
            n: {"nms_threshold": math.sqrt(r)}
            for task, r in zip(tasks, radii, strict=True)
            for n in task
        }
    else:
        _check_second_cap(test, "pre_max_size", top_k)
        detection["nms_threshold"] = test.get("nms_thr", Share)
        if test.get("score_threshold", Share, 0.0) > threshold:
            test.refuse("score_threshold", "is above the coder's, which is not supported")
        later = test.get("post_center_limit_range", CLOUD_RANGE, limits)
        if any(later[k] > limits[k] or later[k + 3] < limits[k + 3] for k in range(3)):
            test.refuse("post_center_limit_range", "is within the coder's, which is not supported")

    fields = {
        "stride": [stride],
        "classes": classes,
        "heads": tasks,
        "centres": {
            "min_overlap": train.get("gaussian_overlap", Share),
            "min_radius": train.get("min_radius", int),
            "yaw_order": "sin_cos",
            "limit_range": spans_of(limits),
        },
        "coding": {"extra_columns": 2 * ("vel" in head.section("common_heads"))},
        "loss": losses.from_mmdet3d_centres(head, train),
        "detection": detection,
    }
    coder.finish("code_size")
    train.finish("grid_size", "max_objs", "code_weights")
    test.finish(
        *("pre_max_size", "nms_thr", "min_radius", "score_threshold", "post_center_limit_range"),
        *("max_per_img", "max_pool_nms", "out_size_factor", "voxel_size", "pc_range"),  # never read
        *("use_rotate_nms", "max_num"),  # for merging the results of test-time augmentation
    )
    head.finish(
        *("in_channels", "share_conv_channel", "num_heatmap_convs", "separate_head", "bias"),
        *("loss_cls", "loss_bbox", "conv_cfg", "norm_cfg", "init_cfg", "train_cfg", "test_cfg"),
    )
    return fields
