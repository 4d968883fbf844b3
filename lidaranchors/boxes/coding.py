"""Regression targets: boxes as offsets from anchors, and back."""

from __future__ import annotations

import math

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels import coding as kernels
from .arrays import (
    FLOAT32,
    as_boxes,
    as_indices,
    as_rows,
    is_tensor,
    like_input,
    result_dtype,
    stays_in_torch,
    to_numpy,
)
from .coders import DIRECTION_OFFSET, BoxCoder, SinCosCoder


def encode(
    boxes: ArrayOrTensor, anchors: ArrayOrTensor, *, sincos: bool = False, local: bool = False
) -> ArrayOrTensor:
    """Return the offsets that take each of (N, 7+) anchors to its box.

    With d the diagonal of the anchor's footprint, they are Δx / d, Δy / d, Δz / anchor height, the
    logarithms of the three size ratios, and Δyaw, not wrapped. Sizes below 1e-5 are taken as 1e-5.

    Parameters
    ----------
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.
    anchors : (N, 7+) array or tensor
        One for each row.
    sincos : bool
        The yaw is two columns, Δcos and Δsin.
    local : bool
        As second stages want: Δx and Δy run along and across the anchor, and Δyaw is wrapped to
        [-π, π].

    Returns
    -------
    (N, 7+) array or tensor
        Further columns, such as velocity, are plain differences; where the anchors lack them they
        count as 0.

    Examples
    --------
    >>> encode([[5, 0, 1, 4, 3, 2, 0.5]], [[0, 0, 0, 4, 3, 2, 0]])
    array([[1. , 0. , 0.5, 0. , 0. , 0. , 0.5]])
    """
    coder = _coder(sincos)
    if stays_in_torch(boxes, anchors):
        from . import tensors

        placement = tensors.Placement(boxes=boxes, anchors=anchors)
        own, others = placement.rows("boxes"), placement.rows("anchors")
        deltas = coder.encode(own, _paired(others, len(own)))
        return placement.result(
            _turned(deltas, -others[:, 6], coder.yaw_size == 1) if local else deltas
        )
    given, bases = to_numpy(boxes, "boxes"), to_numpy(anchors, "anchors")
    rows, dtype = as_boxes(given, "boxes"), result_dtype(given, bases)
    bases = _as_anchors(bases, len(rows))
    out = coder.encode(rows, bases)
    out = _turned(out, -bases[:, 6], coder.yaw_size == 1) if local else out
    return like_input(out.astype(dtype, copy=False), boxes, anchors)


def encode_direction(
    deltas: ArrayOrTensor,
    anchors: ArrayOrTensor,
    *,
    sincos: bool = False,
    offset: float = DIRECTION_OFFSET,
    bins: int = 2,
) -> ArrayOrTensor:
    """Return the direction bin of each encoded box.

    It is taken from `deltas` as stored, so `decode` restores every heading, also one exactly on an
    edge.

    Parameters
    ----------
    deltas : (N, 7+) array or tensor
        From `encode`.
    anchors : (N, 7+) array or tensor
        One for each row.
    sincos : bool
        The yaw is two columns, Δcos and Δsin.
    offset, bins : float, int
        Bin k holds the headings from `offset + 2πk / bins` radians up to the next such edge.

    Returns
    -------
    (N,) int64 array or tensor
        From 0 to `bins - 1`.

    Examples
    --------
    >>> anchors = [[0, 0, 0, 4, 2, 1, 0]]
    >>> encode_direction(encode([[0, 0, 0, 4, 2, 1, 3.0]], anchors), anchors)
    array([0])
    """
    coder = _coder(sincos, offset, bins)
    rows = as_rows(deltas, "deltas", coder.code_size)
    return like_input(coder.directions(rows, _as_anchors(anchors, len(rows))), deltas, anchors)


def decode(
    deltas: ArrayOrTensor,
    anchors: ArrayOrTensor,
    *,
    sincos: bool = False,
    local: bool = False,
    direction: ArrayOrTensor | None = None,
    offset: float = DIRECTION_OFFSET,
    bins: int = 2,
) -> ArrayOrTensor:
    """Invert `encode`. A log-size above 30 is taken as 30, so sizes stay finite.

    Parameters
    ----------
    deltas : (N, 7+) array or tensor
        Offsets, as from `encode` or a network.
    anchors : (N, 7+) array or tensor
        One for each row.
    sincos, local : bool
        As in `encode`.
    direction : (N,) array or tensor of int, optional
        As from `encode_direction`. Each heading is turned by whole sectors into its bin, and
        wrapped to [-π, π).
    offset, bins : float, int
        Bin k holds the headings from `offset + 2πk / bins` radians up to the next such edge.

    Returns
    -------
    (N, 7+) array or tensor
        Boxes, in metres and radians.

    Examples
    --------
    >>> decode([[1, 0, 0.5, 0, 0, 0, 0.5]], [[0, 0, 0, 4, 3, 2, 0]])
    array([[5. , 0. , 1. , 4. , 3. , 2. , 0.5]])
    """
    coder = _coder(sincos, offset, bins)
    if stays_in_torch(deltas, anchors):
        from . import tensors

        placement = tensors.Placement(deltas=deltas, anchors=anchors)
        own = placement.rows("deltas", coder.code_size, False)
        others = _paired(placement.rows("anchors"), len(own))
        boxes = coder.decode(_turned(own, others[:, 6]) if local else own, others)
        if direction is not None:
            checked = like_input(as_indices(direction, "direction", len(own), bins), own)
            boxes = tensors.turn_into_bins(boxes, checked, offset, bins, placement.dtype)
        return placement.result(boxes)
    given, bases = to_numpy(deltas, "deltas"), to_numpy(anchors, "anchors")
    rows = as_rows(given, "deltas", coder.code_size)
    narrow = result_dtype(given, bases) == FLOAT32
    bases = _as_anchors(bases, len(rows))
    out = coder.decode(_turned(rows, bases[:, 6]) if local else rows, bases)
    if direction is not None:
        directions = as_indices(direction, "direction", len(rows), bins)
        kernels.settle_yaws(out, directions, float(offset), bins)
    return like_input(kernels.round_boxes(out) if narrow else out, deltas, anchors)


def _turned(deltas: ArrayOrTensor, angles: ArrayOrTensor, wrap_yaw: bool = False) -> ArrayOrTensor:
    """Return a copy with Δx and Δy turned by `angles`."""
    c, s = (angles.cos(), angles.sin()) if is_tensor(angles) else (np.cos(angles), np.sin(angles))
    out = 1 * deltas
    out[:, 0], out[:, 1] = c * deltas[:, 0] - s * deltas[:, 1], s * deltas[:, 0] + c * deltas[:, 1]
    if wrap_yaw:
        out[:, 6] -= math.tau * (deltas[:, 6] / math.tau).round()
    return out


def _as_anchors(anchors: ArrayOrTensor, count: int) -> Array:
    return _paired(as_boxes(anchors, "anchors"), count)


def _paired(rows: ArrayOrTensor, count: int) -> ArrayOrTensor:
    if len(rows) != count:
        raise ValueError(f"anchors must have {count} rows, one per box, not {len(rows)}")
    return rows


def _coder(sincos: bool, offset: float = DIRECTION_OFFSET, bins: int = 2) -> BoxCoder:
    if not (math.isfinite(offset) and isinstance(bins, int | np.integer) and bins >= 1):
        raise ValueError(f"offset must be finite and bins at least 1, not {offset} and {bins}")
    return (SinCosCoder if sincos else BoxCoder)(0, int(bins), float(offset))
