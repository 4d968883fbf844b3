"""Finds a config and reads it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ..aliases import Pathish
from .documents import Document, read_document
from .schema import MAX_CLASSES, ClassConfig, Config
from .validation import suggest, validated

ConfigSource: TypeAlias = Config | Pathish | Mapping[str, Any]


def presets() -> dict[str, Path]:
    """Return the file of each preset, by name."""
    package = Path(__file__).parents[1]
    # A wheel carries `configs/` inside the package; a checkout has it beside the package.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(source: ConfigSource) -> Config:
    """Return the checked config for a preset's name, a path or a mapping.

    A mistake raises `ValueError` with the file, the key and the fix.

    >>> load_config("kitti").class_names
    ['Car', 'Pedestrian', 'Cyclist']
    """
    if isinstance(source, Config):
        return source
    if isinstance(source, Mapping):
        return _from_own_format(Document(source, None), Path(), "config")
    path = _find(source)
    return _from_own_format(read_document(path), path.parent, str(path))


def _find(source: Pathish) -> Path:
    known = presets()
    if isinstance(source, str) and source.lower() in known:
        return known[source.lower()]
    if not Path(source).is_file():
        raise ValueError(
            f"{source} is neither a config file nor a preset; {suggest(str(source), known)}"
        )
    return Path(source)


def _from_own_format(document: Document, folder: Path, name: str) -> Config:
    content = _strictly(document)
    if isinstance(content, Mapping):
        content = {
            key: _with_class_files(value, folder, name) if str(key).lower() == "classes" else value
            for key, value in content.items()
        }
    return validated(Config, content, name)


def _with_class_files(classes: Any, folder: Path, name: str) -> Any:
    if not isinstance(classes, Mapping) or len(classes) > MAX_CLASSES:
        return classes
    entries = dict(classes)
    for class_name, entry in classes.items():
        if isinstance(entry, str | Path):
            path = folder / str(entry).replace("\\", "/")
            if not path.is_file():
                raise ValueError(f"{name}: classes.{class_name}: there is no file {path}")
            entries[class_name] = validated(ClassConfig, _strictly(read_document(path)), str(path))
    return entries


def _strictly(document: Document) -> Any:
    if document.repeated_key:
        raise ValueError(document.repeated_key)
    return document.content
