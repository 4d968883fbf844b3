"""Cuts objects out of a dataset's sweeps, within a memory cap."""

import numpy as np

from ..aliases import Array
from ..boxes.arrays import as_points
from ..boxes.points import point_box_pairs
from ..config.schema import Config
from ..datasets.dataset import Dataset
from ..datasets.folders import with_progress
from ..kernels.ground import clearances, relief_of
from ..kernels.pasting import Objects
from .scenes import limits_of, sensor_of

MOST_OBJECTS = 20_000  # of a class
_MOST_BARREN_FRAMES = 500  # in a row, before a class is given up
_LEAST_GROUNDED = 0.3  # the share of a class's objects at which the ground must be seen


def cut_objects(dataset: Dataset, config: Config, is_wanted: Array) -> Objects:
    """Each wanted class gets an equal share of the memory, filled from frames in random order.

    A sweep is read only if it has an object of a class that is not yet full.
    """
    classes, rng = dataset.classes_in(config), np.random.default_rng(0)
    limits, sensor = limits_of(config), sensor_of(config)
    least = np.array([entry.paste_min_points for entry in config.classes.values()])
    store = _Store(config.augmentation.pasting.memory_mb * 10**6, is_wanted)
    is_open = np.append(is_wanted, False)  # the last is for -1
    barren = np.zeros(len(is_open), np.int64)
    for index in with_progress(rng.permutation(len(dataset)).tolist(), "Cutting objects"):
        frame = dataset[index]
        rows = frame.rows.start + np.flatnonzero(is_open[classes[frame.rows]])
        if len(rows) == 0 or not frame.has_points:
            continue
        barren[classes[rows]] += 1
        points, boxes = as_points(frame.points()), dataset.boxes[rows]
        members, owners = point_box_pairs(points, boxes)
        heights = clearances(relief_of(points, limits, sensor), boxes)
        groups = np.split(members, np.searchsorted(owners, np.arange(1, len(rows))))
        for row, box, own, height in zip(rows, boxes, groups, heights, strict=True):
            k = classes[row]
            if is_open[k] and len(own) >= least[k] and box[3:6].min() > 0:
                cut = _as_shares(points[rng.permutation(own)], box)
                is_open[k], barren[k] = store.add(row, k, height, cut, frame.id), 0
        is_open &= barren < _MOST_BARREN_FRAMES
        if not is_open.any():
            break
    return store.finished(dataset.boxes, least, config.augmentation.pasting.on_ground)


def _as_shares(points: Array, box: Array) -> Array:
    offsets, c, s = points[:, :3] - box[:3], np.cos(box[6]), np.sin(box[6])
    points[:, :3] = offsets @ np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]]) / box[3:6]
    return points


class _Store:
    """All points lie in one array, which forked workers share, as none writes to it."""

    def __init__(self, memory: int, is_wanted: Array) -> None:
        self._memory, self._room = memory, is_wanted * (memory // max(is_wanted.sum(), 1))
        self._counts = np.zeros(len(is_wanted), np.int64)
        self._points, self._used = np.empty((0, 0), np.float32), 0
        self._entries: list[tuple[int, int, int, int, float]] = []

    def add(self, row: int, own: int, clearance: float, points: Array, frame_id: str) -> bool:
        """Keep an object if it fits; tell whether its class has room for more."""
        width, stop = points.shape[1], self._used + len(points)
        if self._entries and width != self._points.shape[1]:
            raise ValueError(
                f"frame {frame_id!r} has {width} columns a point, others {self._points.shape[1]}"
            )
        self._room[own] -= 4 * points.size + 256
        if self._room[own] < 0:
            return False
        if stop > len(self._points):  # in place, so that the old and the new never add up
            size = max(min(stop + stop // 4, self._memory // (4 * width)), stop)
            self._points.resize((size, width), refcheck=False)
        self._points[self._used : stop] = points
        self._entries.append((own, row, self._used, len(points), clearance))
        self._used, self._counts[own] = stop, self._counts[own] + 1
        return bool(self._counts[own] < MOST_OBJECTS)

    def finished(self, boxes: Array, least: Array, on_ground: bool) -> Objects:
        self._points.resize((self._used, self._points.shape[1]), refcheck=False)
        table = np.array(sorted(self._entries)).reshape(-1, 5)
        rows, firsts, counts = table[:, 1:4].T.astype(np.int64, order="C")
        starts = np.r_[0, self._counts.cumsum()]
        usual = [
            _usual(own) if on_ground else np.nan for own in np.split(table[:, 4], starts[1:-1])
        ]
        return Objects(boxes[rows], starts, firsts, counts, self._points, np.array(usual), least)


def _usual(heights: Array) -> float:
    """Water gives no echo, so boats keep their own height."""
    seen = heights[~np.isnan(heights)]
    return float(np.median(seen)) if len(seen) > _LEAST_GROUNDED * len(heights) else np.nan
