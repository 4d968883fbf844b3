"""Reads YAML and JSON as plain data, within limits. Nothing in a file is ever run."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..files import read_text

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 100_000  # with aliases expanded


class Document(NamedTuple):
    content: Any
    repeated_key: str | None  # a message: an error in our format, but the frameworks allow it


class _Loader(yaml.SafeLoader):
    repeated_key: str | None = None

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and not key.tag.endswith(":merge"):
                key.tag = "tag:yaml.org,2002:str"  # a class may be called No or 010
                if key.value in seen and not self.repeated_key:
                    line = key.start_mark.line + 1
                    self.repeated_key = f"line {line}: the key {key.value!r} is repeated; keep one"
                seen.add(key.value)
        return node


_Loader.add_constructor(
    "tag:yaml.org,2002:python/tuple", _Loader.yaml_constructors["tag:yaml.org,2002:seq"]
)
# YAML 1.1 takes 1e-3 for text, but JSON and people write it.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def read_document(path: Path) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path}: over the limit of {MAX_BYTES:,} bytes for a config")
    # YAML takes neither for a space, but editors insert tabs, and web pages no-break spaces.
    text = read_text(path).expandtabs(4).replace("\u00a0", " ")
    try:
        _check_extent(text)
        loader = _Loader(text)
        content = loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise ValueError(f"{path}, line {line}: not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # as from `!!int x`
        raise ValueError(f"{path}: {str(error).splitlines()[0]}") from None
    return Document(content, loader.repeated_key and f"{path}, {loader.repeated_key}")


def _check_extent(text: str) -> None:
    """Measure the document before it is built: a few aliases can stand for billions of values."""
    values = 0
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # an alias to a node from within it has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_nodes) > MAX_DEPTH or values > MAX_VALUES:
            raise ValueError(
                f"over the limit of {MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values"
            )
