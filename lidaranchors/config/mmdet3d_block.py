"""A config in MMDetection3D's terms."""

import math
from collections.abc import Iterator
from keyword import iskeyword
from typing import Any

from .foreign import NO_LIMIT, cloud_range_of, voxel_shape
from .losses import to_mmdet3d
from .schema import Config


def obstacles(config: Config) -> Iterator[tuple[Any, str]]:
    """Yield whether each limit of the framework applies, and what it is."""
    sets = [entry for entry in config.anchor_sets if entry.sizes]
    yield (
        config.heads or config.row_order != "by_cell",
        "its head has row_order: by_cell, and no heads",
    )
    yield config.anchor_order, "it ties anchors to classes by position (anchor_order)"
    yield len({entry.yaws for entry in sets}) > 1, "all its sizes share one list of yaws"
    yield any(entry.bottom_z[1:] for entry in sets if entry.bottom_z), "a size has one height there"
    yield any(entry.strides for entry in sets), "all its sizes lie on every level (strides)"
    yield config.coding.yaw == "sincos", "its box coder has no sine-cosine yaw"
    thresholds = {(s.positive_iou, s.negative_iou, s.min_forced_iou) for s in sets}
    yield (
        _is_pooled(config) and len(thresholds) > 1,
        "levels and pooled matching need one set of thresholds",
    )


def _is_pooled(config: Config) -> bool:
    return config.matching.scope == "pooled" or len(config.stride) > 1


def block(config: Config) -> dict[str, Any]:
    code, found, area = config.coding, config.detection, config.anchor_range or config.range
    sizes = [(entry, list(size)) for entry in config.anchor_sets for size in entry.all_sizes()]
    bottoms = [entry.priors()[0].bottom_z for entry, _ in sizes]
    is_aligned = config.placement != "edge_to_edge"
    generator = {
        "type": "AlignedAnchor3DRangeGenerator" if is_aligned else "Anchor3DRangeGenerator",
        **({"align_corner": True} if config.placement == "corners" else {}),
        "ranges": [[area.x[0], area.y[0], z, area.x[1], area.y[1], z] for z in bottoms],
        "sizes": [size for _, size in sizes],
        "rotations": list(sizes[0][0].yaws),
        "scales": list(config.level_scales or [1] * len(config.stride)),
        "custom_values": [0] * (code.extra_columns or 0),
        "reshape_out": _is_pooled(config),
    }
    calculator = "BboxOverlaps3D" if config.matching.iou == "3d" else "BboxOverlapsNearest3D"
    assigners = [
        {
            "type": "Max3DIoUAssigner",
            "iou_calculator": {"type": calculator, "coordinate": "lidar"},
            "pos_iou_thr": entry.positive_iou,
            "neg_iou_thr": entry.negative_iou,
            # At 0, a box that overlaps nothing would claim every anchor.
            "min_pos_iou": entry.min_forced_iou or 1e-6,
            "match_low_quality": config.matching.forced != "none",
        }
        for entry, _ in sizes
    ]
    one_size_each = len(sizes) == len(config.classes) and not config.shared_anchors
    head_losses, train_losses = to_mmdet3d(config)
    head = {
        "type": "Anchor3DHead",
        "num_classes": len(config.classes),
        "use_direction_classifier": bool(code.direction_bins),
        "dir_offset": code.direction_offset,
        "assign_per_class": config.matching.scope == "own_class" and one_size_each,
        "anchor_generator": generator,
        "bbox_coder": {"type": "DeltaXYZWLHRBBoxCoder", "code_size": 7 + (code.extra_columns or 0)},
        **head_losses,
    }
    test = {
        "use_rotate_nms": found.nms != "unrotated",
        "nms_thr": min(found.nms_threshold, 1.0),
        "score_thr": found.score_threshold,
        "nms_pre": found.top_k or -1,
        "max_num": found.max_detections or NO_LIMIT,
    }
    train = {"assigner": assigners[0] if _is_pooled(config) else assigners, **train_losses}
    return {
        "class_names": config.class_names,
        "map_sizes": [list(shape) for shape in config.map_shapes],
        "model": _model(config, head, train, test),
    }


def _model(config: Config, head: Any, train: Any, test: Any) -> dict[str, Any]:
    voxels = {"point_cloud_range": cloud_range_of(config), "voxel_size": list(config.voxel_size)}
    layers, *shape = voxel_shape(*voxels.values())
    parts = {"middle_encoder": {"sparse_shape": [layers + 1, *shape]}, "bbox_head": head}
    if layers == 1:
        parts |= {"voxel_encoder": dict(voxels), "middle_encoder": {"output_shape": shape}}
    # Only its nuScenes, Lyft and Waymo models have this offset, and their keys have a prefix.
    if abs(config.coding.direction_offset + math.pi / 4) < 1e-3:
        parts = {f"pts_{key}": value for key, value in parts.items()}
        train, test = {"pts": train}, {"pts": test}
    return {
        "data_preprocessor": {"voxel_layer": voxels},
        **parts,
        "train_cfg": train,
        "test_cfg": test,
    }


def _python(value: Any, indent: str = "") -> str:
    inner = indent + "    "
    if isinstance(value, dict) and all(map(_is_name, value)):
        lines, ends = (
            [f"{key}={_python(item, inner)}" for key, item in value.items()],
            ("dict(", ")"),
        )
    elif isinstance(value, dict):
        lines, ends = (
            [f"{key!r}: {_python(item, inner)}" for key, item in value.items()],
            ("{", "}"),
        )
    elif isinstance(value, list | tuple) and any(isinstance(own, list | dict) for own in value):
        lines = [_python(item, inner) for item in value]
        ends = ("[", "]") if isinstance(value, list) else ("(", ")")
    else:
        is_endless = isinstance(value, float) and not math.isfinite(value)
        return f"float('{value}')" if is_endless else repr(value)
    return ends[0] + "".join(f"\n{inner}{line}," for line in lines) + f"\n{indent}{ends[1]}"


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isascii() and key.isidentifier() and not iskeyword(key)


def as_text(block: dict[str, Any]) -> str:
    if spare := [key for key in block if not _is_name(key)]:
        raise ValueError(f"{spare[0]!r:.60} cannot be the name of a variable in a Python config")
    return "".join(f"{key} = {_python(value)}\n" for key, value in block.items())
