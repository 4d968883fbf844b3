"""Finding a dataset's files among whatever else its folders hold."""

import os
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

SLASH = "%2F"  # stands for the / of a frame's id in its file's name
# The usual names of a dataset's folders.
PART_FOLDERS = ("training", "testing")
LABEL_FOLDERS = ("label_2", "labels", "label")
SWEEP_FOLDERS = ("velodyne", "velodyne_reduced", "points", "lidar", "pointclouds", "pcd")


def subfolder(parent: Path, *names: str) -> Path | None:
    """Return the first of the named folders that exists, whatever its case."""
    if not parent.is_dir():
        return None
    found = {entry.name.lower(): entry.path for entry in os.scandir(parent) if entry.is_dir()}
    return next((Path(found[name]) for name in names if name in found), None)


def is_stray(stem: str) -> bool:
    """Tell a hidden file, an editor's lock or a note from a frame."""
    return stem[:1] in ".~" or stem.lower().partition(".")[0] in (
        "readme",
        "notes",
        "classes",
        "_classes",
        "license",
    )


def files_by_id(folder: Path | None, suffixes: Collection[str]) -> dict[str, str]:
    """Return the paths of a folder's frame files by their stems, in order.

    Of two files with one stem, the one whose suffix is listed first counts.
    """
    if folder is None or not folder.is_dir():
        return {}
    by_suffix: dict[str, dict[str, str]] = {suffix: {} for suffix in suffixes}
    for entry in os.scandir(folder):
        stem, dot, suffix = entry.name.rpartition(".")
        files = by_suffix.get(dot + suffix.lower())
        if files is not None and not is_stray(stem) and entry.is_file():
            files[stem.replace(SLASH, "/")] = entry.path
    found = {stem: file for files in reversed(by_suffix.values()) for stem, file in files.items()}
    return {stem: found[stem] for stem in sorted(found)}


def starts_with(file: Path | str, mark: bytes) -> bool:
    """Tell whether a format's mark stands near the start of a file."""
    with open(file, "rb") as opened:
        return mark in opened.read(2**14)


def only(files: dict[str, str], ids: Sequence[str] | None) -> dict[str, str]:
    """Return the files of the wanted frames, in their order."""
    return files if ids is None else {name: files[name] for name in ids if name in files}


def with_progress(items: Collection[T], doing: str) -> Iterator[T]:
    """Iterate, with a progress bar on a terminal once it has taken half a second."""
    remaining, deadline = iter(items), time.monotonic() + 0.5
    if not (sys.stderr and sys.stderr.isatty()):
        yield from remaining
    for done, item in enumerate(remaining, 1):
        yield item
        if done < len(items) and time.monotonic() > deadline:
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(remaining, doing, len(items) - done, console=console, transient=True)
