"""Training batches. Each depends only on the seed and its step, so a run can resume anywhere."""

from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..augment.augmenter import Augmenter
from ..boxes.points import count_points
from ..datasets.dataset import Dataset
from .cells import CellEncoder, Tables
from .grids import proposal_grid, targets_at
from .model import AnyModel, Model
from .pillars.inputs import PillarEncoder


class Sample(NamedTuple):
    id: str
    points: Array
    boxes: Array
    classes: Array  # -1 for a box that is neither object nor background
    targets: Any


class Batch:
    """A plain class, which loaders and Fabric pass on untouched."""

    def __init__(self, samples: list[Sample], tables: Tables, rng: np.random.Generator) -> None:
        self.samples, self.tables, self.rng = samples, tables, rng


class Batches:
    """One process's batch for each step, read from disk when it is asked for."""

    def __init__(
        self,
        dataset: Dataset,
        model: AnyModel,
        seed: int,
        size: int,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self._dataset, self._seed, self._size = dataset, seed, size
        self._rank, self._processes = rank, processes
        self._augment, self._width = Augmenter(model.config, dataset), model.columns
        self._encode = CellEncoder(model) if isinstance(model, Model) else PillarEncoder(model)
        self._grid = proposal_grid(model) if isinstance(model, Model) else AnchorGrid(model.config)
        self._columns = 7 + (model.config.coding.extra_columns or 0)
        self.per_epoch = -(-len(dataset) // (size * processes))

    def __getitem__(self, step: int) -> Batch:
        epoch, turn = divmod(step, self.per_epoch)
        order = np.random.default_rng([self._seed, 0, epoch]).permutation(len(self._dataset))
        first = (turn * self._processes + self._rank) * self._size
        rng = np.random.default_rng([self._seed, 1, step, self._rank])
        indices = order.take(range(first, first + self._size), mode="wrap").tolist()
        samples, tables = zip(*(self._sample(index, rng) for index in indices), strict=True)
        return Batch(list(samples), self._encode.joined(tables), rng)

    def _sample(self, index: int, rng: np.random.Generator) -> tuple[Sample, Tables]:
        frame = self._dataset[index]
        if (points := frame.points()).shape[1] != self._width and len(points):
            raise ValueError(
                f"frame {frame.id!r} has {points.shape[1]} columns a point, others {self._width}"
            )
        points = points.reshape(-1, self._width)
        points, boxes, classes = self._augment(
            points, frame.boxes, frame.names, rng, keep_others=True
        )
        boxes, tables = boxes[:, : self._columns].copy(), self._encode(points)
        classes[(count_points(points, boxes) == 0) | (boxes[:, 3:6].min(axis=1) <= 0)] = -1
        if "cells" in tables:
            targets = targets_at(self._grid, tables["cells"][:, 1:], boxes, classes)
        else:
            targets = self._grid.assign(boxes[classes >= 0], classes[classes >= 0])
        return Sample(frame.id, points, boxes, classes, targets), tables
