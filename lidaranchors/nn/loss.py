"""The anchor head's loss, from sparse targets. Only the class logits are read whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..anchors.layout import OutputMap
from ..anchors.results import Targets
from ..boxes.arrays import to_numpy
from ..boxes.coding import decode
from .iou_losses import distance_iou_loss

_ALPHA, _BETA = 0.25, 1 / 9  # of the focal loss, whose gamma is 2, and of smooth L1


class _BackgroundFocal(torch.autograd.Function):
    """The sum of sigmoid² times softplus, bar some entries, in fewer passes than autograd takes."""

    @staticmethod
    def forward(context: Any, logits: Tensor, spared: Tensor) -> Tensor:
        flat = logits.reshape(-1)
        chance, loss = flat.sigmoid(), functional.softplus(flat)
        weight = chance.square().index_fill_(0, spared, 0)
        context.save_for_backward(chance, loss, weight)
        context.shape = logits.shape
        return (weight * loss).sum()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        chance, loss, weight = context.saved_tensors
        slope = torch.addcmul(loss, chance, loss, value=-1)
        slope = torch.add(chance, slope, alpha=2, out=slope).mul_(weight).mul_(gradient)
        return slope.view(context.shape), None


class _Batch(NamedTuple):
    """Some field of every frame's targets, for the anchors that lie on one map."""

    frames: Array
    rows: Array
    chosen: Array

    @classmethod
    def on(cls, place: OutputMap, targets: Sequence[Targets], field: str) -> "_Batch":
        rows = _joined(targets, field)
        frames = np.repeat(np.arange(len(targets)), [len(getattr(t, field)) for t in targets])
        chosen = (rows >= place.first_row) & (rows < place.rows.stop)
        return cls(frames[chosen], rows[chosen], chosen)


def _joined(targets: Sequence[Targets], field: str) -> Array:
    return np.concatenate([to_numpy(getattr(frame, field), field) for frame in targets])


def map_losses(
    grid: AnchorGrid,
    place: OutputMap,
    outputs: Sequence[Tensor | None],
    targets: Sequence[Targets],
    with_iou: bool,
) -> dict[str, Tensor]:
    """Return the summed losses of one map, given its class, box and direction output."""
    logits, deltas, directions = outputs
    assert logits is not None and deltas is not None
    code, dtype = grid.config.coding, torch.promote_types(logits.dtype, torch.float32)
    positive, ignored = _Batch.on(place, targets, "positive"), _Batch.on(place, targets, "ignored")

    def tensor(values: Array) -> Tensor:
        return torch.from_numpy(values).to(logits.device)

    def positions(output: Tensor, batch: _Batch) -> Array:
        """Return where the (len(rows), K) values of some anchors lie in a flattened map."""
        prior, y, x = (
            axis[:, None] for axis in grid.layout.locate(place, batch.rows - place.first_row)
        )
        width = output.shape[1] // place.anchors_per_cell
        channels = prior * width + np.arange(width)
        return np.ravel_multi_index((batch.frames[:, None], channels, y, x), tuple(output.shape))

    def at_positives(output: Tensor) -> Tensor:
        return output.take(tensor(positions(output, positive))).to(dtype)

    is_own = _joined(targets, "classes")[positive.chosen, None] == place.classes
    true = positions(logits, positive)[is_own]
    spared = tensor(np.r_[true, positions(logits, ignored).ravel()])
    sure = logits.take(tensor(true)).to(dtype)
    foreground = ((-sure).sigmoid().square() * functional.softplus(-sure)).sum()
    losses = {
        "class": _ALPHA * foreground
        + (1 - _ALPHA) * _BackgroundFocal.apply(logits.to(dtype), spared)
    }

    predicted = at_positives(deltas)
    coded = [to_numpy(frame.deltas, "deltas")[:, : code.code_size] for frame in targets]
    wanted = tensor(np.concatenate(coded)[positive.chosen]).to(dtype)
    errors = predicted - wanted
    if code.yaw == "residual" and code.direction_bins and code.direction_bins % 2 == 0:
        # The sine cannot see a half turn; the direction bin supplies that.
        errors = torch.cat([errors[:, :6], errors[:, 6:7].sin(), errors[:, 7:]], dim=1)
    losses["box"] = functional.smooth_l1_loss(
        errors, torch.zeros_like(errors), beta=_BETA, reduction="sum"
    )
    if directions is not None:
        bins = tensor(_joined(targets, "direction")[positive.chosen])
        losses["direction"] = functional.cross_entropy(
            at_positives(directions), bins, reduction="sum"
        )
    if with_iou:
        anchors = tensor(grid.anchors_at(positive.rows))
        boxes = [decode(each, anchors, sincos=code.yaw == "sincos") for each in (predicted, wanted)]
        losses["iou"] = distance_iou_loss(*boxes).sum()
    return losses
