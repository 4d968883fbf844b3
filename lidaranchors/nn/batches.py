"""A batch's targets, joined, and sent to the device in one transfer."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from ..anchors.centres import CenterGrid, CenterTargets
from ..anchors.grid import AnchorGrid
from ..anchors.results import Targets
from ..boxes.devices import send_together

# Each list ends in entries whose row is on no map. With them no size is ever 0 or 1, for which
# `torch.compile` would compile anew.
_SPARE = 2


class BatchTargets(NamedTuple):
    """For an anchor head. The first five have an entry for each positive of the batch."""

    frames: Tensor
    rows: Tensor
    classes: Tensor
    directions: Tensor
    deltas: Tensor
    ignored_frames: Tensor
    ignored_rows: Tensor
    frame_numbers: Tensor  # 0 to B - 1
    # What the loss needs of the grid travels along.
    priors: Tensor
    score_classes: Tensor  # of each map in turn
    code_weights: Tensor


class CenterBatchTargets(NamedTuple):
    """For a centre head. The first four have an entry for each box of the batch."""

    frames: Tensor
    rows: Tensor  # its cell, counted through the tasks' maps
    columns: Tensor  # its class's place in its task
    regression: Tensor
    heatmaps: Tensor  # (B, classes, H, W), task by task
    code_weights: Tensor


Batch = TypeVar("Batch", BatchTargets, CenterBatchTargets)
_SAME_IN_EVERY_BATCH = ("frame_numbers", "priors", "score_classes", "heatmaps", "code_weights")


def for_compiling(targets: Batch) -> Batch:
    """Tell `torch.compile` which lengths change from batch to batch."""
    for name, column in targets._asdict().items():
        if name not in _SAME_IN_EVERY_BATCH:
            torch._dynamo.maybe_mark_dynamic(column, 0)
    return targets


def _joined(parts: list[Any], spare: int, dtype: torch.dtype = torch.int64) -> Tensor:
    tensors = [torch.as_tensor(part) for part in parts]
    device = next((own.device for own in tensors if own.device.type != "cpu"), tensors[0].device)
    ending = torch.full((_SPARE, *tensors[0].shape[1:]), spare, dtype=dtype, device=device)
    return torch.cat([*(own.to(device, dtype) for own in tensors), ending])


def _frames_of(parts: list[Any]) -> Tensor:
    return _joined([torch.full((len(own),), k) for k, own in enumerate(parts)], 0)


def _codes(parts: list[Any], size: int, name: str) -> Tensor:
    """Columns that the head does not predict are left out."""
    for own in parts:
        if len(own) and own.shape[1] < size:
            raise ValueError(f"targets have {own.shape[1]} columns of {name}, but need {size}")
    return _joined([own[:, :size].reshape(-1, size) for own in parts], 0, torch.float32)


def _each_frame(grid: AnchorGrid | CenterGrid, targets: Any, kind: type) -> Sequence[Any]:
    if hasattr(targets, "ndim"):  # padded labels
        return grid.assign(targets.numpy(force=True) if hasattr(targets, "detach") else targets)
    if (
        not isinstance(targets, Sequence)
        or not targets
        or not all(isinstance(t, kind) for t in targets)
    ):
        raise ValueError(f"targets must list the {kind.__name__} of each frame")
    return targets


def join_targets(
    grid: AnchorGrid, targets: Any, code_weights: tuple[float, ...], device: torch.device
) -> BatchTargets:
    frames: Sequence[Targets] = _each_frame(grid, targets, Targets)
    if any(own.anchor_count != grid.layout.count for own in frames):
        raise ValueError("targets must be from this head's grid")
    positive, ignored = [own.positive for own in frames], [own.ignored for own in frames]
    columns = [
        _frames_of(positive),
        _joined(positive, -1),
        _joined([own.classes for own in frames], 0),
        _joined([own.direction for own in frames], 0),
        _codes([own.deltas for own in frames], grid.coder.code_size, "deltas"),
        _frames_of(ignored),
        _joined(ignored, -1),
        torch.arange(len(frames)),
        torch.as_tensor(grid.layout.prior_boxes),
        torch.tensor([k for output_map in grid.layout.maps for k in output_map.classes]),
        torch.tensor(code_weights, dtype=torch.float32),
    ]
    return BatchTargets(*send_together(columns, device))


def join_centre_targets(
    grid: CenterGrid, targets: Any, code_weights: tuple[float, ...], device: torch.device
) -> CenterBatchTargets:
    frames: Sequence[CenterTargets] = _each_frame(grid, targets, CenterTargets)
    order = [k for output_map in grid.maps for k in output_map.classes]
    if any(tuple(own.heatmap.shape) != (len(order), *grid.shape) for own in frames):
        raise ValueError("targets must be from this head's grid")
    classes, cells = _joined([own.classes for own in frames], -1), [own.cell for own in frames]
    rows, columns = _joined(cells, -1), torch.zeros_like(classes)
    for output_map in grid.maps:
        for column, own in enumerate(output_map.classes):
            rows = rows + (classes == own) * output_map.first_row
            columns = columns + (classes == own) * column
    heatmaps = torch.stack([torch.as_tensor(own.heatmap[k]) for own in frames for k in order])
    joined = [
        _frames_of(cells),
        rows,
        columns,
        _codes([own.regression for own in frames], grid.code_size, "regression"),
        heatmaps.float().reshape(len(frames), len(order), *grid.shape),
        torch.tensor(code_weights, dtype=torch.float32),
    ]
    return CenterBatchTargets(*send_together(joined, device))
