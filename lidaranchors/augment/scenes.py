"""What the augmenting functions share: a checked scene, a random state, and a range's geometry."""

import math
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_boxes, as_points, is_tensor, like_input, result_dtype, to_numpy
from ..config.schema import Config

Scene = tuple[ArrayOrTensor, ArrayOrTensor]  # points and boxes


def as_scene(points: ArrayOrTensor, boxes: ArrayOrTensor) -> tuple[Array, Array]:
    return as_points(points), as_boxes(boxes, "boxes")


def like_scene(cloud: Array, rows: Array, points: ArrayOrTensor, boxes: ArrayOrTensor) -> Scene:
    """Return results in the form of the inputs."""
    if is_tensor(boxes) or (type(boxes) is np.ndarray and boxes.dtype != rows.dtype):
        given = to_numpy(boxes, "boxes")
        rows = rows.astype(result_dtype(given, given))
    return like_input(cloud, points), like_input(rows, boxes)


def state_from(rng: Any) -> Array:
    """Return a state for the kernels' random numbers, drawn from a generator."""
    if not isinstance(rng, np.random.Generator):
        raise ValueError("rng must be a NumPy Generator, such as np.random.default_rng(seed)")
    return np.array([rng.bit_generator.random_raw()], np.uint64)


def limits_of(config: Config) -> Array:
    """Return (2, 3): the range's low corner, and its high one."""
    return np.array([config.range.x, config.range.y, config.range.z]).T.copy()


def sensor_of(config: Config) -> Array:
    """Return the point to turn about: the origin, unless the range is far off, as on a map."""
    low, high = limits_of(config)
    is_near = math.hypot(*np.clip(0, low, high)[:2]) <= (high - low)[:2].max() / 2
    return np.zeros(3) if is_near else (low + high) / 2
