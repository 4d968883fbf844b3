"""Reading text and writing files whole, with errors that name the path."""

import contextlib
import importlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .aliases import Pathish


def read_text(path: Pathish) -> str:
    with open(path, "rb", buffering=0) as file:
        content = file.read()
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


@contextlib.contextmanager
def writing(path: Pathish) -> Iterator[Path]:
    """Give a scratch path that becomes `path` only if the block ends well."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is a folder or a device; give the name of a file")
    path = Path(os.path.realpath(path))  # write through a link, and do not replace it
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Pathish, text: str) -> None:
    with writing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which did not load ({error}). "
            f"In a clone of lidaranchors, run: pip install '.[{extra}]'"
        ) from error
