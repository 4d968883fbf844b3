"""Writes a config as a block to paste into OpenPCDet or MMDetection3D.

The block is read back with the importer, and whatever differs is what the framework cannot say.
"""

from collections.abc import Iterator
from typing import Any

from . import mmdet3d_block, openpcdet_block
from .load import load_config
from .losses import spelt_out
from .schema import Config
from .sections import Loss, Section

_FRAMEWORKS = {"openpcdet": openpcdet_block, "mmdet3d": mmdet3d_block}


def to_framework(config: Config, framework: str, anchors_only: bool = False) -> str:
    """Return the block for "openpcdet" (YAML) or "mmdet3d" (Python).

    Anchors that the framework cannot lay are refused. So is a rule of matching, coding, loss or
    detection that the config sets and the framework lacks, unless `anchors_only`. Where the
    config merely leaves our default, the framework's own habit stands, with a comment.
    """
    target = _FRAMEWORKS[framework]
    if config.region:
        raise ValueError(f"{framework} cannot express this config: it has no region")
    if config.centres:
        raise ValueError("a config with `centres` can be exported as yaml or json only")
    if reason := next((reason for applies, reason in target.obstacles(config) if applies), None):
        raise ValueError(f"{framework} cannot express this config: {reason}")
    block = target.block(config)
    theirs = load_config(block)
    if theirs.map_shapes != config.map_shapes:
        raise ValueError(f"{framework} cannot express map_sizes: it takes voxels // stride")

    notes = []
    for key, ours, other, is_default in _differences(config, theirs):
        notes.append(f"{key} is {ours} here, but will be {other} in {framework}")
        if not (is_default or anchors_only):
            raise ValueError(f"{notes[-1]}; change it, or accept that with --anchors-only")
    return "".join(f"# {repr(note)[1:-1]}\n" for note in notes) + target.as_text(block)


def _differences(ours: Config, theirs: Config) -> Iterator[tuple[str, Any, Any, bool]]:
    def compare(prefix: str, a: Section, b: Section, keys: Any) -> Iterator[Any]:
        for key in keys:
            mine, other = getattr(a, key), getattr(b, key)
            is_moot = key == "extra_columns" and mine is None
            if mine != other and not is_moot:
                # Anchors that see other classes' boxes are a different detector, default or not.
                is_default = mine == type(a).model_fields[key].default and key != "scope"
                yield f"{prefix}.{key}", mine, other, is_default

    for name in ("matching", "coding", "detection"):
        section = getattr(ours, name)
        yield from compare(name, section, getattr(theirs, name), type(section).model_fields)
    mine, others = spelt_out(ours), spelt_out(theirs)
    for key, field in Loss.model_fields.items():
        if (own := getattr(mine, key)) != (other := getattr(others, key)):
            yield f"loss.{key}", own, other, getattr(ours.loss, key) == field.default
    for name, entry in ours.classes.items():
        keys = ["nms_threshold"] + ["min_forced_iou"] * bool(theirs.classes[name].sizes)
        yield from compare(f"classes.{name}", entry, theirs.classes[name], keys)
