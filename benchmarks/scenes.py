"""Inputs for the benchmarks."""

import os
from pathlib import Path

import numpy as np

import lidaranchors as la
from lidaranchors.aliases import Array


def shared(name: str) -> Path:
    if "LIDARANCHORS_TEST_DATA" not in os.environ:
        raise SystemExit("This suite needs real data: set LIDARANCHORS_TEST_DATA")
    return Path(os.environ["LIDARANCHORS_TEST_DATA"], name)


def cars(rng: np.random.Generator, count: int, spread: float) -> Array:
    centres = rng.uniform(-0.5, 0.5, (count, 3)) * [spread, spread, 1]
    sizes = rng.lognormal(np.log([4.2, 1.8, 1.6]), 0.1, (count, 3))
    return np.column_stack([centres, sizes, rng.uniform(-np.pi, np.pi, count)])


def proposals(rng: np.random.Generator, labels: Array, count: int) -> Array:
    """Scatter boxes around labels, as a detector does before NMS."""
    near = labels[rng.integers(0, len(labels), count), :7]
    return la.decode(rng.normal(0, [0.07, 0.07, 0.07, 0.07, 0.07, 0.07, 0.1], (count, 7)), near)


def real_frame(count: int) -> Array:
    """Return the labels of the Argoverse 2 frame whose box count is nearest to `count`."""
    dataset = la.read_dataset(shared("data/argoverse2"))
    return dataset[int(np.abs(np.diff(dataset.starts) - count).argmin())].boxes


def labels_for(rng: np.random.Generator, grid: la.AnchorGrid, count: int) -> tuple[Array, Array]:
    """Scatter objects over a grid. Two in three are of the largest class, as cars are on roads."""
    priors = np.array([entry.priors()[0] for entry in grid.config.classes.values()])
    others = rng.integers(0, len(priors), count)
    classes = np.where(rng.random(count) < 0.5, priors[:, 0].argmax(), others)
    sizes = priors[classes, :3] * rng.lognormal(0, 0.1, (count, 3))
    x, y = rng.uniform(*grid.config.range.x, count), rng.uniform(*grid.config.range.y, count)
    z, yaws = priors[classes, 4] + sizes[:, 2] / 2, rng.uniform(-np.pi, np.pi, count)
    return np.column_stack([x, y, z, sizes, yaws]), classes


def network_maps(rng: np.random.Generator, grid: la.AnchorGrid, batch: int) -> list[Array]:
    """Return maps like a trained network's: sure at 20 objects, and unsure around them."""
    shape, maps = (batch, len(grid)), []
    logits = rng.normal(-7, 1, (*shape, len(grid.config.classes)))
    deltas = rng.normal(0, 0.05, (*shape, 7))
    for frame in range(batch):
        targets = grid.assign(*labels_for(rng, grid, 20))
        logits[frame, targets.positive, targets.classes] = rng.normal(1, 1, len(targets.positive))
        logits[frame, targets.ignored, -1] = rng.normal(-1, 1, len(targets.ignored))
        deltas[frame, targets.positive] += targets.deltas
    for rows in (logits, deltas, rng.normal(size=(*shape, 2))):
        channels_last = rows.reshape(batch, *grid.maps[0].shape, -1)
        maps.append(np.ascontiguousarray(channels_last.transpose(0, 3, 1, 2), np.float32))
    return maps
