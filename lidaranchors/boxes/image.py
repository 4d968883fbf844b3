"""Image boxes, as pixel corners x1, y1, x2, y2."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels.ops import exp, log
from .arrays import as_rows, like_input, result_dtype, stays_in_torch, to_numpy

_LARGEST_LOG_RATIO = math.log(1000 / 16)  # as in Faster R-CNN
_SMALLEST_SIDE = 1e-5


def _by_columns(formula: Callable[..., list[Any]], **inputs: ArrayOrTensor) -> ArrayOrTensor:
    """Check (N, 4) inputs, and run a formula on their columns, in PyTorch where they need it."""
    rows: list[Any]
    if in_torch := stays_in_torch(*inputs.values()):
        from . import tensors

        placement = tensors.Placement(**inputs)
        rows = [placement.rows(name, 4, False) for name in inputs]
    else:
        given = [to_numpy(value, name) for name, value in inputs.items()]
        rows = [as_rows(value, name, 4) for name, value in zip(inputs, given, strict=True)]
    for name, own in zip(inputs, rows, strict=True):
        _check_width(own, name)
        if len(own) != len(rows[0]):
            raise ValueError(f"{name} must have {len(rows[0])} rows, one per box, not {len(own)}")
        if name != "deltas":
            _check_sizes(own, name)
    columns = formula(*(own.T for own in rows))
    if in_torch:
        return placement.result(tensors.stacked(columns))
    out = np.stack(columns, axis=1, dtype=result_dtype(given[0], given[-1]))
    return like_input(out, *inputs.values())


def as_corners(corners: Array, name: str) -> Array:
    rows = as_rows(corners, name, 4)
    _check_width(rows, name)
    _check_sizes(rows, name)
    return rows


def _check_width(rows: Any, name: str) -> None:
    if rows.shape[1] != 4:
        raise ValueError(f"{name} must have shape (N, 4), not {tuple(rows.shape)}")


def _check_sizes(corners: Any, name: str) -> None:
    if (is_turned := (corners[:, 2] < corners[:, 0]) | (corners[:, 3] < corners[:, 1])).any():
        row = is_turned.tolist().index(True)
        raise ValueError(f"{name}, row {row}: {corners[row].tolist()} has a negative size")


def _centre_and_sides(corners: Any) -> tuple[Any, Any]:
    return (corners[:2] + corners[2:]) / 2, corners[2:] - corners[:2]


def _check_weights(weights: Sequence[float]) -> None:
    if len(weights) != 4 or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(f"weights must be four positive numbers, not {weights}")


def from_image_boxes(corners: ArrayOrTensor, name: str = "boxes") -> ArrayOrTensor:
    """Return image boxes as boxes of unit height, for `iou_bev` and `nms`.

    Parameters
    ----------
    corners : (N, 4) array or tensor
        x1, y1, x2, y2, in pixels.
    name : str
        What an error calls them.

    Returns
    -------
    (N, 7) array or tensor
        With z and yaw 0.

    Examples
    --------
    >>> from_image_boxes([[10, 20, 40, 60]])
    array([[25., 40.,  0., 30., 40.,  1.,  0.]])
    """

    def widened(own: Any) -> list[Any]:
        (x, y), (width, height) = _centre_and_sides(own)
        zero = 0 * width
        return [x, y, zero, width, height, zero + 1, zero]

    return _by_columns(widened, **{name: corners})


def encode_image(
    boxes: ArrayOrTensor, anchors: ArrayOrTensor, *, weights: Sequence[float] = (1, 1, 1, 1)
) -> ArrayOrTensor:
    """Return the offsets that take image anchors to their boxes.

    Parameters
    ----------
    boxes, anchors : (N, 4) arrays or tensors
        Corners x1, y1, x2, y2, in pixels.
    weights : four floats
        They multiply the offsets. RoI heads and SSD use (10, 10, 5, 5).

    Returns
    -------
    (N, 4) array or tensor
        Δx / width, Δy / height and the two log size ratios.

    Examples
    --------
    >>> encode_image([[10, 0, 30, 10]], [[0, 0, 20, 10]])
    array([[0.5, 0. , 0. , 0. ]])
    """

    def encoded(own: Any, bases: Any) -> list[Any]:
        (centre, sides), (base_centre, base_sides) = map(_centre_and_sides, (own, bases))
        sides, base_sides = sides.clip(_SMALLEST_SIDE, None), base_sides.clip(_SMALLEST_SIDE, None)
        offsets = [*((centre - base_centre) / base_sides), *log(sides / base_sides)]
        return [offset * weight for offset, weight in zip(offsets, weights, strict=True)]

    _check_weights(weights)
    return _by_columns(encoded, boxes=boxes, anchors=anchors)


def decode_image(
    deltas: ArrayOrTensor, anchors: ArrayOrTensor, *, weights: Sequence[float] = (1, 1, 1, 1)
) -> ArrayOrTensor:
    """Invert `encode_image`. No side grows more than 62.5 times.

    Parameters
    ----------
    deltas, anchors : (N, 4) arrays or tensors
        Offsets, and corners in pixels.
    weights : four floats
        They multiply the offsets. RoI heads and SSD use (10, 10, 5, 5).

    Returns
    -------
    (N, 4) array or tensor
        Corners x1, y1, x2, y2.

    Examples
    --------
    >>> decode_image([[0.5, 0, 0, 0]], [[0, 0, 20, 10]])
    array([[10.,  0., 30., 10.]])
    """

    def decoded(own: Any, bases: Any) -> list[Any]:
        base_centre, base_sides = _centre_and_sides(bases)
        lows, highs = [], []
        for axis, side in enumerate(base_sides.clip(_SMALLEST_SIDE, None)):
            centre = base_centre[axis] + own[axis] / weights[axis] * side
            half = (
                side / 2 * exp((own[2 + axis] / weights[2 + axis]).clip(None, _LARGEST_LOG_RATIO))
            )
            lows.append(centre - half)
            highs.append(centre + half)
        return lows + highs

    _check_weights(weights)
    return _by_columns(decoded, deltas=deltas, anchors=anchors)
