"""Turns mappings into checked models, and pydantic's errors into one message with the key."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)

_FORMS = {
    "format": "1; a higher number needs a newer lidaranchors",
    "sizes": "[[length, width, height], ...]",
    "voxel_size": "[x, y, z]",
    "range": "{x: [low, high], y: [low, high], z: [low, high]}",
    "map_sizes": "[[cells along y, cells along x], ...]",
    "classes": "{Name: {sizes: ..., bottom_z: ...}, ...}",
}


def validated(model: type[M], content: Any, source: str) -> M:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise ValueError(f"{source}: {_describe(error.errors()[0])}") from None


def _describe(error: Mapping[str, Any]) -> str:
    parts = error["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}" if key else str(error["ctx"]["error"])
    if error["type"] == "missing":
        problem = f"{key} is missing"
    else:
        expected = error["msg"].replace("Input should", "should").replace("Tuple", "the list")
        expected = expected.replace("valid tuple", "list").replace(" after validation", "")
        expected = expected.partition(" or instance of")[0].replace("valid dictionary", "mapping")
        problem = f"{key or 'the content'} is {error['input']!r:.60}, but {expected}"
    field = next((part for part in reversed(parts) if isinstance(part, str)), "")
    return f"{problem}; write {field}: {_FORMS[field]}" if field in _FORMS else problem


def suggest(word: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown word."""
    known = list(known)
    close = difflib.get_close_matches(word, known, n=1, cutoff=0.75)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key at every depth. Anything else is replaced whole."""
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result
