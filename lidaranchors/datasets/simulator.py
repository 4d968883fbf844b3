"""Seeded street scenes: a spinning LiDAR ray-cast against flat ground and blocky objects."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.convert import corners, wrap_angles
from ..boxes.nms import nms
from ..boxes.points import count_points
from .dataset import Dataset, Frame


class Population(NamedTuple):
    """The objects of one class in a scene.

    Attributes
    ----------
    size : (float, float, float)
        The typical length, width and height, in metres.
    tries : int
        So many are placed at random; those that collide or stay hidden are left out.
    shape : str
        "car", "person", "rider" or "block".
    spread : float
        The standard deviation of the log-sizes.

    Examples
    --------
    >>> set(simulate_scene(fleet={"Crate": Population((1, 1, 1), 9, "block")}).names.tolist())
    {'Crate'}
    """

    size: tuple[float, float, float]
    tries: int
    shape: str = "car"
    spread: float = 0.07


STREET = {
    "Car": Population((3.9, 1.63, 1.53), 22),
    "Pedestrian": Population((0.84, 0.66, 1.76), 9, "person"),
    "Cyclist": Population((1.76, 0.6, 1.74), 6, "rider"),
}
_CLUTTER = [Population((0.3, 0.3, 4.0), 14, "block"), Population((1.3, 1.3, 0.8), 5, "block", 0.3)]

# Blocks as (forward, up, length, width, height) in fractions of the label. Fronts differ from
# backs, so that a network can learn headings.
_SHAPES = {
    "car": [(0, -0.17, 0.97, 0.95, 0.46), (-0.13, 0.27, 0.58, 0.84, 0.42)],
    "person": [
        (0, -0.25, 0.9, 0.55, 0.48),
        (0, 0.16, 0.4, 0.9, 0.34),
        (0.08, 0.41, 0.28, 0.3, 0.15),
    ],
    "rider": [
        (0, -0.24, 0.97, 0.25, 0.5),
        (-0.1, 0.14, 0.25, 0.9, 0.42),
        (0.05, 0.41, 0.14, 0.35, 0.15),
    ],
    "block": [(0, 0, 0.97, 0.97, 0.97)],
}
_LOWEST_BEAM, _HIGHEST_BEAM = math.radians(-24.8), math.radians(2.0)
_FARTHEST_RETURN = 90.0
_RANGE_NOISE = 0.012
_LEAST_POINTS = 5


def simulate_scene(
    seed: int = 0,
    *,
    fleet: Mapping[str, Population] = STREET,
    x_range: tuple[float, float] = (3.0, 48.0),
    y_range: tuple[float, float] = (-22.0, 22.0),
    sensor_height: float = 1.73,
    beams: int = 64,
    azimuth_steps: int = 2048,
) -> Frame:
    """Return a labelled frame of a simulated spinning LiDAR, among unlabelled poles and bushes.

    Parameters
    ----------
    seed : int
        The same one gives the same result.
    fleet : mapping from names to Population
        By default cars, pedestrians and cyclists.
    x_range, y_range : (float, float)
        Where objects stand, in metres.
    sensor_height : float
        Metres above the flat ground.
    beams, azimuth_steps : int
        The rays, upwards and all around.

    Returns
    -------
    Frame
        With a (P, 4) sweep. An object with fewer than five points gets no label.

    Examples
    --------
    >>> frame = simulate_scene(seed=1)
    >>> sorted(set(frame.names.tolist())), frame.points().shape[1]
    (['Car', 'Cyclist', 'Pedestrian'], 4)
    """
    rng = np.random.default_rng(seed)
    populations = [*fleet.values(), *_CLUTTER]
    members = np.repeat(np.arange(len(populations)), [group.tries for group in populations])
    boxes = _scatter(rng, [populations[k] for k in members], x_range, y_range, sensor_height)
    # The first box stands for the vehicle that carries the sensor.
    spaced = np.vstack([[0, 0, 0, 5, 3, 1, 0], boxes + np.array([0, 0, 0, 0.6, 0.6, 0, 0])])
    free = nms(spaced, np.zeros(len(spaced)), 0.0)[1:] - 1
    boxes, members = boxes[free], members[free]

    azimuths = np.linspace(-math.pi, math.pi, azimuth_steps, endpoint=False)[:, None]
    elevations = np.linspace(_LOWEST_BEAM, _HIGHEST_BEAM, beams)
    flat, up = np.cos(elevations), np.sin(elevations)
    rays = np.stack(np.broadcast_arrays(np.cos(azimuths) * flat, np.sin(azimuths) * flat, up))
    distances = np.tile(sensor_height / np.maximum(-up, 1e-9), (azimuth_steps, 1))
    shine = np.full(distances.shape, 0.15)
    for box, member, outline in zip(boxes, members, corners(boxes), strict=True):
        bearing = math.atan2(box[1], box[0])
        sides = wrap_angles(np.arctan2(outline[:4, 1], outline[:4, 0]) - bearing) + bearing
        steps = (sides + math.pi) / math.tau * azimuth_steps
        facing = np.arange(math.floor(steps.min()), math.ceil(steps.max()) + 1) % azimuth_steps
        hits = _cast(rays[:, facing], box, np.array(_SHAPES[populations[member].shape]))
        shine[facing] = np.where(hits < distances[facing], rng.uniform(0.3, 0.9), shine[facing])
        distances[facing] = np.minimum(hits, distances[facing])

    returned = distances < _FARTHEST_RETURN
    noise = rng.standard_normal((2, returned.sum()))
    xyz = rays[:, returned] * (distances[returned] + _RANGE_NOISE * noise[0])
    points = np.column_stack([*xyz, (shine[returned] + 0.04 * noise[1]).clip(0, 1)]).astype("f4")
    labelled = (members < len(fleet)) & (count_points(points, boxes) >= _LEAST_POINTS)
    names, frame_id = np.array(list(fleet))[members[labelled]], f"{seed:06d}"
    frames = [frame_id] * len(names)
    return Dataset(boxes[labelled], names, frames, ids=[frame_id], points={frame_id: points})[0]


def _scatter(
    rng: np.random.Generator,
    objects: list[Population],
    x_range: tuple[float, float],
    y_range: tuple[float, float],
    sensor_height: float,
) -> Array:
    count = len(objects)
    spreads = np.array([[member.spread] for member in objects])
    sizes = np.array([member.size for member in objects]) * rng.lognormal(0, spreads, (count, 3))
    along_a_street = rng.choice([0, 0, 1, 2, 2, 3], count) * math.pi / 2 + rng.normal(0, 0.1, count)
    yaws = np.where(rng.random(count) < 0.65, along_a_street, rng.uniform(0, math.tau, count))
    xy = rng.uniform(*x_range, count), rng.uniform(*y_range, count)
    return np.column_stack([*xy, sizes[:, 2] / 2 - sensor_height, sizes, wrap_angles(yaws)])


def _cast(rays: Array, box: Array, blocks: Array) -> Array:
    """Return how far each of (3, ...) rays from the origin goes before it meets a block."""
    c, s = math.cos(box[6]), math.sin(box[6])
    to_local = np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]])
    per_step = 1 / (np.tensordot(to_local, rays, 1) + 1e-30)
    centres = blocks[:, [0, 0, 1]] * [1, 0, 1] * box[3:6] + to_local @ box[:3]
    middle = centres[:, :, None, None] * per_step
    half = (blocks[:, 2:] * box[3:6] / 2)[:, :, None, None] * np.abs(per_step)
    enters, leaves = (middle - half).max(axis=1), (middle + half).min(axis=1)
    return np.where((enters < leaves) & (enters > 0), enters, np.inf).min(axis=0)
