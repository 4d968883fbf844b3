"""Builds MMDetection3D's own head, from its resolved configs."""

import json
from collections.abc import Callable
from typing import Any

import mmcv
import numpy as np
import torch

import lidaranchors as la
from lidaranchors.aliases import Array

from .scenes import shared

mmcv.__version__ = "2.1.0"  # mmdet refuses 2.2, which works

import mmdet3d.models  # noqa: E402, F401
from mmdet3d.registry import MODELS  # noqa: E402
from mmdet3d.structures import LiDARInstance3DBoxes  # noqa: E402
from mmengine import ConfigDict, init_default_scope  # noqa: E402
from mmengine.structures import InstanceData  # noqa: E402

init_default_scope("mmdet3d")
META = {"box_type_3d": LiDARInstance3DBoxes}


def build(head: dict[str, Any], train: Any, test: Any) -> Any:
    return MODELS.build(ConfigDict(head, train_cfg=train, test_cfg=test))


def model_of(preset: str) -> Any:
    text = shared(f"reference/configs/mmdet3d/{preset}.json").read_text()
    return ConfigDict(json.loads(text)["model"])


def build_head(preset: str) -> Any:
    model = model_of(preset)
    train, test = (model[key].get("pts", model[key]) for key in ("train_cfg", "test_cfg"))
    return build(model.get("bbox_head") or model["pts_bbox_head"], train, test)


def instances(boxes: Array, classes: Array) -> Any:
    theirs = torch.tensor(la.convert_boxes(boxes, target="mmdet3d"), dtype=torch.float32)
    boxes_3d = LiDARInstance3DBoxes(theirs, box_dim=boxes.shape[1])
    return InstanceData(bboxes_3d=boxes_3d, labels_3d=torch.tensor(classes, dtype=torch.int64))


def assigner(head: Any, grid: la.AnchorGrid) -> Callable[[Any], Any]:
    """Return the head's assignment of one frame's `instances`, with its anchors made once."""
    anchors = head.prior_generator.grid_anchors(grid.config.map_shapes, device="cpu")
    return lambda frame: head.anchor_target_3d(
        [list(anchors)], [frame], [META], num_classes=head.num_classes, sampling=False
    )


def check_targets(ours: la.Targets, theirs: Any) -> None:
    """Assert that `assigner` gave the same targets.

    Of anchors that tie for a box's best, we take all, and it takes those that float32 rounds up.
    """
    deltas, weights = (torch.cat(levels, 1)[0].numpy() for levels in theirs[2:4])
    assert np.isin(np.flatnonzero(weights[:, 0]), ours.positive).all()
    is_same = np.abs(ours.deltas - deltas[ours.positive])[:, :6].max(axis=1, initial=0) < 1e-4
    is_same &= weights[ours.positive, 0] > 0
    is_tie = np.abs(ours.iou[~is_same, None] - ours.iou[is_same]) < 1e-5
    assert is_tie.any(axis=1).all()


def check_detections(ours: la.Detections, theirs: Any) -> None:
    ranked = theirs.bboxes_3d.tensor[theirs.scores_3d.argsort(descending=True)]
    errors = la.convert_boxes(ours.boxes, target="mmdet3d") - ranked.numpy()
    errors[:, 6] = np.sin(errors[:, 6] / 2)  # whole turns do not count
    np.testing.assert_allclose(errors, 0, atol=1e-4)
