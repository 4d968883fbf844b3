"""Writes configs as text."""

import sys
from typing import Any

import yaml

from .schema import Config

_ONE_OR_MORE = ("stride", "bottom_z")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        on_one_line = not any(isinstance(item, dict) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, on_one_line)


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(tuple, _Dumper.represent_list)


def block_yaml(content: Any) -> str:
    """Return YAML with mappings as blocks and lists of values on one line."""
    return yaml.dump(
        content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )


def plain_fields(config: Config) -> dict[str, Any]:
    """Return the fields that differ from their defaults, and every set's thresholds."""
    fields = config.model_dump(mode="json", exclude_defaults=True)
    written = [*fields["classes"].values(), *fields.get("shared_anchors", [])]
    for entry, own in zip(config.anchor_sets, written, strict=True):
        if entry.sizes:
            order = list(type(entry).model_fields)
            full = own | {"positive_iou": entry.positive_iou, "negative_iou": entry.negative_iou}
            own.clear()
            own.update(sorted(full.items(), key=lambda item: order.index(item[0])))
    for section in (fields, *written):
        section |= {key: section[key][0] for key in _ONE_OR_MORE if len(section.get(key, ())) == 1}
    return fields


def to_yaml(config: Config) -> str:
    return block_yaml(plain_fields(config))
