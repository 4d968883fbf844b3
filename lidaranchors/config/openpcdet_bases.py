"""Follows the `_BASE_CONFIG_` keys of OpenPCDet's YAML."""

from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from .documents import read_document
from .validation import merged

_MOST_BASES = 16


class Bases:
    """A dataset's base that is not found is noted in `missing`, and its key stays."""

    def __init__(self, folder: Path, source: str) -> None:
        self._folder, self._source = folder, source
        self._opened = 0
        self.missing: list[str] = []

    def resolve(self, content: Any, at: str = "") -> Any:
        if not isinstance(content, Mapping):
            return content
        own = {key: self.resolve(value, key) for key, value in content.items()}
        if "_BASE_CONFIG_" not in own:
            return own
        name = str(own["_BASE_CONFIG_"])
        path = self._find(name)
        if path is None and at == "DATA_CONFIG":
            self.missing.append(name)
            return own
        self._opened += 1
        if path is None or self._opened > _MOST_BASES:
            problem = "includes itself, or too many others" if path else "was not found"
            raise ValueError(f"{self._source}: _BASE_CONFIG_ {name} {problem}")
        base = self.resolve(read_document(path).content, at)
        if not isinstance(base, Mapping):
            raise ValueError(f"{path}: a _BASE_CONFIG_ must be a mapping")
        del own["_BASE_CONFIG_"]
        return merged(base, own)

    def _find(self, name: str) -> Path | None:
        """A name is relative to `tools/`, which is above the file; or it is another machine's."""
        above, written = [self._folder, *self._folder.parents], PureWindowsPath(name)
        places = [folder / name for folder in (*above, Path.cwd())]
        parts = written.parts[bool(written.anchor) :][-8:]
        places += [f.joinpath(*parts[k:]) for k in range(len(parts) - 1) for f in above]
        places.append(self._folder / written.name)
        return next((path for path in places if path.is_file()), None)
