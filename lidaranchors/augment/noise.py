"""Noise on each object by itself."""

import math
from collections.abc import Sequence

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..config.augmentation import ObjectNoise
from ..config.validation import validated
from ..kernels.moving import carry_points, jitter_boxes
from .scenes import Scene, as_scene, like_scene, state_from


def jitter_objects(
    points: ArrayOrTensor,
    boxes: ArrayOrTensor,
    rng: np.random.Generator,
    *,
    shift: float | Sequence[float] = 0.25,
    rotate_deg: float | Sequence[float] = 9.0,
    scale: Sequence[float] = (1.0, 1.0),
    tries: int = 100,
) -> Scene:
    """Move, turn and scale each of (M, 7+) boxes with its points; return the points and boxes.

    `shift` is a normal deviation in metres, or one for each axis. `rotate_deg` and `scale` are
    spans to draw from. A box takes the first of its `tries` at which it meets no other, or else
    stays. Points that it comes to cover are removed.

    >>> car = [[9, 0, 0, 4, 2, 1, 0]]
    >>> points, boxes = jitter_objects([[9, 0, 0]], car, np.random.default_rng(0))
    >>> np.allclose(points, boxes[:, :3]), np.allclose(boxes, car)
    (True, False)
    """
    given = {"shift": shift, "rotate_deg": rotate_deg, "scale": scale, "tries": tries}
    settings = validated(ObjectNoise, given, "jitter_objects")
    return like_scene(*jittered(*as_scene(points, boxes), settings, state_from(rng)), points, boxes)


def jittered(points: Array, boxes: Array, noise: ObjectNoise, state: Array) -> tuple[Array, Array]:
    spread = np.array([*noise.shift, *map(math.radians, noise.rotate_deg), *noise.scale])
    moved = jitter_boxes(boxes, spread, noise.tries, state)
    return carry_points(points, boxes, moved), moved
