"""Changes to a whole scene. Each returns new arrays; columns 7 and 8 of a box are its velocity."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_points, as_rows, choose, like_input
from ..config.load import ConfigSource, load_config
from ..kernels.moving import AreaMap, move_boxes, move_points, pick_points
from .scenes import Scene, as_scene, like_scene, limits_of, state_from

ORIGIN = (0.0, 0.0, 0.0)
EVERYWHERE = AreaMap(np.empty((0, 0), np.uint8), 0.0, 0.0, 1.0)
NO_OWNERS = np.empty(0, np.int64)
NO_LIMITS = np.array([[-np.inf] * 3, [np.inf] * 3])


def motion_of(
    signs: Sequence[float] = (1, 1),
    angle: float = 0.0,
    factor: float = 1.0,
    offset: Sequence[float] = ORIGIN,
    about: Sequence[float] = ORIGIN,
) -> Array:
    """Return the (3, 4) matrix that flips, turns and scales about a point, and then shifts."""
    c, s, (x, y, z) = factor * math.cos(angle), factor * math.sin(angle), about
    a, b, c, d = c * signs[0], -s * signs[1], s * signs[0], c * signs[1]
    return np.array(
        [
            [a, b, 0, x - a * x - b * y + offset[0]],
            [c, d, 0, y - c * x - d * y + offset[1]],
            [0, 0, factor, z - factor * z + offset[2]],
        ],
        float,
    )


def moved_points(points: Array, motion: Array, limits: Array = NO_LIMITS) -> Array:
    out = np.empty_like(points)
    return out[: move_points(points, NO_OWNERS, EVERYWHERE, motion, limits, out)]


def centres_within(boxes: Array, limits: Array) -> Array:
    (left, near, _), (right, far, _) = limits.tolist()
    x, y = boxes[:, 0], boxes[:, 1]
    return (x >= left) & (x < right) & (y >= near) & (y < far)


STILL = motion_of()


def _moved(points: ArrayOrTensor, boxes: ArrayOrTensor, motion: Array) -> Scene:
    cloud, rows = as_scene(points, boxes)
    return like_scene(moved_points(cloud, motion), move_boxes(rows, motion), points, boxes)


def _xyz(values: ArrayOrTensor, name: str) -> list[float]:
    if np.shape(values) != (3,):
        raise ValueError(f"{name} must be x, y and z, not {values!r:.60}")
    return as_rows(np.asarray(values)[None], name, 3)[0].tolist()


def flip(
    points: ArrayOrTensor, boxes: ArrayOrTensor, axis: str = "y", about: Sequence[float] = ORIGIN
) -> Scene:
    """Mirror points, boxes and velocities.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (M, 7+) array or tensor
        One frame's labels, in metres and radians.
    axis : str
        "x" or "y": the one whose sign turns.
    about : (3,) floats
        The point that stays where it is, in metres.

    Returns
    -------
    points, boxes : arrays or tensors
        New ones, of the shapes given.

    Examples
    --------
    >>> flip([[1, 2, 0]], [[1, 2, 0, 4, 2, 1, 0.5]], "y")[1]
    array([[ 1. , -2. ,  0. ,  4. ,  2. ,  1. , -0.5]])
    """
    signs = choose({"x": (-1, 1), "y": (1, -1)}, axis, "axis")
    return _moved(points, boxes, motion_of(signs, about=_xyz(about, "about")))


def rotate(
    points: ArrayOrTensor, boxes: ArrayOrTensor, angle: float, about: Sequence[float] = ORIGIN
) -> Scene:
    """Turn points, boxes and velocities about the vertical.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (M, 7+) array or tensor
        One frame's labels, in metres and radians.
    angle : float
        Radians, anticlockwise.
    about : (3,) floats
        The point that stays where it is, in metres.

    Returns
    -------
    points, boxes : arrays or tensors
        New ones, of the shapes given.

    Examples
    --------
    >>> rotate([[1, 0, 0]], [], math.pi / 2)[0].round(6)
    array([[0., 1., 0.]])
    """
    if not math.isfinite(angle):
        raise ValueError(f"angle must be a finite number, not {angle}")
    return _moved(points, boxes, motion_of(angle=angle, about=_xyz(about, "about")))


def scale(
    points: ArrayOrTensor, boxes: ArrayOrTensor, factor: float, about: Sequence[float] = ORIGIN
) -> Scene:
    """Multiply positions, sizes and velocities by `factor`.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (M, 7+) array or tensor
        One frame's labels, in metres and radians.
    factor : float
        Above 0.
    about : (3,) floats
        The point that stays where it is, in metres.

    Returns
    -------
    points, boxes : arrays or tensors
        New ones, of the shapes given.

    Examples
    --------
    >>> scale([], [[1, 0, 0, 4, 2, 1, 0]], 2)[1]
    array([[2., 0., 0., 8., 4., 2., 0.]])
    """
    if not 1e-6 <= factor <= 1e6:
        raise ValueError(f"factor must be from 1e-6 to 1e6, not {factor}")
    return _moved(points, boxes, motion_of(factor=factor, about=_xyz(about, "about")))


def shift(points: ArrayOrTensor, boxes: ArrayOrTensor, offset: Sequence[float]) -> Scene:
    """Move points and boxes.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (M, 7+) array or tensor
        One frame's labels, in metres and radians.
    offset : (3,) floats
        In metres.

    Returns
    -------
    points, boxes : arrays or tensors
        New ones, of the shapes given.

    Examples
    --------
    >>> shift([[1, 0, 0, 0.5]], [], [0, 0, -1])[0]
    array([[ 1. ,  0. , -1. ,  0.5]])
    """
    return _moved(points, boxes, motion_of(offset=_xyz(offset, "offset")))


def crop(points: ArrayOrTensor, boxes: ArrayOrTensor, config: ConfigSource) -> Scene:
    """Return the points within a config's range, and which boxes to keep.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    boxes : (M, 7+) array or tensor
        One frame's labels, in metres and radians.
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.

    Returns
    -------
    points, keep : (Q, 3+) and (M,) bool
        A box is kept if, seen from above, its centre is within. Apply the flags to the names as
        well.

    Examples
    --------
    >>> crop([[1, 0, 0], [-1, 0, 0]], [[-1, 0, 0, 4, 2, 1, 0]], "kitti")
    (array([[1., 0., 0.]]), array([False]))
    """
    (cloud, rows), limits = as_scene(points, boxes), limits_of(load_config(config))
    kept = moved_points(cloud, STILL, limits)
    return like_input(kept, points), like_input(centres_within(rows, limits), boxes)


def shuffle(points: ArrayOrTensor, rng: np.random.Generator) -> ArrayOrTensor:
    """Return points in random order, so that a voxel's cap keeps a fair sample.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    rng : numpy.random.Generator
        The result depends on nothing else.

    Returns
    -------
    (P, 3+) array or tensor
        A copy.

    Examples
    --------
    >>> shuffle(np.eye(3), np.random.default_rng(0)).sum(axis=0)
    array([1., 1., 1.])
    """
    cloud = as_points(points)
    return like_input(pick_points(cloud, len(cloud), True, state_from(rng)), points)


def thin(points: ArrayOrTensor, share: float, rng: np.random.Generator) -> ArrayOrTensor:
    """Return a random part of the points, in their order.

    Parameters
    ----------
    points : (P, 3+) array or tensor
        x, y and z in metres, then any features.
    share : float
        To keep, from 0 to 1.
    rng : numpy.random.Generator
        The result depends on nothing else.

    Returns
    -------
    (Q, 3+) array or tensor
        A copy.

    Examples
    --------
    >>> len(thin(np.zeros((100, 4)), 0.25, np.random.default_rng(0)))
    25
    """
    if not 0 <= share <= 1:
        raise ValueError(f"share must be from 0 to 1, not {share}")
    cloud = as_points(points)
    return like_input(pick_points(cloud, round(share * len(cloud)), False, state_from(rng)), points)
