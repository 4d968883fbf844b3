"""Frames of boxes, stored in columns so that millions of boxes need no object each."""

import copy
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from ..aliases import Array, ArrayOrTensor, Pathish
from ..anchors.results import Detections
from ..boxes.arrays import as_boxes, as_indices, as_scores, as_selection, to_numpy
from ..config.load import ConfigSource, load_config
from .coded import Coded

Sweep = Array | Callable[[], Array]


class Unplaced(NamedTuple):
    """For results that lack their calibration: why they have no boxes yet, and how to get them."""

    reason: str
    place: Callable[["Dataset", "Dataset | Path"], "Dataset"]


class Dataset(Sequence["Frame"]):
    """A sequence of frames. Index it by position, by slice, or by a frame's id.

    To build one from arrays, give (N, 7+) `boxes`, and for each box its class name and the id of
    its frame; `scores` make it a set of detections. `ids` lists the frames in order, and is the
    way to include empty ones. `points` maps an id to its sweep, or to a function that loads it.

    >>> dataset = Dataset([[0, 0, 0, 4, 2, 1, 0]] * 3, ["Car", "Van", "Car"], ["b", "a", "b"])
    >>> len(dataset), dataset[0].id, dataset["b"].names.tolist(), dataset.counts()
    (2, 'b', ['Car', 'Car'], {'Car': 2, 'Van': 1})

    The columns `boxes`, `scores` and `name_codes` (indices into `class_names`) hold all frames in
    order, and frame k is their rows `starts[k]:starts[k + 1]`. What only some formats know is in
    `box_data` (arrays with a row per box) and `frame_data` (a row per frame).
    """

    def __init__(
        self,
        boxes: ArrayOrTensor,
        names: Any,
        frames: Any,
        scores: ArrayOrTensor | None = None,
        *,
        ids: Iterable[Any] | None = None,
        points: Mapping[str, Sweep] | None = None,
        box_data: Mapping[str, Array] | None = None,
        frame_data: Mapping[str, Array] | None = None,
    ) -> None:
        self._boxes = as_boxes(boxes, "boxes")
        if isinstance(boxes, np.ndarray) and not isinstance(names, Coded):
            self._boxes = self._boxes.copy()  # readers hand their arrays over; users keep theirs
        count = len(self._boxes)
        self.class_names, self.name_codes = Coded.of(names)
        seen, frame_codes = Coded.of(frames, "frames")
        for name, column in (("names", self.name_codes), ("frames", frame_codes)):
            if len(column) != count:
                raise ValueError(
                    f"{name} must have {count} entries, one per box, not {len(column)}"
                )
        self.scores = None if scores is None else as_scores(scores, "scores", count).copy()
        self.ids = seen if ids is None else [str(frame_id) for frame_id in ids]
        if len(self._places) != len(self.ids):
            raise ValueError("ids must not repeat")
        if ids is not None:
            frame_codes = np.array([self.place_of(name) for name in seen], np.int64)[frame_codes]
        self.starts = np.r_[0, np.bincount(frame_codes, minlength=len(self.ids)).cumsum()]
        self.sweeps = {str(frame_id): sweep for frame_id, sweep in (points or {}).items()}
        self.box_data, self.frame_data = dict(box_data or {}), dict(frame_data or {})
        self.unplaced: Unplaced | None = None
        if (frame_codes[1:] < frame_codes[:-1]).any():
            self._take_boxes(np.argsort(frame_codes, kind="stable"))

    @classmethod
    def from_frames(cls, frames: Iterable["Frame"]) -> "Dataset":
        """Join frames, for example simulated ones."""
        frames = list(frames)
        if strays := [type(frame).__name__ for frame in frames if not isinstance(frame, Frame)]:
            raise ValueError(
                f"expected a Dataset or frames, not {strays[0]} items; build one with "
                "Dataset(boxes, names, frames) or Dataset.from_detections"
            )
        scores = [frame.scores for frame in frames if frame.scores is not None]

        def joined(kind: str, rows: Callable[[Frame], Any]) -> dict[str, Array]:
            """Keep the further columns that all the frames have."""
            tables = [getattr(frame.dataset, kind) for frame in frames]
            keys = set.intersection(*map(set, tables)) if tables else ()
            pairs = list(zip(tables, frames, strict=True))
            return {key: np.concatenate([t[key][rows(f)] for t, f in pairs]) for key in keys}

        return cls(
            _stacked([frame.boxes for frame in frames]),
            [name for frame in frames for name in frame.names.tolist()],
            [frame.id for frame in frames for _ in frame.names],
            np.concatenate(scores) if scores else None,
            ids=[frame.id for frame in frames],
            points={f.id: f.dataset.sweeps[f.id] for f in frames if f.has_points},
            box_data=joined("box_data", lambda frame: frame.rows),
            frame_data=joined("frame_data", lambda frame: [frame.dataset.place_of(frame.id)]),
        )

    @classmethod
    def from_detections(
        cls, found: Mapping[str, Detections], class_names: Sequence[str]
    ) -> "Dataset":
        """Join what `detect` gave for each frame id, to evaluate or to write it."""
        if not all(isinstance(each, Detections) for each in found.values()):
            raise ValueError("found must map each id to one frame's Detections, and not to a list")
        if not found:
            return cls([], [], [], [])
        boxes, scores, classes = (
            np.concatenate([to_numpy(getattr(each, key), key) for each in found.values()])
            for key in ("boxes", "scores", "classes")
        )
        frames = np.repeat(np.arange(len(found)), [len(each) for each in found.values()])
        names = Coded(
            list(class_names), as_indices(classes, "classes", len(boxes), len(class_names))
        )
        return cls(boxes, names, Coded(list(map(str, found)), frames), scores)

    @property
    def boxes(self) -> Array:
        if self.unplaced:
            raise ValueError(self.unplaced.reason)
        return self._boxes

    @property
    def frame_codes(self) -> Array:
        """For each box, the position of its frame."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def counts(self) -> dict[str, int]:
        """Return how many boxes bear each name."""
        totals = np.bincount(self.name_codes, minlength=len(self.class_names)).tolist()
        return {name: total for name, total in zip(self.class_names, totals, strict=True) if total}

    def classes_in(self, config: ConfigSource) -> Array:
        """Return each box's index among a config's classes, or -1 if it is not among them."""
        by_name = load_config(config).class_indices(self.class_names)
        return np.array(by_name, np.int64)[self.name_codes]

    def counts_outside(self, config: ConfigSource) -> dict[str, int]:
        """Return how many boxes bear each name that the config does not know."""
        config = load_config(config)
        return {
            name: n for name, n in self.counts().items() if config.class_indices([name]) == [-1]
        }

    def place_of(self, frame_id: str) -> int:
        """Return a frame's position. Of an id like `log/timestamp`, the last part will do."""
        if frame_id not in self._places:
            endings = [k for k, own in enumerate(self.ids) if own.endswith(f"/{frame_id}")]
            if len(endings) == 1:
                return endings[0]
            some = ", ".join(self.ids[:3]) + (", ..." if len(self) > 3 else "")
            raise ValueError(f"there is no frame {frame_id!r}; the frames are {some or 'none'}")
        return self._places[frame_id]

    def select(self, places: Any) -> "Dataset":
        """Return the frames at the given positions, or those that a mask flags."""
        places = as_selection(places, "places", len(self))
        sizes = np.diff(self.starts)[places]
        part = copy.copy(self)
        vars(part).pop("_places", None)
        part.ids, part.starts = [self.ids[k] for k in places.tolist()], np.r_[0, sizes.cumsum()]
        part.frame_data = {key: column[places] for key, column in self.frame_data.items()}
        shifts = np.repeat(self.starts[places] - part.starts[:-1], sizes)
        part._take_boxes(shifts + np.arange(part.starts[-1]))
        return part

    def on_frames(self, ids: Sequence[str]) -> "Dataset":
        """Return exactly the frames `ids`, empty where there is none, without `frame_data`."""
        padded = copy.copy(self)
        padded.ids, padded.starts = [*self.ids, ""], np.r_[self.starts, self.starts[-1]]
        padded.frame_data = {}
        part = padded.select([self._places.get(name, len(self)) for name in ids])
        part.ids = list(ids)
        return part

    def with_boxes(self, boxes: Array, **frame_data: Array) -> "Dataset":
        """Return a copy with other (N, 7+) boxes in place of these, and more `frame_data`."""
        part = copy.copy(self)
        part._boxes, part.unplaced = as_boxes(boxes, "boxes"), None
        part.frame_data = self.frame_data | frame_data
        return part

    def tracking_edits(self) -> "Dataset":
        """Return a copy that can tell `edited_rows`, for formats that keep their own numbers."""
        part = copy.copy(self)
        part.box_data = self.box_data | {"as_read": self._boxes.copy()}
        return part

    def edited_rows(self) -> Array:
        """Return the rows of `boxes` that the format's own numbers no longer describe."""
        as_read = self.box_data.get("as_read", self._boxes)
        width = min(as_read.shape[1], self._boxes.shape[1])
        return np.flatnonzero((as_read[:, :width] != self._boxes[:, :width]).any(axis=1))

    def placed(self, labels: "Dataset | Pathish") -> "Dataset":
        """Bring results that came without their calibration into the labels' LiDAR frame."""
        if not self.unplaced:
            return self
        return self.unplaced.place(self, labels if isinstance(labels, Dataset) else Path(labels))

    def filter(self, keep: Array) -> "Dataset":
        """Return all frames, with only the boxes for which `keep` is true."""
        keep = to_numpy(keep, "keep")
        if keep.shape != self.name_codes.shape or (keep.dtype != bool and len(keep)):
            raise ValueError(f"keep must be {len(self.name_codes)} booleans, one per box")
        part = copy.copy(self)
        part.starts = np.r_[0, np.cumsum(keep, dtype=np.int64)][self.starts]
        part._take_boxes(np.flatnonzero(keep))
        return part

    def _take_boxes(self, rows: Array) -> None:
        self._boxes, self.name_codes = self._boxes.take(rows, axis=0), self.name_codes[rows]
        self.scores = None if self.scores is None else self.scores[rows]
        self.box_data = {key: column[rows] for key, column in self.box_data.items()}

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.ids, itertools.count()))

    @cached_property
    def _name_array(self) -> Array:
        return np.array(self.class_names, str)

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, key: int | str) -> "Frame": ...
    @overload
    def __getitem__(self, key: slice) -> "Dataset": ...
    def __getitem__(self, key: int | str | slice) -> "Frame | Dataset":
        if isinstance(key, slice):
            return self.select(range(len(self))[key])
        return Frame(self, self.place_of(key) if isinstance(key, str) else range(len(self))[key])

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} frames, {len(self.name_codes):,} boxes>"


