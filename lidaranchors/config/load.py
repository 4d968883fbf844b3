"""Finds a config and reads it."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from ..aliases import Pathish
from . import mmdet3d, openpcdet
from .documents import Document, read_document
from .foreign import Foreign, MapSizes, plain_copy
from .mmdet3d_maps import UNEVEN_MAPS
from .network_faults import network_faults
from .openpcdet_bases import Bases
from .schema import MAX_CLASSES, Config
from .sections import ClassConfig
from .validation import suggest, validated

ConfigSource: TypeAlias = Config | Pathish | Mapping[str, Any]


def presets() -> dict[str, Path]:
    """Return the file of each preset, by name."""
    package = Path(__file__).parents[1]
    # A wheel carries `configs/` inside the package; a checkout has it beside the package.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(source: ConfigSource, *, map_sizes: MapSizes | None = None) -> Config:
    """Return a checked config: ours, OpenPCDet's or MMDetection3D's.

    Parameters
    ----------
    source : preset name, path, mapping or Config
        YAML and JSON are only read; an MMDetection3D `.py` file is a program, which mmengine runs.
    map_sizes : list of (H, W), optional
        The head's map on each level, for a network whose strides cannot be derived.

    Returns
    -------
    Config
        Which never changes.

    Raises
    ------
    ValueError
        For a mistake or an unsupported setting, with the file, the key and the fix.

    Examples
    --------
    >>> load_config("kitti").class_names
    ['Car', 'Pedestrian', 'Cyclist']
    """
    if isinstance(source, Config):
        return source.replace(map_sizes=map_sizes) if map_sizes else source
    if isinstance(source, str) and source.lower() in _preset_names() and not map_sizes:
        return _preset(source.lower())
    document, folder, name = _read(source)
    if not isinstance(content := document.content, Mapping):
        return validated(Config, content, name)
    if (framework := _framework_of(content)) == "openpcdet":
        fields = openpcdet.translate(content, folder, name, map_sizes)
    elif framework == "mmdet3d":
        fields = _from_mmdet3d(content, name, map_sizes)
    else:
        fields = {
            key: _with_class_files(value, folder, name) if str(key).lower() == "classes" else value
            for key, value in _strictly(document).items()
            if key != "derived"  # the JSON export's notes for other runtimes
        }
        fields |= {"map_sizes": map_sizes} if map_sizes else {}
    return validated(Config, fields, name)


def _from_mmdet3d(content: Mapping[str, Any], name: str, map_sizes: MapSizes | None) -> Any:
    try:
        return mmdet3d.translate(content, name, map_sizes)
    except ValueError as error:
        if UNEVEN_MAPS in str(error) and (
            faults := network_faults(Foreign("mmdet3d", plain_copy(content), name))
        ):
            raise ValueError(f"{name}: {' '.join(faults)}") from None
        raise


def read_foreign(source: ConfigSource) -> Foreign | None:
    """Return a framework's whole config, with its bases resolved; or None for one of ours."""
    if isinstance(source, Config):
        return None
    document, folder, name = _read(source)
    if not isinstance(content := document.content, Mapping):
        return None
    if (framework := _framework_of(content)) == "openpcdet":
        content = Bases(folder, name).resolve(content)
    return None if framework is None else Foreign(framework, plain_copy(content), name)


def _read(source: Any) -> tuple[Document, Path, str]:
    """Return what a source holds, the folder that its paths start from, and its name."""
    if isinstance(source, str | PathLike):
        path = _find(source)
        is_program = path.suffix == ".py"
        document = Document(mmdet3d.run_file(path), None) if is_program else read_document(path)
        return document, path.absolute().parent, str(path)
    # An mmengine Config is a mapping in all but name.
    content = source.to_dict() if hasattr(source, "to_dict") else source
    return Document(content, None), Path.cwd(), "config"


def _framework_of(content: Mapping[str, Any]) -> str | None:
    if "MODEL" in content:
        return "openpcdet"
    return "mmdet3d" if "model" in content or "_base_" in content else None


@functools.cache
def _preset_names() -> frozenset[str]:
    return frozenset(presets())


@functools.cache
def _preset(name: str) -> Config:
    return load_config(presets()[name])


def _find(source: Pathish) -> Path:
    known = presets()
    if isinstance(source, str) and source.lower() in known:
        return known[source.lower()]
    if not Path(source).is_file():
        raise ValueError(
            f"{source} is neither a config file nor a preset; {suggest(str(source), known)}"
        )
    return Path(source)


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
