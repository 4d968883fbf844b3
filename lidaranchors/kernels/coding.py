"""Offsets from anchors to boxes and back, and direction bins.

The formulas index a box by column, so they take a row in a kernel and a tuple of columns under
PyTorch.
"""

import math
from typing import Any

import numpy as np

from ..aliases import Array
from .jit import formula, kernel
from .ops import Real, at_least, at_most, exp, floor, log, sqrt

Columns = Any

_SMALLEST_SIZE = 1e-5  # keeps the logarithm of an empty box finite
_LARGEST_LOG_RATIO = 30.0  # keeps a decoded size finite, in float32 too
LAST_FLOAT32_BELOW_PI = float(np.nextafter(np.float32(math.pi), np.float32(0)))


@formula
def _sizes(box: Columns) -> tuple[Real, Real, Real]:
    return (
        at_least(box[3], _SMALLEST_SIZE),
        at_least(box[4], _SMALLEST_SIZE),
        at_least(box[5], _SMALLEST_SIZE),
    )


@formula
def encode_extent(box: Columns, anchor: Columns) -> tuple[Real, ...]:
    """Return the six offsets of centre and size."""
    length, width, height = _sizes(anchor)
    box_length, box_width, box_height = _sizes(box)
    diagonal = sqrt(length * length + width * width)
    return (
        (box[0] - anchor[0]) / diagonal,
        (box[1] - anchor[1]) / diagonal,
        (box[2] - anchor[2]) / height,
        log(box_length / length),
        log(box_width / width),
        log(box_height / height),
    )


@formula
def decode_size(size: Real, log_ratio: Real) -> Real:
    return size * exp(at_most(log_ratio, _LARGEST_LOG_RATIO))


@formula
def decode_extent(delta: Columns, anchor: Columns) -> tuple[Real, ...]:
    """Invert `encode_extent`."""
    length, width, height = _sizes(anchor)
    diagonal = sqrt(length * length + width * width)
    return (
        anchor[0] + delta[0] * diagonal,
        anchor[1] + delta[1] * diagonal,
        anchor[2] + delta[2] * height,
        decode_size(length, delta[3]),
        decode_size(width, delta[4]),
        decode_size(height, delta[5]),
    )


@formula
def _sector(yaw: Real, offset: float, bins: int) -> Real:
    return floor((yaw - offset) * (bins / math.tau))


@formula
def turn_into_bin(yaw: Real, direction: Real, offset: float, bins: int) -> Real:
    """Turn a yaw by whole sectors into the bin `direction`, and wrap it to [-pi, pi)."""
    return wrap_yaw(yaw + (direction - _sector(yaw, offset, bins)) * (math.tau / bins))


@formula
def wrap_yaw(yaw: Real) -> Real:
    return yaw - math.tau * floor(yaw / math.tau + 0.5)


@kernel
def encode(start: int, stop: int, boxes: Array, anchors: Array, out: Array) -> None:
    """Fill `out` but for the yaw's columns. Columns that the anchors lack count as 0 in them."""
    shift = out.shape[1] - boxes.shape[1]
    for k in range(start, stop):
        box, anchor, delta = boxes[k], anchors[k], out[k]
        delta[0], delta[1], delta[2], delta[3], delta[4], delta[5] = encode_extent(box, anchor)
        for column in range(7, len(box)):
            delta[column + shift] = box[column] - (anchor[column] if column < len(anchor) else 0)


@kernel
def decode(start: int, stop: int, deltas: Array, anchors: Array, out: Array) -> None:
    """Fill `out` but for the yaw."""
    shift = deltas.shape[1] - out.shape[1]
    for k in range(start, stop):
        box, anchor, delta = out[k], anchors[k], deltas[k]
        box[0], box[1], box[2], box[3], box[4], box[5] = decode_extent(delta, anchor)
        for column in range(7, len(box)):
            box[column] = delta[column + shift] + (anchor[column] if column < len(anchor) else 0)


@kernel
def direction_bins(yaws: Array, offset: float, bins: int) -> Array:
    out = np.empty(len(yaws), np.int64)
    for k in range(len(yaws)):
        out[k] = int(_sector(yaws[k], offset, bins)) % bins
    return out


@kernel
def settle_yaws(boxes: Array, directions: Array, offset: float, bins: int) -> None:
    """Apply direction bins, if there are any, and bring yaws into [-pi, pi), in float32 too."""
    for k in range(len(boxes)):
        yaw = boxes[k, 6]
        yaw = turn_into_bin(yaw, directions[k], offset, bins) if len(directions) else wrap_yaw(yaw)
        boxes[k, 6] = min(max(yaw, -math.pi), np.nextafter(math.pi, 0.0))


@kernel
def round_boxes(boxes: Array) -> Array:
    """Return boxes as float32, whose nearest value to pi lies outside [-pi, pi)."""
    out = boxes.astype(np.float32)
    for k in range(len(out)):
        if math.pi >= abs(boxes[k, 6]) > LAST_FLOAT32_BELOW_PI:
            out[k, 6] = math.copysign(LAST_FLOAT32_BELOW_PI, boxes[k, 6])
    return out
