"""A config in OpenPCDet's terms."""

from collections.abc import Iterator
from typing import Any

from .dump import block_yaml
from .foreign import NO_LIMIT, cloud_range_of, voxel_shape
from .losses import to_openpcdet
from .schema import Config


def obstacles(config: Config) -> Iterator[tuple[Any, str]]:
    """Yield whether each limit of the framework applies, and what it is."""
    sets, is_multi = config.classes.values(), config.row_order == "by_anchor"
    yield config.shared_anchors, "each of its anchors belongs to one class (shared_anchors)"
    yield config.anchor_range, "its anchors span the point cloud's range (anchor_range)"
    yield config.placement == "corners", "it has no placement at the cells' corners"
    yield set(config.level_scales or [1]) != {1}, "it has no level_scales"
    yield any((s.strides or config.stride)[1:] for s in sets), "a class has one stride there"
    by_head = ({config.classes[name].strides for name in head} for head in config.head_classes)
    yield config.stride[1:] and any(len(own) > 1 for own in by_head), "a head has one stride there"
    yield config.heads and not is_multi, "its several heads need row_order: by_anchor"
    if not is_multi:
        yield (
            len({len(s.yaws) for s in sets}) > 1,
            "its single head needs as many yaws in each class",
        )
        yield (
            any(s.bottom_z[1:] for s in sets if s.bottom_z),
            "its single head misplaces several heights",
        )


def block(config: Config) -> dict[str, Any]:
    code, found = config.coding, config.detection
    head: dict[str, Any] = {"NAME": "AnchorHeadSingle", "CLASS_AGNOSTIC": False}
    if code.direction_bins:  # OpenPCDet takes even False for True
        head["USE_DIRECTION_CLASSIFIER"] = True
    head |= {"DIR_OFFSET": code.direction_offset, "DIR_LIMIT_OFFSET": 0.0}
    head["NUM_DIR_BINS"] = code.direction_bins or 2
    if config.row_order == "by_anchor":
        head |= {"NAME": "AnchorHeadMulti", "USE_MULTIHEAD": True}
        head["SEPARATE_MULTIHEAD"] = bool(config.heads) and config.head_scores == "own_classes"
        head["RPN_HEAD_CFGS"] = [{"HEAD_CLS_NAME": list(names)} for names in config.head_classes]
    head["ANCHOR_GENERATOR_CONFIG"] = [
        {
            "class_name": name,
            "anchor_sizes": [list(size) for size in entry.all_sizes()],
            "anchor_rotations": list(entry.yaws),
            "anchor_bottom_heights": list(entry.bottom_z or ()),
            "align_center": config.placement == "centres",
            "feature_map_stride": (entry.strides or config.stride)[0],
            "matched_threshold": entry.positive_iou,
            "unmatched_threshold": entry.negative_iou,
        }
        for names in config.head_classes
        for name, entry in ((name, config.classes[name]) for name in names)
    ]
    head["TARGET_ASSIGNER_CONFIG"] = {
        "NAME": "AxisAlignedTargetAssigner",
        "POS_FRACTION": -1.0,
        "SAMPLE_SIZE": 512,
        "NORM_BY_NUM_EXAMPLES": False,
        "MATCH_HEIGHT": config.matching.iou == "3d",
        "BOX_CODER": "ResidualCoder",
        "BOX_CODER_CONFIG": {
            "code_size": 7 + (code.extra_columns or 0),
            "encode_angle_by_sincos": code.yaw == "sincos",
        },
    }
    head["LOSS_CONFIG"] = to_openpcdet(config)
    per_class = bool(head.get("SEPARATE_MULTIHEAD")) and not found.nms_across_classes
    nms = {
        "MULTI_CLASSES_NMS": per_class,  # it fails on a single head
        "NMS_TYPE": "nms_normal_gpu" if found.nms == "unrotated" else "nms_gpu",
        "NMS_THRESH": min(found.nms_threshold, 1.0),
        "NMS_PRE_MAXSIZE": found.top_k or NO_LIMIT,
        "NMS_POST_MAXSIZE": found.max_per_class or found.max_detections or NO_LIMIT,
    }
    steps = [  # a list replaces its base's whole, so it has all that the stock ones have
        {"NAME": "mask_points_and_boxes_outside_range", "REMOVE_OUTSIDE_BOXES": True},
        {"NAME": "shuffle_points", "SHUFFLE_ENABLED": {"train": True, "test": False}},
        {
            "NAME": "transform_points_to_voxels",
            "VOXEL_SIZE": list(config.voxel_size),
            **_caps(config),
        },
    ]
    return {
        "CLASS_NAMES": config.class_names,
        "DATA_CONFIG": {"POINT_CLOUD_RANGE": cloud_range_of(config), "DATA_PROCESSOR": steps},
        "MODEL": {
            "DENSE_HEAD": head,
            "POST_PROCESSING": {"SCORE_THRESH": found.score_threshold, "NMS_CONFIG": nms},
        },
    }


def _caps(config: Config) -> dict[str, Any]:
    """Return about those of the stock configs: KITTI's, or for an all-round range, Waymo's."""
    layers = voxel_shape(cloud_range_of(config), config.voxel_size)[0]
    train, test = (150_000, 150_000) if config.range.x[0] < 0 else (16_000, 40_000)
    return {
        "MAX_POINTS_PER_VOXEL": 32 if layers == 1 else 5,
        "MAX_NUMBER_OF_VOXELS": {"train": train, "test": test},
    }


as_text = block_yaml
