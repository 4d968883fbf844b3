"""The terms that both heads' losses are made of. None reads a value back from the device."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..config.sections import Loss

Losses = dict[str, Tensor]


class LossSettings(NamedTuple):
    """A config's `loss` for one head, in plain values."""

    weights: dict[str, float]  # of "class", "box", "direction" and "iou"
    is_quality: bool
    alpha: float
    gamma: float
    positive_weight: float
    negative_weight: float
    beta: float  # 0 for L1
    code_weights: tuple[float, ...]
    weighs_errors: bool
    sine: bool | None
    by_frame: bool
    box_count_offset: float

    @classmethod
    def of(
        cls,
        loss: Loss,
        usual: tuple[float, str],
        code_size: int,
        weights: Mapping[str, float] | None,
    ) -> "LossSettings":
        """`usual` is the head's own box weight and box loss, and `weights` overrides the config."""
        if loss.unsupported is not None:
            raise ValueError(
                f"the config's loss is not one of ours: {loss.unsupported}. To train with our "
                "default, use config.replace(loss=None)"
            )
        code_weights = (1.0,) * code_size if loss.code_weights is None else loss.code_weights
        if len(code_weights) != code_size:
            raise ValueError(
                f"loss.code_weights has {len(code_weights)} entries, but the code {code_size}"
            )
        own = {
            "class": loss.class_weight,
            "box": usual[0] if loss.box_weight is None else loss.box_weight,
            "direction": loss.direction_weight,
            "iou": loss.iou_weight,
        }
        if not all(key in own for key in weights or {}):
            raise ValueError(f"weights may name only {', '.join(own)}")
        return cls(
            {**own, **(weights or {})},
            loss.scores == "quality",
            loss.focal_alpha,
            loss.focal_gamma,
            loss.positive_weight,
            loss.negative_weight,
            loss.beta if (loss.box or usual[1]) == "smooth_l1" else 0.0,
            code_weights,
            loss.code_weights_scale == "error",
            None if loss.yaw_error is None else loss.yaw_error == "sine",
            loss.divide_by == "frame",
            loss.box_count_offset,
        )

    def weighted(self, losses: Losses) -> Losses:
        """Return the losses times their weights, and their "total"."""
        weighted = {key: value * self.weights[key] for key, value in losses.items()}
        return {**weighted, "total": torch.stack(list(weighted.values())).sum()}

    def frame_shares(self, counts: Tensor, offset: float = 0.0) -> Tensor:
        """Return what each frame's terms are multiplied by, from its count of positives."""
        if self.by_frame:
            return 1 / ((counts.clamp(min=1) + offset) * len(counts))
        return (1 / (counts.sum().clamp(min=1) + offset)).expand_as(counts)

    def box_loss(self, errors: Tensor, code_weights: Tensor) -> Tensor:
        """Return the (P,) losses of (P, code size) errors."""
        if self.weighs_errors:
            errors = errors * code_weights
        each = functional.smooth_l1_loss(
            errors, torch.zeros_like(errors), reduction="none", beta=self.beta
        )
        return (each if self.weighs_errors else each * code_weights).sum(dim=1)


def focal(logits: Tensor, wanted: Tensor, gamma: float) -> Tensor:
    """Return the cross-entropy times the miss to the power gamma. `wanted` lies from 0 to 1."""
    miss = (logits.sigmoid() - wanted).abs().clamp(min=1e-20)
    entropy = functional.softplus(logits) * (1 - wanted) + functional.softplus(-logits) * wanted
    return miss.pow(gamma) * entropy


class BackgroundFocal(torch.autograd.Function):
    """The weighted sum of `focal(logits, 0, gamma)`, in fewer passes than autograd takes."""

    @staticmethod
    def forward(context: Any, logits: Tensor, weights: Tensor, gamma: float) -> Tensor:
        chance, entropy = logits.sigmoid(), functional.softplus(logits)
        factor = chance.pow(gamma).mul_(weights)
        context.save_for_backward(chance, entropy, factor)
        context.gamma = gamma
        return (factor * entropy).sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        chance, entropy, factor = context.saved_tensors
        slope = torch.addcmul(entropy, chance, entropy, value=-1).mul_(context.gamma).add_(chance)
        return slope.mul_(factor).mul_(gradient), None, None


def count_by_frame(frames: Tensor, flags: Tensor, frame_count: int) -> Tensor:
    """Return how many entries of each frame are flagged. `bincount` would read a size back."""
    every = torch.arange(frame_count, device=frames.device)
    return ((frames[:, None] == every) & flags[:, None]).sum(dim=0)


def wide(values: Tensor) -> Tensor:
    """Return float32 for half precision, which is too coarse for a loss."""
    return values if values.dtype == torch.float64 else values.float()
