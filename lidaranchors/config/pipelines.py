"""Both frameworks' training pipelines, to our `augmentation` and each class's `paste`.

As with a loss, a step that we lack is named in `unsupported`, and refused only when augmenting.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from .augmentation import Angles, Augmentation, Deviations, Scales
from .foreign import Settings
from .sections import ClassConfig, Count
from .validation import validated

Fields = dict[str, Any]
# The frameworks paste an object where it was cut, unchanged.
_AS_CUT = {
    "around_deg": 0, "distance": (1, 1), "resize": 0, "turn_deg": 0, "mirror": 0, "thin": 0,
    "hide": 0,
}  # fmt: skip
_MMDET3D_NEUTRAL = (
    *("LoadPointsFromFile", "LoadPointsFromMultiSweeps", "LoadAnnotations3D", "Pack3DDetInputs"),
    *("PointsRangeFilter", "ObjectRangeFilter", "ObjectNameFilter"),
)


def with_pipeline(
    fields: Fields, root: Settings, read: Callable[[Settings, Fields], bool]
) -> Fields:
    """Return a config's fields with what `read` finds, if it finds a pipeline."""
    own: Fields = {"flip": [], "rotate_deg": 0, "scale": (1, 1), "shuffle": False, "classes": {}}
    try:
        if not read(root, own):
            return fields
        pasted = own.pop("classes")
        validated(Augmentation, own, root.source)
        for entry in pasted.values():
            validated(ClassConfig, entry, root.source)
    except ValueError as error:
        reason = str(error).removeprefix(f"{root.source}: ")
        return fields | {"augmentation": {"unsupported": reason}}
    classes = {
        name: {**(entry or {}), "paste": 0, **pasted.get(name, {})}
        for name, entry in fields["classes"].items()
    }
    return fields | {"classes": classes, "augmentation": own}


def _degrees(step: Settings, key: str, *default: Any) -> list[float]:
    return [round(math.degrees(angle), 5) for angle in step.get(key, Angles, *default)]


def _pasting(
    own: Fields, counts: Mapping[str, int], least: Mapping[str, int], **rules: bool
) -> None:
    own["pasting"] = _AS_CUT | rules
    for name, count in counts.items():
        own["classes"][name] = {"paste": count, "paste_min_points": max(least.get(name, 1), 1)}


def _counts(step: Settings, key: str) -> dict[str, int]:
    """Read a list such as ['Car:15']."""
    pairs = [entry.rpartition(":") for entry in step.get(key, list[str], [])]
    if not all(count.strip().isdecimal() for _, _, count in pairs):
        step.refuse(key, "must list entries such as 'Car:15'")
    return {name: int(count) for name, _, count in pairs}


def from_openpcdet(root: Settings, own: Fields) -> bool:
    data = root.section("DATA_CONFIG")
    if "DATA_AUGMENTOR" not in data:
        return False
    for step in data.sections("DATA_PROCESSOR"):
        if step.get("NAME", str, "") == "shuffle_points":
            own["shuffle"] = step.section("SHUFFLE_ENABLED").get("train", bool)
    if isinstance(data.get("DATA_AUGMENTOR", Any), list):
        steps, disabled = data.sections("DATA_AUGMENTOR", may_be_empty=True), []
    else:
        section = data.section("DATA_AUGMENTOR")
        steps = section.sections("AUG_CONFIG_LIST", may_be_empty=True)
        disabled = section.get("DISABLE_AUG_LIST", list[str], [])
    for step in steps:
        if step.get("NAME", str) not in disabled:
            _openpcdet_step(step, own)
    return True


