"""Writes a config in OpenPCDet's or MMDetection3D's terms: whole, or as a block to paste.

The result is read back with the importer, and whatever differs is what the framework cannot say.
"""

import json
from collections.abc import Iterator
from typing import Any

from . import mmdet3d_block, mmdet3d_whole, openpcdet_block, openpcdet_whole
from .foreign import Foreign, cloud_range_of, every_mapping, plain_copy, spans_of
from .load import load_config
from .losses import spelt_out
from .networks import Grid, Network, grid_of, network_of
from .schema import Config
from .sections import Loss, Section

_BLOCKS = {"openpcdet": openpcdet_block, "mmdet3d": mmdet3d_block}
_WHOLES = {"openpcdet": openpcdet_whole, "mmdet3d": mmdet3d_whole}
_BLOCK_NOTE = (
    "This is a block to paste. To have the network, the range filters and the class lists brought "
    "in line too, give your own config as the base"
)


def to_block(config: Config, framework: str, anchors_only: bool = False) -> str:
    """Return the block for "openpcdet" (YAML) or "mmdet3d" (Python).

    Anchors that the framework cannot lay are refused. So is a rule of matching, coding, loss or
    detection that the config sets and the framework lacks, unless `anchors_only`. Where the
    config merely leaves our default, the framework's own habit stands, with a comment.
    """
    if config.centres:
        raise ValueError("a config with `centres` needs a base to be exported to a framework")
    block = _block(config, framework)
    notes = [_BLOCK_NOTE, *_checked(config, load_config(block), framework, anchors_only)]
    return _as_text(framework, block, notes)


def to_whole(config: Config | None, base: Foreign, anchors_only: bool = False) -> str:
    """Return `base` with the grid, classes and head of `config`, or just in line with itself.

    A grid that its network cannot take becomes the nearest that it can, with a comment.
    """
    notes = _bring_in_line(config, base, anchors_only)
    return _as_text(base.framework, base.content, notes)


def changed_keys(config: Config | None, base: Foreign) -> dict[str, Any]:
    """Return by its path each value that `to_whole` would change in `base`."""
    changed = base._replace(content=plain_copy(base.content))
    _bring_in_line(config, changed, True)
    before = dict(_values(base.content))
    return {path: own for path, own in _values(changed.content) if before.get(path) != own}


def _values(content: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for path, part in every_mapping(json.loads(json.dumps(content, default=str))):
        for key, value in part.items():
            if next(every_mapping(value), None) is None:
                yield f"{path}{key}", value


def _bring_in_line(config: Config | None, base: Foreign, anchors_only: bool) -> list[str]:
    """Change `base` in place, and return notes on what was not done as asked."""
    framework, whole, network = base.framework, _WHOLES[base.framework], network_of(base)
    old = grid_of(base)
    wanted = old if config is None else (cloud_range_of(config), config.voxel_size)
    new: Grid = network.nearest_grid(*wanted) if network else wanted
    notes = [
        f"The {name} is {list(now)}, as the network cannot take {list(asked)}"
        for name, asked, now in zip(("range", "voxel size"), wanted, new, strict=True)
        if list(asked) != list(now)
    ]
    if network is None and [list(own) for own in old] != [list(own) for own in new]:
        notes.append("The network is not one that we know: see that it takes the new grid")
    whole.write_grid(base, *new, network)
    before = load_config(base.content)
    config = _on_grid(config or before, before, network, notes)
    if config.centres and not before.centres:
        raise ValueError(f"the config has `centres`, but {base.source} has an anchor head")
    if not before.centres:
        blocks = (whole.head_parts(_block(own, framework)) for own in (before, config))
        for parts in zip(whole.head_parts(base.content), *blocks, strict=True):
            _patch(*parts)
    whole.write_classes(base, before.class_names, config)
    if before.centres and not config.centres:
        notes.append("Its head has no anchors, so only the grid and the classes were written")
    else:
        notes += _checked(config, load_config(base.content), framework, anchors_only)
    if "augmentation" in config.model_fields_set and config.augmentation != before.augmentation:
        notes.append("The augmentation is the base's own")
    return notes


def _on_grid(config: Config, base: Config, network: Network | None, notes: list[str]) -> Config:
    """Return the config on the grid of its base, which has been brought in line."""
    area, cell = config.anchor_range, max(base.voxel_size[:2]) * base.stride[0]
    spans = spans_of(cloud_range_of(base))
    ends = zip((*area.x, *area.y), (*spans["x"], *spans["y"]), strict=True) if area else ()
    if any(abs(own - wanted) > 2 * cell for own, wanted in ends):
        notes.append("The anchors now span the range")
        area = None
    strides = config.stride
    if network and not strides[1:] and not network.strides[1:]:
        strides = tuple(network.strides)
    if strides != config.stride:
        notes.append(f"The stride is the network's {strides[0]}, and not {config.stride[0]}")
    if len(strides) != len(base.stride):
        raise ValueError(f"the config has {len(strides)} levels, but its base {len(base.stride)}")
    return config.replace(
        range=spans,
        voxel_size=base.voxel_size,
        stride=strides,
        map_sizes=base.map_sizes and (network.maps(base) if network else base.map_sizes),
        anchor_range=area and area.model_dump(),
        classes={name: {"strides": None} for name in config.classes if not strides[1:]},
    )


def _patch(target: dict[str, Any], old: dict[str, Any], new: dict[str, Any]) -> None:
    """Make in `target` the changes that lead from `old` to `new`, and no others."""
    for key in old.keys() - new.keys():
        target.pop(key, None)
    for key, value in new.items():
        if all(isinstance(own.get(key), dict) for own in (target, old, new)):
            _patch(target[key], old[key], value)
        elif old.get(key) != value:
            target[key] = value


def _block(config: Config, framework: str) -> dict[str, Any]:
    limits = [(config.region, "it has no region"), *_BLOCKS[framework].obstacles(config)]
    if reason := next((reason for applies, reason in limits if applies), None):
        raise ValueError(f"{framework} cannot express this config: {reason}")
    return _BLOCKS[framework].block(config)


def _checked(config: Config, theirs: Config, framework: str, anchors_only: bool) -> list[str]:
    """Return a note for each difference that may stand."""
    if theirs.map_shapes != config.map_shapes:
        raise ValueError(f"{framework} cannot express map_sizes: it takes voxels // stride")
    notes = []
    for key, ours, other, is_default in _differences(config, theirs):
        notes.append(f"{key} is {ours} here, but will be {other} in {framework}")
        if not (is_default or anchors_only):
            raise ValueError(f"{notes[-1]}; change it, or accept that with --anchors-only")
    return notes


def _as_text(framework: str, content: dict[str, Any], notes: list[str]) -> str:
    comments = "".join(f"# {repr(note)[1:-1]}\n" for note in notes)
    return comments + _BLOCKS[framework].as_text(content)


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
        keys = ["nms_threshold", "min_score"] + ["min_forced_iou"] * bool(
            theirs.classes[name].sizes
        )
        yield from compare(f"classes.{name}", entry, theirs.classes[name], keys)
