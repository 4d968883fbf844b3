"""Anchors over an image pyramid."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.arrays import choose
from ..config.schema import MAX_ANCHORS
from ..kernels import lattice

_RATIOS = (0.5, 1.0, 2.0)  # height over width
_SSD_GRIDS, _SSD_STEPS = (38, 19, 10, 5, 3, 1), (8, 16, 32, 64, 100, 300)
_SSD_RATIOS = ((2,), (2, 3), (2, 3), (2, 3), (2,), (2,))
_SSD_SCALES = {
    "ssd300": (0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05),
    "ssd300_voc": (0.1, 0.2, 0.37, 0.54, 0.71, 0.88, 1.05),
    "ssd300_paper": tuple(0.2 + 0.7 * k / 5 for k in range(7)),
}
# By level: the stride and the sizes.
_TORCHVISION: dict[str, dict[int, tuple[int, ...]]] = {
    "faster_rcnn": {16: (128, 256, 512)},
    "retinanet": {8 << k: tuple(int((32 << k) * 2 ** (n / 3)) for n in range(3)) for k in range(5)},
}


class _Level(NamedTuple):
    shape: tuple[int, int]  # (H, W)
    step: tuple[float, float]  # pixels along y, then x
    offset: float  # of the first anchor, in steps
    sizes: list[tuple[float, float]]  # width, height


def image_anchors(
    preset: str | None = None,
    image_size: tuple[int, int] | None = None,
    *,
    grids: Sequence[int | tuple[int, int]] | None = None,
    scales: Sequence[float] = (1, 2 ** (1 / 3), 2 ** (2 / 3)),
    ratios: Sequence[float] = _RATIOS,
    sizes: Sequence[float] | None = None,
    border: str = "keep",
) -> Array:
    """Return the anchors of a 2D detector.

    Parameters
    ----------
    preset : str, optional
        "faster_rcnn", "retinanet" and "ssd300" are torchvision's; "ssd300_voc" has the released VOC
        scales, and "ssd300_paper" the paper's rule.
    image_size : (height, width)
        In pixels.
    grids : list of int or (H, W), optional
        The levels of a pyramid of your own. Anchors lie at the cells' centres.
    scales, ratios : floats
        Each anchor has a scale times its level's size, and a ratio of height over width.
    sizes : floats, optional
        One for each level, in pixels; by default four cells.
    border : str
        "keep", "clip" or "drop" the anchors that cross it.

    Returns
    -------
    (N, 4) float32 array
        Corners x1, y1, x2, y2, by level, y, x, ratio and scale.

    Examples
    --------
    >>> len(image_anchors("ssd300")), len(image_anchors(image_size=(64, 64), grids=[2]))
    (8732, 36)
    """
    choose(dict.fromkeys(("keep", "clip", "drop")), border, "border")
    if (preset is None) == (grids is None):
        raise ValueError("give a preset or grids, and not both")
    height, width = _positive(
        image_size or ((300, 300) if preset in _SSD_SCALES else ()), "image_size", 2
    )
    if grids is not None:
        levels = _pyramid(height, width, grids, scales, ratios, sizes)
    elif choose(_TORCHVISION | _SSD_SCALES, str(preset), "preset") and preset in _SSD_SCALES:
        levels = _ssd(height, width, preset)
    else:
        levels = _torchvision(height, width, _TORCHVISION[str(preset)])
    if (count := sum(math.prod(level.shape) * len(level.sizes) for level in levels)) > MAX_ANCHORS:
        raise ValueError(f"that makes {count:,} anchors, over the limit of {MAX_ANCHORS:,}")

    corners = np.concatenate([_lay(level) for level in levels])
    limits = np.array([width, height] * 2, np.float32)
    if border == "drop":
        return corners[((corners >= 0) & (corners <= limits)).all(axis=1)]
    return corners.clip(0, limits) if border == "clip" else corners


def _positive(values: Any, name: str, count: int | None = None) -> list[float]:
    numbers = np.asarray(values, float).ravel().tolist()
    if (
        not numbers
        or len(numbers) != (count or len(numbers))
        or not all(0 < n < 1e9 for n in numbers)
    ):
        raise ValueError(f"{name} must be {count or 'one or more'} positive numbers, not {values}")
    return numbers


def _lay(level: _Level) -> Array:
    priors = np.zeros(len(level.sizes), lattice.PRIOR)
    (priors["cells_y"], priors["cells_x"]), (priors["dy"], priors["dx"]) = level.shape, level.step
    priors["x0"], priors["y0"] = level.offset * priors["dx"], level.offset * priors["dy"]
    priors["length"], priors["width"] = np.transpose(level.sizes) / 2
    flat = np.empty(math.prod(level.shape) * len(priors) * 7, np.float32)
    lattice.lay_anchors(0, level.shape[0], priors, flat)
    x, y, _, across, down, _, _ = flat.reshape(-1, 7).T
    return np.column_stack([x - across, y - down, x + across, y + down])


def _shapes(sides: Sequence[float], ratios: Sequence[float]) -> list[tuple[float, float]]:
    return [
        (side / ratio**0.5, side * ratio**0.5) for ratio, side in itertools.product(ratios, sides)
    ]


def _pyramid(
    height: float, width: float, grids: Any, scales: Any, ratios: Any, sizes: Any
) -> list[_Level]:
    shapes = [_positive(np.broadcast_to(grid, 2), "a grid", 2) for grid in grids]
    if not shapes or any(side % 1 for shape in shapes for side in shape):
        raise ValueError(f"grids must be one or more whole numbers of cells, not {grids}")
    steps = [(height / rows, width / columns) for rows, columns in shapes]
    bases = [4 * math.sqrt(math.prod(step)) for step in steps] if sizes is None else sizes
    return [
        _Level(
            (int(rows), int(columns)),
            step,
            0.5,
            _shapes([base * s for s in _positive(scales, "scales")], _positive(ratios, "ratios")),
        )
        for (rows, columns), step, base in zip(
            shapes, steps, _positive(bases, "sizes", len(shapes)), strict=True
        )
    ]


def _torchvision(height: float, width: float, sizes: dict[int, tuple[int, ...]]) -> list[_Level]:
    """Corners are rounded to whole pixels, and the first anchor is centred on the origin."""
    levels = []
    for stride, sides in sizes.items():
        rows, columns = math.ceil(height / stride), math.ceil(width / stride)
        whole = [(2.0 * round(w / 2), 2.0 * round(h / 2)) for w, h in _shapes(sides, _RATIOS)]
        levels.append(_Level((rows, columns), (height // rows, width // columns), 0.0, whole))
    return levels


def _ssd(height: float, width: float, preset: str) -> list[_Level]:
    if (height, width) != (300, 300):
        raise ValueError(f"{preset} is for an image_size of (300, 300)")
    levels, scales = [], _SSD_SCALES[preset]
    for k, (side, step) in enumerate(zip(_SSD_GRIDS, _SSD_STEPS, strict=True)):
        shapes = _shapes([scales[k], math.sqrt(scales[k] * scales[k + 1])], [1])
        shapes += _shapes([scales[k]], [r for ratio in _SSD_RATIOS[k] for r in (1 / ratio, ratio)])
        most = 1.0 if preset == "ssd300" else math.inf  # torchvision caps the sides; Caffe does not
        pitch = 300 / side if preset == "ssd300_paper" else step
        sizes = [(300 * min(w, most), 300 * min(h, most)) for w, h in shapes]
        levels.append(_Level((side, side), (pitch, pitch), 0.5, sizes))
    return levels
