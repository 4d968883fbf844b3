"""Their CenterPoint head, with our targets, loss and detection."""

import inspect
from typing import Any

import numpy as np
import torch
from mmdet3d.models.dense_heads import CenterHead
from mmdet3d.registry import MODELS
from torch import Tensor

from ...aliases import Array
from ...anchors.centres import CenterGrid
from ...config import centerpoint
from ...config.foreign import Settings, spans_of
from ...config.schema import Config
from ...config.validation import validated
from ...nn.centre_losses import losses_with, settings_for
from .instances import as_instances, labels_of

_NAME = "FastCenterHead"
_BRANCHES = ("reg", "height", "dim", "rot", "vel")
_FOR_TRAINING = {"nms_type": "rotate", "nms_thr": 0.2, "post_max_size": 1}  # with no test_cfg


@MODELS.register_module()
class FastCenterHead(CenterHead):
    """`CenterHead`, with its arguments, weights, losses and results, but no loop over boxes.

    A setting that it cannot reproduce raises `ValueError` as the head is built.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        given, coder = inspect.signature(CenterHead).bind(*arguments, **named), self.bbox_coder
        unused = {"out_size_factor": coder.out_size_factor, "gaussian_overlap": 0, "min_radius": 0}
        parts = given.arguments, self.train_cfg or unused, self.test_cfg or _FOR_TRAINING
        head, train, test = (Settings(own, _NAME) for own in parts)
        self._fields = centerpoint.from_mmdet3d(head, train, test, coder.pc_range, coder.voxel_size)
        self._grids: dict[tuple[int, int], CenterGrid] = {}
        self._task_of = [k for k, names in enumerate(self.class_names) for _ in names]
        if self.train_cfg:
            self._settings = settings_for(self._grid(2, 2), None)

    def _grid(self, rows: int, columns: int) -> CenterGrid:
        if (rows, columns) not in self._grids:
            coder = self.bbox_coder
            (left, near), (step_x, step_y) = coder.pc_range[:2], coder.voxel_size[:2]
            right = left + columns * step_x * coder.out_size_factor
            far = near + rows * step_y * coder.out_size_factor
            spans = spans_of([left, near, -1e3, right, far, 1e3])
            fields = {"format": 1, "range": spans, "voxel_size": (step_x, step_y, 2e3)}
            self._grids[rows, columns] = CenterGrid(validated(Config, self._fields | fields, _NAME))
        return self._grids[rows, columns]

    def _read(self, preds_dicts: Any) -> tuple[CenterGrid, list[Tensor], list[Tensor]]:
        tasks = [levels[0] for levels in preds_dicts]
        codes = [torch.cat([own[key] for key in _BRANCHES if key in own], dim=1) for own in tasks]
        return self._grid(*codes[0].shape[-2:]), [own["heatmap"] for own in tasks], codes

    def _capped(self, boxes: Array, classes: Array) -> tuple[Array, Array]:
        """They learn at most `max_objs` boxes a task, taken class by class."""
        order = np.argsort(classes, kind="stable")
        tasks = np.take(self._task_of, classes[order])
        kept = order[np.arange(len(order)) - tasks.searchsorted(tasks) < self.train_cfg["max_objs"]]
        return boxes[kept], classes[kept]

    def loss_by_feat(
        self, preds_dicts: Any, batch_gt_instances_3d: list[Any], *_: Any, **__: Any
    ) -> dict[str, Tensor]:
        grid, *output = self._read(preds_dicts)
        targets = [grid.assign(*self._capped(*labels_of(own))) for own in batch_gt_instances_3d]
        losses = losses_with(grid, self._settings, output, targets, by_map=True)
        return {
            f"task{task}.{name}": losses[ours][task]
            for task in range(len(grid.tasks))
            for ours, name in (("class", "loss_heatmap"), ("box", "loss_bbox"))
        }

    def predict_by_feat(
        self, preds_dicts: Any, batch_input_metas: list[dict[str, Any]], *_: Any, **__: Any
    ) -> list[Any]:
        grid, heatmaps, codes = self._read(preds_dicts)
        task_of, results = torch.tensor(self._task_of, device=codes[0].device), []
        for found, meta in zip(grid.detect(heatmaps, codes), batch_input_metas, strict=True):
            order = task_of[found.classes].argsort(stable=True)
            boxes, scores, classes = found.boxes[order], found.scores[order], found.classes[order]
            results.append(as_instances(boxes, scores, classes.int(), meta))
        return results