def _openpcdet_step(step: Settings, own: Fields) -> None:
    world = [f"random_world_{kind}" for kind in ("flip", "rotation", "scaling", "translation")]
    match step.choice(
        "NAME", ["gt_sampling", *world, "random_local_rotation", "random_local_scaling"]
    ):
        case "gt_sampling":
            if any(step.get("REMOVE_EXTRA_WIDTH", list[float], [])):
                step.refuse("REMOVE_EXTRA_WIDTH", "is not supported; use zeros")
            step.choice("IMG_AUG_TYPE", [None], None)
            least = _counts(step.section("PREPARE", optional=True), "filter_by_min_points")
            top_up = step.get("LIMIT_WHOLE_SCENE", bool, False)
            on_ground = step.get("USE_ROAD_PLANE", bool, False)
            _pasting(own, _counts(step, "SAMPLE_GROUPS"), least, top_up=top_up, on_ground=on_ground)
        case "random_world_flip":  # "along x" turns the sign of y
            along = step.get("ALONG_AXIS_LIST", list[str])
            own["flip"] = [ours for ours, theirs in ("xy", "yx") if theirs in along]
        case "random_world_rotation":
            own["rotate_deg"] = _degrees(step, "WORLD_ROT_ANGLE")
        case "random_world_scaling":
            own["scale"] = step.get("WORLD_SCALE_RANGE", Scales)
        case "random_world_translation":
            own["shift"] = step.get("NOISE_TRANSLATE_STD", Deviations)
        case "random_local_rotation":
            own.setdefault("object_noise", {})["rotate_deg"] = _degrees(step, "LOCAL_ROT_ANGLE")
        case "random_local_scaling":
            own.setdefault("object_noise", {})["scale"] = step.get("LOCAL_SCALE_RANGE", Scales)


def from_mmdet3d(root: Settings, own: Fields) -> bool:
    dataset = root.section("train_dataloader", optional=True)
    while "dataset" in dataset:
        dataset = dataset.section("dataset")
    holder, key = (dataset, "pipeline") if "pipeline" in dataset else (root, "train_pipeline")
    for step in holder.sections(key, may_be_empty=True) if key in holder else []:
        _mmdet3d_step(step, own)
    return key in holder


def _mmdet3d_step(step: Settings, own: Fields) -> None:
    known = ["ObjectSample", "ObjectNoise", "RandomFlip3D", "GlobalRotScaleTrans", "PointShuffle"]
    match step.choice("type", [*known, "FastAugmentation", *_MMDET3D_NEUTRAL]):
        case "FastAugmentation":
            own.clear()
            own |= {**step.get("augmentation", dict, {}), "classes": {}}
            counts = step.get("paste", dict[str, int], {})
            for name in step.get("classes", list[str]) if "dataset" in step else ():
                own["classes"][name] = {"paste": counts.get(name, 0) if counts else None}
        case "ObjectSample":
            sampler = step.section("db_sampler")
            rate, counts = (
                sampler.get("rate", float, 1.0),
                sampler.get("sample_groups", dict[str, int]),
            )
            prepare = sampler.section("prepare", optional=True)
            least = prepare.get("filter_by_min_points", dict[str, int], {})
            counts = {name: round(rate * count) for name, count in counts.items()}
            _pasting(own, counts, least, on_ground=step.get("use_ground_plane", bool, False))
        case "ObjectNoise":
            if any(step.get("global_rot_range", Angles, (0, 0))):
                step.refuse("global_rot_range", "is not supported; use zeros")
            own["object_noise"] = {
                "shift": step.get("translation_std", Deviations, 0.25),
                "rotate_deg": _degrees(step, "rot_range", (-math.pi / 20, math.pi / 20)),
                "tries": step.get("num_try", Count, 100),
            }
        case "RandomFlip3D":
            for axis, key in (("x", "flip_ratio_bev_vertical"), ("y", "flip_ratio_bev_horizontal")):
                own["flip"] += [axis] * step.choice(key, {0: 0, 0.5: 1}, 0)
        case "GlobalRotScaleTrans":
            own["rotate_deg"] = _degrees(step, "rot_range", (-math.pi / 4, math.pi / 4))
            own["scale"] = step.get("scale_ratio_range", Scales, (0.95, 1.05))
            own["shift"] = step.get("translation_std", Deviations, 0)
        case "PointShuffle":
            own["shuffle"] = True
