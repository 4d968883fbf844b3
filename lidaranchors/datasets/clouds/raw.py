"""Bare float32 values, as KITTI and nuScenes store sweeps."""

from pathlib import Path

import numpy as np

from ...aliases import Array

_SAMPLE = 4096
_WIDTHS = range(3, 9)


def read(path: Path, columns: int | None = None) -> Array:
    values, size = np.fromfile(path, "<f4"), path.stat().st_size
    if columns is None:
        columns = 5 if path.name.lower().endswith(".pcd.bin") else _width_of(values)
    if columns < 3:
        raise ValueError(f"columns must be at least 3, not {columns}")
    if size % (4 * columns):
        raise ValueError(
            f"{size:,} bytes is not a whole number of points of {columns} floats; the file is "
            "cut short, or needs another `columns`"
        )
    return values.reshape(-1, columns)


def _width_of(values: Array) -> int:
    """Return 4, or 5 if the values say so. A value is most like those one point further on."""
    sample = values[len(values) // 2 - min(len(values), _SAMPLE) // 2 :][:_SAMPLE]
    with np.errstate(invalid="ignore"):
        sample = np.nan_to_num(sample, posinf=0, neginf=0)
    if (np.abs(sample) > 1e19).any():
        raise ValueError("does not look like float32 points; give `columns` if it is")
    width = 5 if len(values) % 4 and len(values) % 5 == 0 else 4
    if len(sample) > 2 * _WIDTHS[-1]:
        ranks = np.unique(sample, return_inverse=True)[1]
        gaps = {k: np.abs(ranks[k:] - ranks[:-k]).mean() / (ranks.max() + 1) for k in _WIDTHS}
        chance = max(0.02, 1.2 / len(sample) ** 0.5)
        likely = [k for k in _WIDTHS if gaps[k] < min(gaps.values()) + chance]
        width = next(k for k in (width, 4, 5, *likely) if k in likely)
    if width not in (4, 5):
        raise ValueError(f"seems to hold {width} floats a point, not 4 or 5; give `columns`")
    return width
