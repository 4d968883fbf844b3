"""The anchor head's loss, from sparse targets. Only the class logits are read whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..anchors.grid import AnchorGrid, as_grid
from ..anchors.outputs import NetworkOutput, for_autograd, on_map, read_output
from ..anchors.parts import RowPart
from ..boxes.tensors import paired_iou
from ..config.load import ConfigSource
from ..config.sections import ANCHOR_BOX_LOSS
from .batches import BatchTargets, join_targets
from .iou_losses import unchecked_distance_iou_loss
from .terms import BackgroundFocal, Losses, LossSettings, count_by_frame, focal, wide


def settings_for(grid: AnchorGrid, weights: Mapping[str, float] | None) -> LossSettings:
    return LossSettings.of(grid.config.loss, ANCHOR_BOX_LOSS, grid.coder.code_size, weights)


def anchor_loss(
    grid: AnchorGrid | ConfigSource,
    output: Sequence[Any],
    targets: Any,
    *,
    weights: Mapping[str, float] | None = None,
) -> Losses:
    """Return the weighted "class", "box", "direction" and "iou" losses, and their "total".

    Parameters
    ----------
    grid : AnchorGrid, or anything that makes one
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
    >>> grid = AnchorGrid("kitti")
    >>> maps = [torch.zeros(1, 6 * width, 248, 216) for width in (3, 7, 2)]
    >>> list(anchor_loss(grid, maps, [grid.assign([[20, 0, -1, 4, 2, 1.5, 0]], ["Car"])]))
    ['class', 'box', 'direction', 'total']
    """
    grid = as_grid(grid)
    return losses_with(grid, settings_for(grid, weights), output, targets)


def losses_with(
    grid: AnchorGrid,
    settings: LossSettings,
    output: Sequence[Any],
    targets: Any,
    by_map: bool = False,
) -> Losses:
    """With `by_map`, each loss but the total has an entry for each of the output's maps."""
    if not isinstance(output, Sequence) or not 2 <= len(output) <= 5:
        raise ValueError(
            "output must hold the class logits, the box deltas and any direction logits"
        )
    class_logits, box_deltas, direction_logits, cells, frames = [*output, None, None, None][:5]
    logits = read_output(
        class_logits, "class_logits", grid.layout.maps, cells, frames, for_autograd
    )
    deltas, *directions = grid.box_outputs(logits, box_deltas, direction_logits)
    for part in logits.parts:
        if part.width != len(part.output_map.classes):
            raise ValueError(
                f"class_logits has {part.width} values an anchor, but must have "
                f"{len(part.output_map.classes)}, one per class of its map"
            )
    if not isinstance(targets, BatchTargets):
        targets = join_targets(grid, targets, settings.code_weights, logits.example.device)
    if len(targets.frame_numbers) != logits.frames:
        raise ValueError(f"targets must list those of {logits.frames} frames")

    is_present, priors = _on_all_maps(logits, targets)
    rows = targets.rows.clamp(min=0)
    predicted = wide(deltas.at(targets.frames, rows))
    wanted = targets.deltas.to(predicted.dtype)
    predicted = predicted.where(is_present[:, None], wanted)
    counts = count_by_frame(targets.frames, is_present, logits.frames).clamp(min=1).to(wanted.dtype)
    frame_shares = settings.frame_shares(counts)
    shares = frame_shares[targets.frames] * is_present

    boxes, quality = [], torch.ones_like(shares)
    if settings.is_quality or settings.weights["iou"]:
        anchors = targets.priors[priors].to(wanted.dtype)
        boxes = [grid.coder.decode(each, anchors) for each in (predicted, wanted)]
    if settings.is_quality:
        quality = paired_iou(boxes[0].detach(), boxes[1], True)

    errors = grid.coder.residual(predicted, wanted, settings.sine)
    each = {"box": settings.box_loss(errors, targets.code_weights)}
    for own in directions:
        turns = wide(own.at(targets.frames, rows)).where(is_present[:, None], 0)
        is_right = targets.directions[:, None] == torch.arange(turns.shape[1], device=turns.device)
        each["direction"] = -(turns.log_softmax(dim=1) * is_right).sum(dim=1)
    if settings.weights["iou"]:
        each["iou"] = unchecked_distance_iou_loss(boxes[0], boxes[1], True)
    scores = _class_losses(logits, targets, settings, frame_shares, quality)
    if by_map:
        shares = shares * torch.stack(
            [on_map(own.output_map, targets.rows)[1] for own in logits.parts]
        )
    sums = {name: (terms * shares).sum(dim=-1) for name, terms in each.items()}
    return settings.weighted({"class": scores if by_map else scores.sum(), **sums})


def _locate(part: RowPart, frames: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return anchors' own rows and slots in one part, and which of them it has."""
    own_rows, is_on_map = on_map(part.output_map, rows)
    slots = part.slots(frames, own_rows)
    return own_rows, slots, is_on_map & (slots >= 0)


def _on_all_maps(logits: NetworkOutput, targets: BatchTargets) -> tuple[Tensor, Tensor]:
    """Return which positives the output has, and each one's place among the grid's priors."""
    is_present, priors = targets.rows < -1, torch.zeros_like(targets.rows)
    first_prior = 0
    for part in logits.parts:
        own_rows, _, is_here = _locate(part, targets.frames, targets.rows)
        priors = (part.output_map.locate(own_rows)[0] + first_prior).where(is_here, priors)
        is_present, first_prior = (
            is_present | is_here,
            first_prior + part.output_map.anchors_per_cell,
        )
    return is_present, priors


def _class_losses(
    logits: NetworkOutput,
    targets: BatchTargets,
    settings: LossSettings,
    frame_shares: Tensor,
    quality: Tensor,
) -> Tensor:
    alpha, terms, first_column = settings.alpha, [], 0
    for part in logits.parts:
        own_rows, slots, is_here = _locate(part, targets.frames, targets.rows)
        sure = wide(part.at(targets.frames, own_rows)).where(is_here[:, None], 0)
        columns = targets.score_classes[first_column : first_column + part.width]
        is_own = (targets.classes[:, None] == columns).to(sure.dtype)
        first_column += part.width
        balance = alpha * is_own + (1 - alpha) * (1 - is_own)
        each = balance * focal(sure, is_own * quality[:, None], settings.gamma)
        foreground = (each.sum(dim=1) * is_here * frame_shares[targets.frames]).sum()

        # All other anchors are background. What lies on another map strikes out one spare slot.
        shares = torch.cat([part.by_slot(frame_shares), frame_shares[:1]])
        _, ignored, is_ignored = _locate(part, targets.ignored_frames, targets.ignored_rows)
        spare = len(shares) - 1
        struck = torch.cat([slots.where(is_here, spare), ignored.where(is_ignored, spare)])
        weights = part.on_anchors(shares.index_fill_(0, struck, 0)[:-1])
        background = BackgroundFocal.apply(wide(part.values), weights, settings.gamma)
        background = settings.negative_weight * (1 - alpha) * background
        terms.append(settings.positive_weight * foreground + background)
    return torch.stack(terms)
