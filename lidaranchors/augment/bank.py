"""Pastes objects from other frames into a scene: GT sampling."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..anchors.labels import class_indices_of
from ..boxes.arrays import like_input
from ..boxes.points import points_in_boxes
from ..config.load import ConfigSource, load_config
from ..datasets.uncalibrated import AnyFrames, as_dataset
from ..kernels.ground import relief_of
from ..kernels.pasting import lay_points, place_objects
from .areas import labelled_area_of
from .cutting import cut_objects
from .scenes import as_scene, like_scene, limits_of, sensor_of, state_from

_USUAL_COUNT, _USUAL_TOTAL = 12, 40


class Pasted(NamedTuple):
    boxes: Array  # the scene's, then the new ones
    classes: Array
    points: Array  # of the new ones alone
    owners: Array  # for each of the scene's points, the new box that covers it, or -1


def paste_counts(config: ConfigSource) -> Array:
    entries = load_config(config).classes.values()
    usual = min(_USUAL_COUNT, math.ceil(_USUAL_TOTAL / len(entries)))
    return np.array([usual if entry.paste is None else entry.paste for entry in entries])


class ObjectBank:
    """A dataset's objects, cut out in memory, to paste by the config's `augmentation.pasting`.

    `counts` tells how many it holds of each class. Make it before a loader forks its workers.

    Parameters
    ----------
    dataset : Dataset or list of Frame
        The labels, with any sweeps.
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.
    columns : int, optional
        Pasted points take so many from the dataset, by default all, and have 0 in the others.

    Examples
    --------
    >>> import lidaranchors as la
    >>> frame, rng = la.simulate_scene(1), np.random.default_rng(0)
    >>> bank = ObjectBank([la.simulate_scene(0)], "kitti")
    >>> len(bank.paste(frame.points(), frame.boxes, frame.names, rng)[1]) > len(frame.boxes)
    True
    """

    def __init__(
        self, dataset: AnyFrames, config: ConfigSource, columns: int | None = None
    ) -> None:
        if columns is not None and columns < 3:
            raise ValueError(f"pasted points need 3 columns or more, not {columns}")
        self._columns = columns
        labels, self.config = as_dataset(dataset), load_config(config)
        self._wanted, own = paste_counts(self.config), self.config.augmentation.pasting
        if self._wanted.any() and len(labels.boxes) and not labels.sweeps:
            raise ValueError(
                "the dataset has no sweeps to cut objects from; give `sweeps` in dataset.yaml"
            )
        self._limits, self._sensor = limits_of(self.config), sensor_of(self.config)
        self._objects = cut_objects(labels, self.config, self._wanted > 0)
        self.area = labelled_area_of(labels, self._limits, self._sensor)
        around, turn = math.radians(own.around_deg), math.radians(own.turn_deg)
        self._rules = np.array(
            [around, *own.distance, own.resize, turn, own.mirror, own.thin, own.hide]
        )

    @property
    def counts(self) -> dict[str, int]:
        sizes = np.diff(self._objects.class_starts).tolist()
        return dict(zip(self.config.classes, sizes, strict=True))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._objects)

    def paste(
        self,
        points: ArrayOrTensor,
        boxes: ArrayOrTensor,
        names: ArrayOrTensor,
        rng: np.random.Generator,
    ) -> tuple[ArrayOrTensor, ArrayOrTensor, ArrayOrTensor]:
        """Return (P, 3+) points, (M, 7+) boxes and (M,) classes, with objects added at the end.

        Give all of a frame's labels. Those outside the config are obstacles, and get the class -1.
        """
        cloud, rows = as_scene(points, boxes)
        classes = class_indices_of(self.config, names, len(rows))
        new = self.pasted(cloud, rows, classes, state_from(rng))
        cloud = np.concatenate([cloud[new.owners < 0], new.points])
        return *like_scene(cloud, new.boxes, points, boxes), like_input(new.classes, boxes, names)

    def pasted(self, points: Array, boxes: Array, classes: Array, state: Array) -> Pasted:
        objects, wanted, width = self._objects, self._wanted, points.shape[1]
        width = min(width, self._columns or width)
        if len(objects.points) and width > objects.points.shape[1]:
            raise ValueError(
                f"points have {width} columns, but the dataset's only {objects.points.shape[1]}"
            )
        if len(boxes) == 0 and boxes.shape[1] == 7:
            boxes = np.empty((0, objects.boxes.shape[1]))
        if self.config.augmentation.pasting.top_up:
            wanted = np.maximum(wanted - np.bincount(classes + 1, minlength=len(wanted) + 1)[1:], 0)

        relief, rules = relief_of(points, self._limits, self._sensor), self._rules
        every, added, plans = place_objects(
            objects, boxes, wanted, relief, self._limits, self.area, rules, state
        )
        new = every[len(boxes) :]
        room = objects.point_counts[plans[:, 0].astype(np.int64)].sum()
        out = np.empty((room, width), points.dtype)
        out = out[: lay_points(objects, new, added, plans, relief, rules, state, out)]
        if width < points.shape[1]:
            out = np.pad(out, ((0, 0), (0, points.shape[1] - width)))
        return Pasted(every, np.concatenate([classes, added]), out, points_in_boxes(points, new))
