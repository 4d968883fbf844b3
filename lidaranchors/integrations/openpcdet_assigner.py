"""Our assignment in place of that of OpenPCDet's anchor heads."""

import functools
import inspect
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..anchors.grid import AnchorGrid
from ..boxes.devices import all_like_input
from ..config.foreign import Settings, strided_grid_fields
from ..config.openpcdet import anchor_fields
from ..config.schema import Config
from ..config.validation import validated


class TargetAssigner:
    def __init__(self, grid: AnchorGrid) -> None:
        self.grid = grid

    def assign_targets(self, all_anchors: Any, gt_boxes_with_classes: Tensor) -> dict[str, Tensor]:
        """Return their dense targets for (B, M, 8+) padded labels. The anchors are not read."""
        given, count, size = gt_boxes_with_classes, len(self.grid), self.grid.coder.code_size
        frames = self.grid.assign(given.numpy(force=True))
        sparse = [
            (own.positive + k * count, own.classes + 1, own.deltas, own.ignored + k * count)
            for k, own in enumerate(frames)
        ]
        joined = [np.concatenate(parts) for parts in zip(*sparse, strict=True)]
        positive, classes, deltas, ignored = all_like_input(joined, given)
        labels = given.new_zeros(len(frames) * count, dtype=torch.int32)
        labels[ignored], labels[positive] = -1, classes.int()
        offsets = given.new_zeros((len(labels), size), dtype=deltas.dtype)
        offsets[positive] = deltas
        labels = labels.view(len(frames), count)
        return {
            "box_cls_labels": labels,
            "box_reg_targets": offsets.view(len(frames), count, size),
            "reg_weights": (labels > 0).float(),
        }


def grid_of(head_config: Any, class_names: Any, grid_size: Any, cloud_range: Any) -> AnchorGrid:
    """Return the grid of a head that is given these arguments."""
    fields = anchor_fields(Settings(head_config, "OpenPCDet", "DENSE_HEAD."), list(class_names))
    limits = np.array([float(str(value)) for value in cloud_range])  # as written, not as float32
    voxel = (limits[3:] - limits[:3]) / np.asarray(grid_size)
    fields |= strided_grid_fields(limits.tolist(), voxel.tolist(), fields["stride"], None)
    return AnchorGrid(validated(Config, fields, "OpenPCDet"))


def take_over(template: Any) -> None:
    """Make each head that is built on `AnchorHeadTemplate` get our assigner."""
    build, their_assigner = template.__init__, template.get_target_assigner

    @functools.wraps(build)
    def remember_and_build(head: Any, *arguments: Any, **named: Any) -> None:
        given = inspect.signature(build).bind(head, *arguments, **named).arguments
        head.lidaranchors_extent = given["grid_size"], given["point_cloud_range"]
        build(head, *arguments, **named)

    def get_target_assigner(head: Any, settings: Any) -> Any:
        try:
            grid = grid_of(head.model_cfg, head.class_names, *head.lidaranchors_extent)
            if len(grid) != sum(own.shape[:-1].numel() for own in head.anchors):
                raise ValueError("its anchors are not those that its config describes")
        except ValueError as error:
            warnings.warn(f"This head keeps OpenPCDet's own assigner. {error}", stacklevel=2)
            return their_assigner(head, settings)
        return TargetAssigner(grid)

    template.__init__, template.get_target_assigner = remember_and_build, get_target_assigner
