"""Their anchor head, with our targets, loss and detection."""

import inspect
import math
from typing import Any

from mmdet3d.models.dense_heads import Anchor3DHead
from mmdet3d.registry import MODELS
from torch import Tensor

from ...anchors.grid import AnchorGrid
from ...config import mmdet3d as importer
from ...config.foreign import Settings
from ...config.schema import Config
from ...config.validation import validated
from ...nn.anchor_losses import losses_with, settings_for
from .instances import as_instances, labels_of

_NAME = "FastAnchor3DHead"
_LOSS_NAMES = {"class": "loss_cls", "box": "loss_bbox", "direction": "loss_dir"}
_FOR_INFERENCE = {  # a head that only predicts is built with no train_cfg
    "assigner": {
        "type": "Max3DIoUAssigner",
        "iou_calculator": {"type": "BboxOverlapsNearest3D"},
        "pos_iou_thr": 0.5,
        "neg_iou_thr": 0.5,
    }
}


@MODELS.register_module()
class FastAnchor3DHead(Anchor3DHead):
    """`Anchor3DHead`, with its arguments, weights, losses and results, but no dense matching.

    A setting that it cannot reproduce raises `ValueError` as the head is built.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        given = inspect.signature(Anchor3DHead).bind(*arguments, **named).arguments
        head, train = (Settings(own, _NAME) for own in (given, self.train_cfg or _FOR_INFERENCE))
        names = [f"class{k}" for k in range(head.get("num_classes", int))]
        self._fields = importer.anchor_head(head, train, names)
        self._grids: dict[str, AnchorGrid] = {}
        trial = self._grid([(2, 2)] * self.prior_generator.num_levels, self.test_cfg)
        if self.train_cfg:
            self._settings = settings_for(trial, None)

    def _grid(self, shapes: list[tuple[int, ...]], test_cfg: Any = None) -> AnchorGrid:
        """Anchors span the generator's ranges, on maps of whatever size the network gives."""
        if (key := repr((shapes, test_cfg))) not in self._grids:
            area, (rows, columns) = self._fields["anchor_range"], shapes[0]
            (left, right), (near, far) = area["x"], area["y"]
            fields = self._fields | {
                "format": 1,
                "range": {**area, "z": (-1e3, 1e3)},
                "voxel_size": ((right - left) / columns, (far - near) / rows, 2e3),
                "stride": [2**level for level in range(len(shapes))],
                "map_sizes": shapes,
                "detection": test_cfg
                and importer.detection(Settings(test_cfg, _NAME, "test_cfg.")),
            }
            self._grids[key] = AnchorGrid(validated(Config, fields, _NAME))
        return self._grids[key]

    def _output(self, scores: list[Tensor], deltas: list[Tensor], turns: list[Tensor]) -> list[Any]:
        return [list(scores), list(deltas), list(turns) if self.use_direction_classifier else None]

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        dir_cls_preds: list[Tensor],
        batch_gt_instances_3d: list[Any],
        batch_input_metas: Any = None,
        batch_gt_instances_ignore: Any = None,
    ) -> dict[str, list[Tensor]]:
        grid = self._grid([tuple(own.shape[-2:]) for own in cls_scores])
        targets = [grid.assign(*labels_of(frame)) for frame in batch_gt_instances_3d]
        output = self._output(cls_scores, bbox_preds, dir_cls_preds)
        losses = losses_with(grid, self._settings, output, targets, by_map=True)
        return {name: list(losses[ours]) for ours, name in _LOSS_NAMES.items() if ours in losses}

    def predict_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        dir_cls_preds: list[Tensor],
        batch_input_metas: list[dict[str, Any]],
        cfg: Any = None,
        rescale: bool = False,
        **_: Any,
    ) -> list[Any]:
        test_cfg = cfg or self.test_cfg
        grid = self._grid([tuple(own.shape[-2:]) for own in cls_scores], test_cfg)
        frames, results = grid.detect(*self._output(cls_scores, bbox_preds, dir_cls_preds)), []
        for found, meta in zip(frames, batch_input_metas, strict=True):
            boxes, scores, classes = found.boxes, found.scores, found.classes
            boxes[:, 6] = (boxes[:, 6] - self.dir_offset) % math.tau + self.dir_offset
            # Theirs go class by class, unless the cap has made them sort by score.
            is_capped = len(found) == test_cfg["max_num"]
            order = slice(None) if is_capped else classes.argsort(stable=True)
            results.append(as_instances(boxes[order], scores[order], classes[order], meta))
        return results
