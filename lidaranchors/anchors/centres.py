"""The anchor-free head of CenterNet and CenterPoint."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import is_tensor
from ..boxes.devices import all_like_input
from ..config.load import ConfigSource, load_config
from ..config.schema import Config
from ..config.sections import Centres
from ..frozen import FrozenList
from ..kernels.coding import decode_size, settle_yaws
from ..kernels.heatmap import draw_peaks
from ..kernels.ops import atan2
from .candidates import CandidatePicker, Candidates
from .labels import as_labels, unpadded
from .maps import OutputMap, box_dtype, rows_in_region
from .outputs import lists_arrays, read_output
from .results import Detections
from .suppression import NO_DIRECTIONS, Found, Suppressor, as_detections

_USUAL = Centres()


class CenterTargets(NamedTuple):
    """One frame's targets for a centre head: K boxes have a peak, in the order given.

    Attributes
    ----------
    heatmap : (classes, H, W) float32
        A task's is `heatmap[grid.tasks[k]]`.
    regression : (K, 8+) float32
        The offset within the cell, in cells; centre z; log sizes; cos and sin; extra columns.
    cell : (K,) int64
        y * W + x.
    classes, box_index : (K,) int64
        Each box's class and index.

    Examples
    --------
    >>> CenterGrid("kitti").assign([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"]).regression.shape
    (1, 8)
    """

    heatmap: ArrayOrTensor
    regression: ArrayOrTensor
    cell: ArrayOrTensor
    classes: ArrayOrTensor
    box_index: ArrayOrTensor


class CenterGrid:
    """Heatmap targets and their decoding, from a config with one stride. Its anchors are unused.

    The config's `heads` are CenterPoint's tasks, and its `detection` applies to each on its own.

    Parameters
    ----------
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.

    Examples
    --------
    >>> grid = CenterGrid("openpcdet-waymo-centerpoint")
    >>> targets = grid.assign([[0.2, 0.4, 1, 4.7, 2.1, 1.7, 0]], ["Vehicle"])
    >>> targets.heatmap.shape, targets.cell, targets.regression[0, :3]
    ((3, 188, 188), array([17766]), array([0.25, 0.5 , 1.  ], dtype=float32))
    """

    config: Config
    shape: tuple[int, int]  # (H, W)
    tasks: list[list[int]]  # the classes of each
    maps: list[OutputMap]  # one for each task

    def __init__(self, config: ConfigSource) -> None:
        own = load_config(config)
        if len(own.stride) > 1:
            raise ValueError("a CenterGrid needs a config with one stride")
        names, shape = own.class_names, own.map_shapes[0]
        tasks = [FrozenList(map(names.index, head)) for head in own.heads or [names]]
        cell = own.voxel_size[0] * own.stride[0], own.voxel_size[1] * own.stride[0]
        maps = [
            OutputMap(0, shape, cell, 1, tuple(task), k * shape[0] * shape[1])
            for k, task in enumerate(tasks)
        ]
        vars(self).update(config=own, shape=shape, tasks=FrozenList(tasks), maps=FrozenList(maps))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a CenterGrid never changes; make one from `grid.config.replace()`")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config,)

    @property
    def code_size(self) -> int:
        """How many regression channels a task has."""
        return 8 + (self.config.coding.extra_columns or 0)

    @property
    def _settings(self) -> Centres:
        return self.config.centres or _USUAL

    @property
    def _cos_sin(self) -> list[int]:
        return [6, 7] if self._settings.yaw_order == "cos_sin" else [7, 6]

    @cached_property
    def _origin(self) -> Array:
        return np.array([self.config.range.x[0], self.config.range.y[0]])

    @cached_property
    def _cell(self) -> Array:
        return np.array(self.maps[0].cell_size)

    @overload
    def assign(self, boxes: ArrayOrTensor) -> list[CenterTargets]: ...
    @overload
    def assign(self, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> CenterTargets: ...
    def assign(self, boxes: ArrayOrTensor, classes: ArrayOrTensor = None) -> Any:
        """Return one frame's heatmap and regression targets.

        Parameters
        ----------
        boxes : (M, 7+) array or tensor
            Or with no `classes` a padded batch, as in `AnchorGrid.assign`.
        classes : (M,) array, tensor or list
            Indices into the config's classes, or names.

        Returns
        -------
        CenterTargets
            Or for a batch a list of them.
        """
        if classes is None:
            frames = [self.assign(*frame) for frame in unpadded(self.config, boxes)]
            columns = iter(all_like_input([column for own in frames for column in own], boxes))
            return [CenterTargets(*(next(columns) for _ in own)) for own in frames]
        rows, indices = as_labels(self.config, boxes, classes)
        spots, counts = (rows[:, :2] - self._origin) / self._cell, np.array(self.shape[::-1])
        has_peak = rows[:, 3:5].min(axis=1) > 0
        if self._settings.off_map == "clamp":
            spots = spots.clip(0, counts - 0.5)
        else:
            has_peak &= ((spots > -1) & (spots < counts)).all(axis=1)
        kept = np.flatnonzero(has_peak)
        rows, indices, spots = rows[kept], indices[kept], spots[kept]

        whole = spots.astype(np.int64)
        cells = whole @ [1, counts[0]]
        heatmap = np.zeros((len(self.config.classes), *self.shape), np.float32)
        draw_peaks(
            heatmap,
            indices,
            cells,
            rows[:, 3:5] / self._cell,
            self._settings.min_overlap,
            self._settings.min_radius,
        )
        regression = np.empty((len(rows), rows.shape[1] + 1), np.float32)
        regression[:, :2], regression[:, 2] = spots - whole, rows[:, 2]
        regression[:, 3:6], regression[:, 8:] = np.log(np.maximum(rows[:, 3:6], 1e-5)), rows[:, 7:]
        regression.T[self._cos_sin] = np.cos(rows[:, 6]), np.sin(rows[:, 6])
        found = heatmap, regression, cells, indices, kept
        return CenterTargets(*all_like_input(found, boxes, classes))

    def box_columns(self, regression: ArrayOrTensor) -> list[ArrayOrTensor]:
        """Return the seven columns of the boxes of (n, 8+) rows, from their cell's low corner."""
        (step_x, step_y), (cos, sin) = self.maps[0].cell_size, self._cos_sin
        sizes = [decode_size(1.0, regression[:, k]) for k in (3, 4, 5)]
        centre = [regression[:, 0] * step_x, regression[:, 1] * step_y, regression[:, 2]]
        return [*centre, *sizes, atan2(regression[:, sin], regression[:, cos])]

    @overload
    def detect(
        self,
        heatmap_logits: Sequence[ArrayOrTensor],
        regression: ArrayOrTensor,
        cells: ArrayOrTensor | None = None,
        frames: int | None = None,
    ) -> list[Detections]: ...
    @overload
    def detect(
        self,
        heatmap_logits: ArrayOrTensor,
        regression: ArrayOrTensor,
        cells: ArrayOrTensor | None = None,
        frames: int | None = None,
    ) -> Detections | list[Detections]: ...
    def detect(
        self,
        heatmap_logits: ArrayOrTensor,
        regression: ArrayOrTensor,
        cells: ArrayOrTensor | None = None,
        frames: int | None = None,
    ) -> Detections | list[Detections]:
        """Turn maps into `Detections`: sigmoid, top-k, threshold, decode, limit range and NMS.

        Parameters
        ----------
        heatmap_logits : (classes, H, W) array or tensor
            Or (B, classes, H, W); with several tasks, a list of those.
        regression : (8+, H, W) array or tensor
            Likewise, with the channels of `CenterTargets.regression`.
        cells, frames
            For a sparse output, as in `AnchorGrid.detect`.

        Returns
        -------
        Detections
            Or for a batch a list of them.
        """
        given = [
            list(part) if lists_arrays(part, 3 if cells is None else 2) else [part]
            for part in (heatmap_logits, regression)
        ]
        if {len(part) for part in given} != {len(self.tasks)}:
            raise ValueError(f"heatmap_logits and regression must each list {len(self.tasks)} maps")
        if is_lone_map := cells is None and np.ndim(given[0][0]) == 3:
            given = [[_as_batch(part) for part in own] for own in given]
        logits = read_output(given[0], "heatmap_logits", self.maps, cells, frames)
        others = [logits.beside(given[1], "regression")]
        width, is_open = others[0].parts[0].width, self.config.coding.extra_columns is None
        has_iou = self._settings.iou_exponents is not None
        others[0].of_width(max(width, 8 + has_iou) if is_open else self.code_size + has_iou)

        listed, by_frame = self._picker.prepare(logits, others), []
        for frame in range(logits.frames):
            by_task = [
                self._decode(task, self._picker.pick(logits, others, listed, frame, [task]))
                for task in range(len(self.tasks))
            ]
            boxes, scores, classes = map(np.concatenate, zip(*by_task, strict=True))
            order = np.argsort(-scores, kind="stable")
            by_frame.append((boxes[order], scores[order], classes[order]))
        found = as_detections(by_frame, logits.example)
        return found if logits.is_batch and not is_lone_map else found[0]

    def _decode(self, task: int, candidates: Candidates) -> Found:
        rows, classes, scores, (values,) = candidates
        if exponents := self._settings.iou_exponents:
            share, ious = np.array(exponents)[classes], ((values[:, -1] + 1) / 2).clip(0, 1)
            scores = scores ** (1 - share) * ious**share
            order = np.argsort(-scores, kind="stable")
            rows, classes, scores, values = (own[order] for own in (rows, classes, scores, values))
            values = values[:, :-1]
        boxes = np.column_stack([*self.box_columns(values), values[:, 8:]])
        y, x = np.divmod(rows - self.maps[task].first_row, self.shape[1])
        boxes[:, :2] += np.column_stack([x, y]) * self._cell + self._origin
        settle_yaws(boxes, NO_DIRECTIONS, 0.0, 0)
        if limits := self._settings.limit_range:
            inside = limits.holds(boxes).all(axis=1)
            boxes, scores, classes = boxes[inside], scores[inside], classes[inside]
        return self._suppressors[task](boxes, scores, classes)

    @cached_property
    def _picker(self) -> CandidatePicker:
        config, allowed = self.config, np.empty(0, bool)
        if config.region:
            x, y = self._origin + self._cell / 2
            allowed = np.tile(rows_in_region(self.maps[0], (x, y), config.region), len(self.maps))
        settings = config.detection
        if self._settings.top_k_by_task:
            settings = settings.model_copy(update={"nms_across_classes": True})
        return CandidatePicker(self.maps, len(config.classes), settings, allowed)

    @cached_property
    def _suppressors(self) -> list[Suppressor]:
        """Across classes, a task has one threshold, which its classes agree on."""
        settings, span = self.config.detection, self.config.range
        own = [entry.nms_threshold for entry in self.config.classes.values()]
        by_task = [[own[task[0]]] if settings.nms_across_classes else own for task in self.tasks]
        least, dtype = self.config.min_scores, box_dtype(span.x, span.y)
        return [Suppressor(settings, each, least, dtype) for each in by_task]


def _as_batch(values: ArrayOrTensor) -> ArrayOrTensor:
    return (values if is_tensor(values) else np.asarray(values))[None]
