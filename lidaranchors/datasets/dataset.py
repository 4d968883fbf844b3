"""Frames of boxes, stored in columns so that millions of boxes need no object each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn, Self, overload

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..anchors.results import Detections
from ..boxes.arrays import as_boxes, as_indices, as_selection, to_numpy
from ..boxes.regions import as_region, inside_region
from ..config.load import ConfigSource, load_config
from ..config.validation import suggest
from ..frozen import FrozenDict, FrozenList, read_only
from .camera import in_view
from .coded import Coded
from .columns import COLUMNS, checked_column, unknown_entries
from .description import Description
from .frame import Frame
from .sweeps import Sweep, held_sweeps

_BOX_COLUMNS = ["boxes", "name_codes", *(k for k, c in COLUMNS.items() if c.per == "box")]
_FRAME_COLUMNS = [name for name, column in COLUMNS.items() if column.per == "frame"]


class Dataset(Sequence[Frame]):
    """A sequence of frames. Index it by position, by slice, or by a frame's id.

    A dataset never changes. It copies what it is given, its arrays are read-only, and `replace`
    returns a checked copy.

    Its N boxes are in the order of its F frames: frame k has the rows `starts[k]:starts[k + 1]`.
    Each of these may be given by keyword, and is None otherwise:

    | Name              | Shape     | Meaning                                                   |
    |-------------------|-----------|-----------------------------------------------------------|
    | track_ids         | (N,) text | One object's id across frames; "" if unknown              |
    | point_counts      | (N,) int  | Points in the box; -1 if unknown                          |
    | attributes        | (N,) text | Such as nuScenes' `vehicle.parked`; "" for none           |
    | tilts             | (N,)      | Radians by which the box leaned before it was set upright |
    | has_velocity      | (N,) bool | False where a velocity of 0 stands for an unknown one     |
    | difficulties      | (N,) int  | Waymo's level, 1 or 2; -1 if not stated                   |
    | in_no_label_zone  | (N,) bool | The detection overlaps one of Waymo's no-label zones      |
    | image_labels      | (N, 6)    | KITTI's truncation, occlusion, left, top, right, bottom   |
    | camera_boxes      | (N, 8)    | KITTI's alpha, h, w, l, x, y, z, ry; NaN if unknown       |
    | world_boxes       | (N, 9)    | Box and velocity in the world frame; NaN if unknown       |
    | sequences         | (F,) text | The drive, log or scene                                   |
    | timestamps        | (F,)      | Seconds; NaN if unknown                                   |
    | world_from_lidar  | (F, 4, 4) | The sensor's pose                                         |
    | ego_from_lidar    | (F, 4, 4) | Its mounting on the vehicle                               |
    | camera_from_lidar | (F, 4, 4) | The calibration: to the rectified camera,                 |
    | image_from_camera | (F, 3, 4) | and on to pixels                                          |
    | image_sizes       | (F, 2)    | Width and height in pixels; -1 if unknown                 |
    | dont_care         | F x (K, 4)| Image boxes in which nothing was labelled                 |
    | labelled_area     |           | A polygon, or "camera" for what the camera sees           |

    Parameters
    ----------
    boxes : (N, 7+) array or tensor
        In metres and radians, in the LiDAR frame.
    names, frames : (N,) text
        Each box's class name, and the id of its frame.
    scores : (N,) array or tensor, optional
        They make it a set of detections.
    ids : list, optional
        The frames in order. This is the way to include empty ones.
    points : mapping, optional
        From an id to its (P, 3+) sweep, or to a function that loads it.

    Examples
    --------
    >>> dataset = Dataset([[0, 0, 0, 4, 2, 1, 0]] * 3, ["Car", "Van", "Car"], ["b", "a", "b"])
    >>> len(dataset), dataset[0].id, dataset["b"].names.tolist(), dataset.counts()
    (2, 'b', ['Car', 'Car'], {'Car': 2, 'Van': 1})
    >>> dataset.replace(point_counts=[50, 7, 0])["a"].point_counts
    array([0])
    """

    boxes: Array
    class_names: list[str]
    name_codes: Array  # (N,) indices into `class_names`
    ids: list[str]
    starts: Array
    sweeps: Mapping[str, Sweep] = FrozenDict()
    labelled_area: Any = None
    description: Description | None = None  # of the files that the boxes were read from
    scores: Array | None = None
    track_ids: Array | None = None
    point_counts: Array | None = None
    attributes: Array | None = None
    tilts: Array | None = None
    has_velocity: Array | None = None
    difficulties: Array | None = None
    in_no_label_zone: Array | None = None
    image_labels: Array | None = None
    camera_boxes: Array | None = None
    world_boxes: Array | None = None
    sequences: Array | None = None
    timestamps: Array | None = None
    world_from_lidar: Array | None = None
    ego_from_lidar: Array | None = None
    camera_from_lidar: Array | None = None
    image_from_camera: Array | None = None
    image_sizes: Array | None = None
    dont_care: Array | None = None

    def __init__(
        self,
        boxes: ArrayOrTensor,
        names: Any,
        frames: Any,
        scores: ArrayOrTensor | None = None,
        *,
        ids: Iterable[Any] | None = None,
        points: Mapping[str, Sweep] | None = None,
        **carried: Any,
    ) -> None:
        self._fill(_own_boxes(boxes), names, frames, ids, scores=scores, points=points, **carried)

    @classmethod
    def adopting(cls, boxes: Array, names: Coded, frames: Coded, **carried: Any) -> Self:
        """For readers: like the constructor, but `boxes` are given up and not copied."""
        dataset = cls.__new__(cls)
        dataset._fill(read_only(as_boxes(boxes, "boxes")), names, frames, None, **carried)
        return dataset

    def _fill(self, boxes: Array, names: Any, frames: Any, ids: Any, **carried: Any) -> None:
        seen, frame_codes = _one_per_box(frames, "frames", len(boxes))
        vars(self).update(boxes=boxes, ids=FrozenList(seen) if ids is None else _own_ids(ids))
        if ids is not None:
            frame_codes = np.array([self.index_of(name) for name in seen], np.int64)[frame_codes]
        starts = np.r_[0, np.bincount(frame_codes, minlength=len(self.ids)).cumsum()]
        vars(self).update(self._checked(names=names, **carried), starts=read_only(starts))
        if (frame_codes[1:] < frame_codes[:-1]).any():
            vars(self).update(self._taken(_BOX_COLUMNS, np.argsort(frame_codes, kind="stable")))
        self._check_area()

    @classmethod
    def from_frames(cls, frames: Iterable[Frame]) -> Dataset:
        """Join frames, for example simulated ones."""
        frames = list(frames)
        if strays := [type(frame).__name__ for frame in frames if not isinstance(frame, Frame)]:
            raise ValueError(
                f"expected a Dataset or frames, not {strays[0]} items; build one with "
                "Dataset(boxes, names, frames) or Dataset.from_detections"
            )
        sources = list({id(frame.dataset): frame.dataset for frame in frames}.values())
        if len(sources) == 1:
            return sources[0].select([frame.index for frame in frames])
        areas = {source.labelled_area for source in sources}
        return cls(
            _stacked([frame.boxes for frame in frames]),
            [name for frame in frames for name in frame.names.tolist()],
            [frame.id for frame in frames for _ in frame.names],
            ids=[frame.id for frame in frames],
            points={f.id: f.dataset.sweeps[f.id] for f in frames if f.has_points},
            labelled_area=areas.pop() if len(areas) == 1 else None,
            **{name: _joined(name, frames) for name in COLUMNS},
        )

    @classmethod
    def from_detections(
        cls, found: Mapping[str, Detections], class_names: Sequence[str]
    ) -> Dataset:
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
        return cls(boxes, names, Coded(_own_ids(found), frames), scores)

    def replace(self, **changes: Any) -> Dataset:
        """Return a checked copy with other `boxes`, `names`, `points` or anything that it carries.

        Each has an entry for every box or frame, in this dataset's order; None removes what is
        optional. `ids` renames the frames. `filter` and `select` leave boxes or frames out.

        >>> dataset = Dataset([[9, 0, -1, 4, 2, 1.5, 0]], ["Car"], ["a"])
        >>> dataset.replace(boxes=dataset.boxes + [0, 0, 0.75, 0, 0, 0, 0]).boxes[0, :3]
        array([ 9.  ,  0.  , -0.25])
        """
        fields: dict[str, Any] = {}
        if "boxes" in changes:
            fields |= self._with_boxes(_own_boxes(changes.pop("boxes")))
        if "ids" in changes:
            fields["ids"] = ids = _own_ids(changes.pop("ids"))
            if len(ids) != len(self):
                raise ValueError(f"ids must have {len(self)} entries, one per frame")
            renamed = zip(self.ids, ids, strict=True)
            sweeps = {new: self.sweeps[old] for old, new in renamed if old in self.sweeps}
            changes.setdefault("points", sweeps)
        changed = self._with(**fields | self._checked(**changes))
        changed._check_area()
        return changed

    def _with_boxes(self, boxes: Array) -> dict[str, Any]:
        if len(boxes) != len(self.boxes):
            raise ValueError(
                f"boxes must have {len(self.boxes)} rows, not {len(boxes)}; to leave some out, "
                "use `filter`"
            )
        fields: dict[str, Any] = {"boxes": boxes, "description": None}
        width = min(boxes.shape[1], self.boxes.shape[1])
        for name, column in COLUMNS.items():
            if column.restates_box and (stated := getattr(self, name)) is not None:
                is_same = (boxes[:, :width] == self.boxes[:, :width]).all(axis=1, keepdims=True)
                fields[name] = read_only(np.where(is_same, stated, np.nan))
        return fields

    def _checked(self, **given: Any) -> dict[str, Any]:
        """Return attributes for the arguments that the constructor and `replace` share."""
        fields: dict[str, Any] = {}
        for name, value in given.items():
            if name == "names":
                spellings, codes = _one_per_box(value, name, len(self.boxes))
                fields["class_names"] = FrozenList(spellings)
                fields["name_codes"] = read_only(codes.astype(np.int32))
            elif name == "points":
                fields["sweeps"] = held_sweeps(value or {})
            elif name == "description":
                fields[name] = value
            elif name == "labelled_area":
                is_word = value is None or (isinstance(value, str) and value == "camera")
                fields[name] = value if is_word else as_region(value)
            elif name in COLUMNS:
                count = len(self.boxes if COLUMNS[name].per == "box" else self.ids)
                fields[name] = None if value is None else checked_column(name, value, count)
            else:
                known = ["boxes", "names", "ids", "points", "labelled_area", *COLUMNS]
                raise ValueError(f"a dataset has no {name!r}; {suggest(name, known)}")
        return fields

    def _check_area(self) -> None:
        lacks_camera = self.camera_from_lidar is None or self.image_from_camera is None
        if lacks_camera and isinstance(self.labelled_area, str):
            raise ValueError("labelled_area is the camera's view, but there is no calibration")

    @property
    def names(self) -> Array:
        """(N,) class names."""
        return self.names_at(slice(None))

    def names_at(self, rows: Array | slice) -> Array:
        return self._name_array[self.name_codes[rows]]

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

    def in_labelled_area(self, points: Array, indices: Array | int) -> Array:
        """Tell which of (P, 3+) points lie in the labelled area of their frames, or of one."""
        if self.labelled_area is None:
            return np.ones(len(points), bool)
        if isinstance(self.labelled_area, str):
            return in_view(self, points, indices)
        return inside_region(self.labelled_area, points)

    def index_of(self, frame_id: str) -> int:
        """Return a frame's position. Of an id like `log/timestamp`, the last part will do."""
        if frame_id not in self._indices:
            endings = [k for k, own in enumerate(self.ids) if own.endswith(f"/{frame_id}")]
            if len(endings) == 1:
                return endings[0]
            some = ", ".join(self.ids[:3]) + (", ..." if len(self) > 3 else "")
            raise ValueError(f"there is no frame {frame_id!r}; the frames are {some or 'none'}")
        return self._indices[frame_id]

    def select(self, indices: Any) -> Dataset:
        """Return the frames at the given positions, or those that a mask flags."""
        indices = as_selection(indices, "indices", len(self))
        ids = _own_ids([self.ids[k] for k in indices.tolist()])
        return self._with(
            ids=ids, **self._boxes_of(indices), **self._taken(_FRAME_COLUMNS, indices)
        )

    def on_frames(self, ids: Sequence[str]) -> Dataset:
        """Return the boxes of exactly the frames `ids`, which are empty where there is none."""
        indices = np.array([self._indices.get(name, len(self)) for name in ids], np.int64)
        unknown = dict.fromkeys([*_FRAME_COLUMNS, "labelled_area"])
        return self._with(ids=_own_ids(ids), **self._boxes_of(indices), **unknown)

    def filter(self, keep: Array) -> Dataset:
        """Return all frames, with only the boxes for which `keep` is true."""
        keep = to_numpy(keep, "keep")
        if keep.shape != self.name_codes.shape or (keep.dtype != bool and len(keep)):
            raise ValueError(f"keep must be {len(self.name_codes)} booleans, one per box")
        starts = read_only(np.r_[0, np.cumsum(keep, dtype=np.int64)][self.starts])
        return self._with(starts=starts, **self._taken(_BOX_COLUMNS, np.flatnonzero(keep)))

    def _boxes_of(self, indices: Array) -> dict[str, Array]:
        """Return the box columns of some frames. The index past the last is an empty frame."""
        sizes = np.append(np.diff(self.starts), 0)[indices]
        starts = np.r_[0, sizes.cumsum()]
        rows = np.repeat(self.starts[indices] - starts[:-1], sizes) + np.arange(starts[-1])
        return {"starts": read_only(starts), **self._taken(_BOX_COLUMNS, rows)}

    def _taken(self, names: list[str], rows: Array) -> dict[str, Array]:
        columns = {name: getattr(self, name) for name in names}
        return {k: read_only(c.take(rows, axis=0)) for k, c in columns.items() if c is not None}

    def _with(self, **fields: Any) -> Dataset:
        """Return a copy with other attributes, which are checked and read-only already."""
        other = object.__new__(type(self))
        vars(other).update(self.__getstate__(), **fields)
        return other

    @cached_property
    def _indices(self) -> dict[str, int]:
        return dict(zip(self.ids, itertools.count()))

    @cached_property
    def _name_array(self) -> Array:
        return np.array(self.class_names, str)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a Dataset never changes; use dataset.replace({name}=...)")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a Dataset never changes; use dataset.replace({name}=None)")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays come out of a pickle writable."""
        vars(self).update(
            {k: read_only(v) if isinstance(v, np.ndarray) else v for k, v in state.items()}
        )
        for inner in [*self.sweeps.values(), *(() if self.dont_care is None else self.dont_care)]:
            if isinstance(inner, np.ndarray):
                inner.flags.writeable = False

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, key: int | str) -> Frame: ...
    @overload
    def __getitem__(self, key: slice) -> Dataset: ...
    def __getitem__(self, key: int | str | slice) -> Frame | Dataset:
        if isinstance(key, slice):
            return self.select(range(len(self))[key])
        return Frame(self, self.index_of(key) if isinstance(key, str) else range(len(self))[key])

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} frames, {len(self.boxes):,} boxes>"


def _own_boxes(boxes: ArrayOrTensor) -> Array:
    return read_only(as_boxes(np.array(to_numpy(boxes, "boxes"), float, order="C"), "boxes"))


def _own_ids(ids: Iterable[Any]) -> FrozenList[str]:
    own = ids if isinstance(ids, FrozenList) else FrozenList(map(str, ids))
    if len(set(own)) != len(own):
        raise ValueError("ids must not repeat")
    return own


def _one_per_box(values: Any, name: str, count: int) -> Coded:
    column = Coded.of(values, name)
    if len(column.codes) != count:
        raise ValueError(f"{name} must have {count} entries, one per box, not {len(column.codes)}")
    return column


def _stacked(boxes: list[Array]) -> Array:
    filled = [part for part in boxes if len(part)]
    if len(widths := sorted({part.shape[1] for part in filled})) > 1:
        raise ValueError(f"the frames' boxes must have one number of columns, not {widths}")
    return np.concatenate(filled or [np.empty((0, 7))])


def _joined(name: str, frames: list[Frame]) -> Array | None:
    """Return one column for frames of several datasets, of which some may lack it."""
    if all(getattr(frame.dataset, name) is None for frame in frames):
        return None
    column, parts = COLUMNS[name], []
    for frame in frames:
        rows = frame.rows if column.per == "box" else slice(frame.index, frame.index + 1)
        if (own := getattr(frame.dataset, name)) is not None:
            parts.append(own[rows])
        elif column.unknown is not None:
            parts.append(unknown_entries(name, rows.stop - rows.start))
        elif column.per == "frame":
            return None
        elif rows.stop > rows.start:
            raise ValueError(f"frame {frame.id!r} has no {name}, but others have")
    return np.concatenate(parts)
