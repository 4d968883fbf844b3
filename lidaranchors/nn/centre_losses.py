"""CenterPoint's loss."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..anchors.centres import CenterGrid
from ..anchors.outputs import for_autograd, on_map, read_output
from ..anchors.parts import CellPart, RowPart
from ..boxes.tensors import paired_iou, stacked
from ..config.load import ConfigSource
from ..config.sections import CENTRE_BOX_LOSS
from .batches import CenterBatchTargets, join_centre_targets
from .iou_losses import unchecked_distance_iou_loss
from .terms import Losses, LossSettings, count_by_frame, focal, wide

_LEAST_CHANCE = 1e-4  # both frameworks keep scores this far from 0 and 1
_PEAK_POWER = 4  # how fast a cell's loss fades towards a peak


def settings_for(grid: CenterGrid, weights: Mapping[str, float] | None) -> LossSettings:
    if grid.config.centres and grid.config.centres.iou_exponents:
        raise ValueError("centres.iou_exponents needs a branch for the IoU, whose loss we lack")
    return LossSettings.of(grid.config.loss, CENTRE_BOX_LOSS, grid.code_size, weights)


def center_loss(
    grid: CenterGrid | ConfigSource,
    output: Sequence[Any],
    targets: Any,
    *,
    weights: Mapping[str, float] | None = None,
) -> Losses:
    """Return the weighted "class", "box" and "iou" losses, summed over tasks, and their "total".

    A task divides its heatmap's loss by its peaks, and its boxes' by their count.

    Parameters
    ----------
    grid : CenterGrid, or anything that makes one
        Its config's `loss` sets the terms.
    output : sequence of tensors
        The arguments of `grid.detect` for a batch. A positive in a cell that a sparse output lacks
        is left out.
    targets : list, or (B, M, 8) tensor
        Each frame's targets, or padded labels.
    weights : mapping, optional
        Other weights for "class", "box", "direction" or "iou" than the config's.

    Returns
    -------
    dict of scalar tensors
        The weighted terms, and their "total".

    Examples
    --------
    >>> grid = CenterGrid("kitti")
    >>> maps = [torch.zeros(1, width, 248, 216) for width in (3, 8)]
    >>> list(center_loss(grid, maps, [grid.assign([[20, 0, -1, 4, 2, 1.5, 0]], ["Car"])]))
    ['class', 'box', 'total']
    """
    grid = grid if isinstance(grid, CenterGrid) else CenterGrid(grid)
    return losses_with(grid, settings_for(grid, weights), output, targets)


def losses_with(
    grid: CenterGrid,
    settings: LossSettings,
    output: Sequence[Any],
    targets: Any,
    by_map: bool = False,
) -> Losses:
    """With `by_map`, each loss but the total has an entry for each task."""
    if not isinstance(output, Sequence) or not 2 <= len(output) <= 4:
        raise ValueError("output must hold the heatmap logits and the regression")
    heatmap_logits, regression, cells, frames = [*output, None, None][:4]
    logits = read_output(heatmap_logits, "heatmap_logits", grid.maps, cells, frames, for_autograd)
    codes = logits.beside(regression, "regression").of_width(grid.code_size)
    if not isinstance(targets, CenterBatchTargets):
        targets = join_centre_targets(grid, targets, settings.code_weights, logits.example.device)
    if len(targets.heatmaps) != logits.frames:
        raise ValueError(f"targets must list those of {logits.frames} frames")

    by_task = []
    heatmaps = targets.heatmaps.split([len(output_map.classes) for output_map in grid.maps], dim=1)
    for scores, code, heatmap in zip(logits.parts, codes.parts, heatmaps, strict=True):
        if scores.width != heatmap.shape[1] or type(scores) is RowPart:
            raise ValueError(
                f"heatmap_logits must be maps or cells with {heatmap.shape[1]} channels, one per "
                "class of the task"
            )
        by_task.append(_task_losses(grid, settings, scores, code, heatmap, targets))
    each = {key: torch.stack([task[key] for task in by_task]) for key in by_task[0]}
    return settings.weighted(each if by_map else {key: own.sum() for key, own in each.items()})


def _task_losses(
    grid: CenterGrid,
    settings: LossSettings,
    scores: RowPart,
    code: RowPart,
    heatmap: Tensor,
    targets: CenterBatchTargets,
) -> Losses:
    own_rows, is_here = on_map(code.output_map, targets.rows)
    is_here = is_here & (code.slots(targets.frames, own_rows) >= 0)
    predicted = wide(code.at(targets.frames, own_rows))
    wanted = targets.regression.to(predicted.dtype)
    predicted = predicted.where(is_here[:, None], wanted)
    counts = count_by_frame(targets.frames, is_here, code.frames).to(wanted.dtype)
    shares = settings.frame_shares(counts, settings.box_count_offset)[targets.frames] * is_here

    boxes = []
    if settings.is_quality or settings.weights["iou"]:
        boxes = [stacked(grid.box_columns(each)) for each in (predicted, wanted)]
    losses = {
        "class": _heatmap_loss(settings, scores, heatmap),
        "box": (settings.box_loss(predicted - wanted, targets.code_weights) * shares).sum(),
    }
    if settings.is_quality:  # a peak learns its box's IoU, and not 1
        columns = torch.arange(scores.width, device=heatmap.device)
        is_own = is_here[:, None] & (targets.columns[:, None] == columns)
        sure = wide(scores.at(targets.frames, own_rows)).where(is_own, 0).sum(dim=1)
        each = focal(sure, paired_iou(boxes[0].detach(), boxes[1], True), settings.gamma)
        losses["class"] = losses["class"] + settings.positive_weight * (each * shares).sum()
    if settings.weights["iou"]:
        losses["iou"] = (unchecked_distance_iou_loss(boxes[0], boxes[1], True) * shares).sum()
    return losses


def _heatmap_loss(settings: LossSettings, scores: RowPart, heatmap: Tensor) -> Tensor:
    """With IoU-aware scores, the peaks are left to the caller."""
    if isinstance(scores, CellPart):
        frames, y, x = scores.cells.coords.unbind(1)
        heat = heatmap[frames, :, y, x][:, None]
        is_peak = (heat == 1).flatten()
        peaks = count_by_frame(
            frames[:, None].expand(-1, scores.width).flatten(), is_peak, scores.frames
        )
    else:
        heat, peaks = heatmap[:, None], (heatmap == 1).sum(dim=(1, 2, 3))
    chance = wide(scores.values).sigmoid().clamp(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    off_peak = (1 - chance).log() * chance.pow(settings.gamma) * (1 - heat).pow(_PEAK_POWER)
    each = settings.negative_weight * off_peak
    if not settings.is_quality:
        on_peak = chance.log() * (1 - chance).pow(settings.gamma) * (heat == 1)
        each = each + settings.positive_weight * on_peak
    shares = settings.frame_shares(peaks.to(chance.dtype))
    return -(each * scores.on_anchors(scores.by_slot(shares))).sum()
