"""The anchor-free head of CenterNet and CenterPoint."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import is_tensor, like_input
from ..config.load import ConfigSource, load_config
from ..config.schema import Config
from ..config.sections import Centres
from ..kernels import coding
from ..kernels.heatmap import draw_peaks
from .grid import AnchorGrid
from .labels import as_labels
from .outputs import NetworkOutput, lists_maps
from .results import Detections


@dataclass(frozen=True, eq=False)
class CenterTargets:
    heatmap: ArrayOrTensor  # (classes, H, W) float32; a task's is `heatmap[grid.tasks[k]]`
    # One entry for each box that has a peak, in the order given:
    regression: ArrayOrTensor  # offset in the cell, centre z, log sizes, cos and sin, extra columns
    cell: ArrayOrTensor  # y * W + x
    classes: ArrayOrTensor
    box_index: ArrayOrTensor


class CenterGrid:
    """Heatmap targets and their decoding, from a config with one stride. Its anchors are unused.

    The config's `heads` are CenterPoint's tasks, and its `detection` applies to each on its own.

    >>> grid = CenterGrid("openpcdet-waymo-centerpoint")
    >>> targets = grid.assign([[0.2, 0.4, 1, 4.7, 2.1, 1.7, 0]], ["Vehicle"])
    >>> targets.heatmap.shape, targets.cell, targets.regression[0, :3]
    ((3, 188, 188), array([17766]), array([0.25, 0.5 , 1.  ], dtype=float32))
    """

    def __init__(self, config: ConfigSource) -> None:
        self.config: Config = load_config(config)
        if len(self.config.stride) > 1:
            raise ValueError("a CenterGrid needs a config with one stride")
        names, span = self.config.class_names, self.config.range
        self.shape = self.config.map_shapes[0]  # (H, W)
        self.tasks = [[names.index(name) for name in head] for head in self.config.heads or [names]]
        self._settings = self.config.centres or Centres()
        self._origin = np.array([span.x[0], span.y[0]])
        self._cell = np.array(self.config.voxel_size[:2]) * self.config.stride[0]
        self._cos_sin = [6, 7] if self._settings.yaw_order == "cos_sin" else [7, 6]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config,)

    def assign(self, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> CenterTargets:
        """Return the targets for one frame's (M, 7+) boxes, and classes as indices or names."""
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
        return CenterTargets(
            *(
                like_input(part, boxes, classes)
                for part in (heatmap, regression, cells, indices, kept)
            )
        )

    def detect(self, heatmap_logits: ArrayOrTensor, regression: ArrayOrTensor) -> Any:
        """Turn maps into `Detections`: sigmoid, top-k, threshold, decode, limit range and NMS.

        (C, H, W) and (8+, H, W) give one result, and (B, ...) a list. With several tasks, give a
        list of each. The regression channels are those of `CenterTargets.regression`.
        """
        given = [
            list(part) if lists_maps(part) else [part] for part in (heatmap_logits, regression)
        ]
        if {len(part) for part in given} != {len(self.tasks)}:
            raise ValueError(f"heatmap_logits and regression must each list {len(self.tasks)} maps")
        is_batch, extra = np.ndim(given[0][0]) == 4, self.config.coding.extra_columns
        by_task = []
        for grid, task, *maps in zip(self._task_grids, self.tasks, *given, strict=True):
            scores, offsets = (part if is_batch else _as_batch(part) for part in maps)
            logits = NetworkOutput(scores, "heatmap_logits", grid.layout)
            grid.picker.check(logits)
            values = logits.beside(offsets, "regression", 8 + (extra or 0), extra is None)
            by_task.append(
                [self._decode(grid, task, logits, values, k) for k in range(logits.batch_size)]
            )

        found = []
        for parts in zip(*by_task, strict=True):
            columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
            order = np.argsort(-columns[1], kind="stable")
            found.append(
                Detections(*(like_input(column[order], given[0][0]) for column in columns))
            )
        return found if is_batch else found[0]

    def _decode(
        self,
        grid: AnchorGrid,
        task: list[int],
        logits: NetworkOutput,
        values: NetworkOutput,
        frame: int,
    ) -> tuple[Array, Array, Array]:
        cells, classes, scores = grid.picker(logits, frame, alone=True)
        offsets = values.gather(frame, cells)
        # These are the residual coder's offsets from a unit anchor at the origin, but for x and y.
        offsets[:, 6:8] = offsets[:, self._cos_sin] - [1, 0]
        boxes = np.empty((len(cells), offsets.shape[1] - 1))
        units = np.tile([0.0, 0, 0, 1, 1, 1, 0], (len(cells), 1))
        coding.decode(0, len(cells), offsets, units, True, boxes)
        whole = np.column_stack(np.divmod(cells, self.shape[1])[::-1])
        boxes[:, :2] = (whole + offsets[:, :2]) * self._cell + self._origin
        if limits := self._settings.limit_range:
            inside = limits.holds(boxes).all(axis=1)
            boxes, scores, classes = boxes[inside], scores[inside], classes[inside]
        found = grid.suppress(boxes, scores, classes, None)
        return found.boxes, found.scores, np.array(task)[found.classes]

    @cached_property
    def _task_grids(self) -> list[AnchorGrid]:
        """For picking and NMS, a task is a grid with one anchor a cell for all its classes."""
        config, grids = self.config, []
        for task in self.tasks:
            entries = [config.anchor_sets[k] for k in task]
            own = [getattr(entry, "nms_threshold", None) for entry in entries]
            detection = dict(config.detection)
            if config.detection.nms_across_classes and own[0] is not None:
                detection["nms_threshold"], own = own[0], [None] * len(own)
            fields = {
                key: getattr(config, key)
                for key in ("format", "range", "voxel_size", "stride", "map_sizes", "region")
            }
            classes = {str(k): {"nms_threshold": threshold} for k, threshold in enumerate(own)}
            unit = {"sizes": [[1, 1, 1]], "yaws_deg": 0, "bottom_z": 0}
            grids.append(
                AnchorGrid(
                    fields | {"classes": classes, "shared_anchors": [unit], "detection": detection}
                )
            )
        return grids


def _as_batch(values: ArrayOrTensor) -> ArrayOrTensor:
    return (values if is_tensor(values) else np.asarray(values))[None]
