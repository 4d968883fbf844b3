"""Noise on each object by itself."""

from __future__ import annotations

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
    """Move, turn and scale each box with its points. Points that it comes to cover are removed.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (M, 7+) array or tensor
        One frame's labels, in metres and radians.
    rng : numpy.random.Generator
        The result depends on nothing else.
    shift : float or (3,) floats
        A normal deviation, in metres.
    rotate_deg, scale : spans
        To draw from. One number of degrees means either way.
    tries : int
        A box takes the first at which it meets no other, or else stays.

    Returns
    -------
    points, boxes : (Q, 3+) and (M, 7+)
        New ones.

    Examples
    --------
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
