"""The points around a proposed box, in that box's own frame, for the second stage."""

import math

import numpy as np

from ..aliases import Array
from .jit import kernel

POINT_FEATURES, BOX_FEATURES = 7, 7


@kernel
def describe_boxes(
    points: Array,
    members: Array,
    starts: Array,
    boxes: Array,
    units: Array,
    sensor: Array,
    means: Array,
    scales: Array,
    samples: int,
) -> tuple[Array, Array, Array]:
    """Return (N, samples, features) of points, (N, features) of boxes, and (N, 2) mirror signs.

    Each box is mirrored so that the sensor is behind it and to its right, and measured in its
    `units`. Its points are `members[starts[k]:starts[k + 1]]`.
    """
    near = np.zeros((len(boxes), samples, POINT_FEATURES + len(means)), np.float32)
    whole, signs = np.empty((len(boxes), BOX_FEATURES), np.float32), np.empty((len(boxes), 2))
    for k in range(len(boxes)):
        c, s, per_unit = math.cos(boxes[k, 6]), math.sin(boxes[k, 6]), 1 / units[k]
        east, north = boxes[k, 0] - sensor[0], boxes[k, 1] - sensor[1]
        along, across = east * c + north * s, north * c - east * s
        signs[k, 0], signs[k, 1] = math.copysign(1, along), math.copysign(1, across)
        distance, count = math.hypot(along, across) + 1e-6, starts[k + 1] - starts[k]
        whole[k, 0], whole[k, 1] = abs(along) / distance, abs(across) / distance
        whole[k, 2], whole[k, 3] = math.log(1 + distance / 10), math.log(count + 1) / 3 - 1
        for axis in range(3):
            whole[k, 4 + axis] = math.log(boxes[k, 3 + axis] * per_unit + 1e-3)
        for slot in range(samples if count else 0):
            point = members[starts[k] + slot * count // samples]
            x, y = points[point, 0] - boxes[k, 0], points[point, 1] - boxes[k, 1]
            along, across = (x * c + y * s) * signs[k, 0], (y * c - x * s) * signs[k, 1]
            for axis, value in enumerate((along, across, points[point, 2] - boxes[k, 2])):
                near[k, slot, axis] = value * per_unit
                near[k, slot, 3 + axis] = (2 * abs(value) - boxes[k, 3 + axis]) * per_unit
            near[k, slot, 6] = 1
            for column in range(len(means)):
                value = (points[point, 3 + column] - means[column]) / scales[column]
                near[k, slot, POINT_FEATURES + column] = min(max(value, -5.0), 5.0)
    return near, whole, signs
