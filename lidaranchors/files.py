"""Reading text and writing files whole, with errors that name the path."""

import contextlib
import importlib
import os
import shutil
import tempfile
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
        if path.exists():
            scratch.touch(0o600)  # the old file may be private
        yield scratch
        _take_place_of(path, scratch)
    finally:
        scratch.unlink(missing_ok=True)


def check_is_new(folder: Pathish) -> None:
    if os.path.exists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
        raise ValueError(f"{folder}: is there already; give a new or empty folder")


@contextlib.contextmanager
def writing_folder(path: Pathish) -> Iterator[Path]:
    """Give a scratch folder that becomes the new or empty folder `path` if the block ends well."""
    check_is_new(path)
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as private:
        (scratch := Path(private, "new")).mkdir()
        yield scratch
        _take_place_of(path, scratch)


def _take_place_of(path: Path, scratch: Path) -> None:
    """Move `scratch` to `path`, open to the same people as what was there."""
    if path.exists():
        if hasattr(os, "chown"):
            for owner in ((-1, path.stat().st_gid), (path.stat().st_uid, -1)):
                with contextlib.suppress(PermissionError):  # only root may give a file away
                    os.chown(scratch, *owner)
        shutil.copymode(path, scratch)
        if path.is_dir():
            path.rmdir()
    os.replace(scratch, path)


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
