"""The second stage's view of proposed boxes, and how its answers correct them."""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..augment.scenes import sensor_of
from ..boxes.convert import wrap_angles
from ..boxes.points import point_box_pairs
from ..kernels.closeups import describe_boxes
from .model import Model

_MARGIN = np.array([1.4, 1.4, 1.0])  # added to a box's sides, in its class's units
_GAIN = 10  # corrections are about a tenth


class Closeups(NamedTuple):
    near: Array  # (N, samples, features) of the points around each box
    whole: Array  # (N, features) of the box
    classes: Array
    signs: Array  # (N, 2): how each was mirrored


class CloseupEncoder:
    def __init__(self, model: Model) -> None:
        own, self._sensor = model.inputs, sensor_of(model.config)
        self._units, self._samples = np.array(own.units), model.network.closeup_points
        self._columns = np.array(own.means, float), np.array(own.scales, float)

    def __call__(self, points: Array, boxes: Array, classes: Array) -> Closeups:
        units, grown = self._units[classes], boxes.copy()
        grown[:, 3:6] += units[:, None] * _MARGIN
        members, owners = point_box_pairs(points, grown)
        starts = np.searchsorted(owners, np.arange(len(boxes) + 1))
        near, whole, signs = describe_boxes(
            points, members, starts, boxes, units, self._sensor, *self._columns, self._samples
        )
        return Closeups(near, whole, classes, signs)


def corrections(wanted: Array, boxes: Array, signs: Array) -> Array:
    """Return the (N, 8) steps from boxes to those wanted, in each box's own mirrored frame.

    The last is 1 where the wanted box heads away from the sensor, and -1 where towards it.
    """
    c, s, gap = np.cos(boxes[:, 6]), np.sin(boxes[:, 6]), wanted[:, :7] - boxes[:, :7]
    steps = np.zeros((len(boxes), 8))
    steps[:, 0], steps[:, 1] = signs.T * [
        gap[:, 0] * c + gap[:, 1] * s,
        gap[:, 1] * c - gap[:, 0] * s,
    ]
    steps[:, 2] = gap[:, 2]
    steps[:, :3] /= boxes[:, 3:6]
    steps[:, 3:6] = np.log(wanted[:, 3:6] / boxes[:, 3:6])
    steps[:, 6] = wrap_angles(gap[:, 6], np.pi) * signs.prod(axis=1)
    steps *= _GAIN
    steps[:, 7] = np.where(np.cos(gap[:, 6]) > 0, signs[:, 0], -signs[:, 0])
    return steps


def corrected(steps: Array, boxes: Array, signs: Array) -> Array:
    """Invert `corrections`. Further columns are kept."""
    steps, out = steps.clip(-_GAIN, _GAIN) / _GAIN, boxes.copy()
    c, s = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    along, across = (steps[:, :2] * signs * boxes[:, 3:5]).T
    out[:, 0] += along * c - across * s
    out[:, 1] += along * s + across * c
    out[:, 2] += steps[:, 2] * boxes[:, 5]
    out[:, 3:6] *= np.exp(steps[:, 3:6])
    half_turns = np.pi * (steps[:, 7] * signs[:, 0] < 0)
    out[:, 6] = wrap_angles(boxes[:, 6] + steps[:, 6] * signs.prod(axis=1) + half_turns)
    return out