class Frame:
    """One sweep's boxes, in the LiDAR frame: a view into its `dataset`."""

    def __init__(self, dataset: Dataset, place: int) -> None:
        self.dataset, self.id = dataset, dataset.ids[place]
        self.rows = slice(dataset.starts[place], dataset.starts[place + 1])

    @property
    def boxes(self) -> Array:
        """(M, 7+) float64. A copy, so that augmenting it in place leaves the dataset alone."""
        return self.dataset.boxes[self.rows].copy()

    @property
    def names(self) -> Array:
        """(M,) class names as the file spells them."""
        return self.dataset._name_array[self.dataset.name_codes[self.rows]]

    @property
    def scores(self) -> Array | None:
        """(M,) for detections, None for labels."""
        return None if self.dataset.scores is None else self.dataset.scores[self.rows].copy()

    @property
    def has_points(self) -> bool:
        return self.id in self.dataset.sweeps

    def points(self) -> Array:
        """Load the sweep: (P, 3 + features), xyz first, then intensity."""
        if not self.has_points:
            raise ValueError(f"frame {self.id!r} has no sweep in its dataset")
        sweep = self.dataset.sweeps[self.id]
        return sweep() if callable(sweep) else np.array(sweep)

    def __repr__(self) -> str:
        return f"<Frame {self.id!r}: {len(self.names)} boxes>"


def _stacked(boxes: list[Array]) -> Array:
    filled = [part for part in boxes if len(part)]
    if len(widths := sorted({part.shape[1] for part in filled})) > 1:
        raise ValueError(f"the frames' boxes must have one number of columns, not {widths}")
    return np.concatenate(filled or [np.empty((0, 7))])


def as_dataset(frames: Frame | Iterable[Frame]) -> Dataset:
    """Return a dataset as it is, and a frame or a list of frames as one."""
    frames = [frames] if isinstance(frames, Frame) else frames
    if isinstance(frames, str | os.PathLike):
        raise ValueError(f"expected a dataset, not a path; use read_dataset({str(frames)!r})")
    return frames if isinstance(frames, Dataset) else Dataset.from_frames(frames)
