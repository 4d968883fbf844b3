"""A network's losses on one batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..anchors.results import Detections
from ..boxes.iou import iou_3d
from ..nn.anchor_losses import losses_with, settings_for
from .closeups import CloseupEncoder, Closeups, corrected, corrections
from .grids import as_arguments
from .model import AnyModel, Model
from .network import Network
from .pillars.model import PillarModel
from .pillars.network import PillarNetwork
from .samples import Batch, Sample
from .stages import by_output

_CLOSEUPS = 32  # a frame
_LABEL_WEIGHT = 0.15  # how often a label is drawn as a proposal, beside the proposals' scores
_NOISE = np.array([1.2, 1.2, 1.2, 1.0, 0.8, 0.9, 1.2, 0])  # in the units of corrections
_HEADING_WEIGHT = 0.15  # more turns fewer boxes around, but places all less well
_LEAST_IOU = 0.3  # to learn a correction


def objective_of(network: Any, model: AnyModel) -> nn.Module:
    return BothStages(network, model) if isinstance(model, Model) else AnchorsAlone(network, model)


def _sent(batch: Batch, network: nn.Module) -> dict[str, Tensor]:
    device = next(network.parameters()).device
    return {name: torch.from_numpy(own).to(device) for name, own in batch.tables.items()}


class AnchorsAlone(nn.Module):
    def __init__(self, network: PillarNetwork, model: PillarModel) -> None:
        super().__init__()
        self.network, self._grid = network, AnchorGrid(model.config)
        self._settings = settings_for(self._grid, None)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        maps = self.network.proposer(_sent(batch, self.network))
        targets = [own.targets for own in batch.samples]
        with torch.autocast(maps[0].device.type, enabled=False):
            return losses_with(self._grid, self._settings, by_output(self._grid, maps), targets)


class BothStages(nn.Module):
    def __init__(self, network: Network, model: Model) -> None:
        super().__init__()
        self.network, self._closeups = network, CloseupEncoder(model)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        tables, head = _sent(batch, self.network), self.network.proposer.head
        outputs, device = self.network.proposer(tables), tables["cells"].device
        output = as_arguments(head.grid, outputs, tables["cells"], len(batch.samples))
        with torch.autocast(device.type, enabled=False):
            losses = head.loss(output, [own.targets for own in batch.samples])
        if losses["total"].isfinite():
            found = head.detect(output)
            second = self._second_stage(batch, found, device)
            losses |= second | {"total": losses["total"] + sum(second.values())}
        return losses

    def _second_stage(
        self, batch: Batch, found: list[Detections], device: torch.device
    ) -> dict[str, Tensor]:
        parts = [self._drawn(*pair, batch.rng) for pair in zip(batch.samples, found, strict=True)]
        near, whole, classes, signs, boxes, wanted, ious = map(
            np.concatenate, zip(*parts, strict=True)
        )
        output = self.network.refiner(
            *(torch.from_numpy(own).to(device) for own in (near, whole, classes))
        )

        # The score learns how good the corrected box is: 0 up to an IoU of 0.3, and 1 from 0.8.
        steps = np.nan_to_num(output[:, :8].numpy(force=True))
        quality = (2 * iou_3d(corrected(steps, boxes, signs), wanted, paired=True) - 0.6).clip(0, 1)
        columns = [
            corrections(wanted, boxes, signs),
            quality * (ious > 0),
            ious > _LEAST_IOU,
            ious >= 0,
        ]
        known = torch.from_numpy(np.column_stack(columns).astype(np.float32)).to(device)
        quality, is_near, counts = known[:, 8:].unbind(1)
        errors = functional.smooth_l1_loss(output[:, :7], known[:, :7], beta=0.1, reduction="none")
        entropy = functional.binary_cross_entropy_with_logits(output[:, 8], quality, counts)
        heading = functional.softplus(-output[:, 7] * known[:, 7])
        errors = errors.sum(dim=1) + _HEADING_WEIGHT * heading
        return {
            "correction": 0.5 * (errors * is_near).sum() / is_near.sum().clamp(min=1),
            "quality": 2 * entropy,
        }

    def _drawn(
        self, sample: Sample, found: Detections, rng: np.random.Generator
    ) -> tuple[Array, ...]:
        """Return the `Closeups` of noisy proposals, with their boxes, labels and IoUs.

        The IoU is -1 for a proposal on a box that is neither object nor background.
        """
        labels, is_known = sample.boxes[:, :7], sample.classes >= 0
        spare = np.ones((1, 7))  # so that an empty frame has something to draw
        boxes = np.vstack([found.boxes.numpy(force=True)[:, :7], labels[is_known], spare])
        classes = np.r_[found.classes.numpy(force=True), sample.classes[is_known], 0]
        weights = np.r_[found.scores.numpy(force=True), [_LABEL_WEIGHT] * is_known.sum(), 1e-6]
        drawn = rng.choice(len(boxes), _CLOSEUPS, p=weights / weights.sum())
        noise = rng.normal(size=(_CLOSEUPS, 8)) * _NOISE * rng.random((_CLOSEUPS, 1))
        boxes, classes = corrected(noise, boxes[drawn], np.ones((_CLOSEUPS, 2))), classes[drawn]
        boxes[:, 3:6] = boxes[:, 3:6].clip(1e-3, 1e3)

        overlaps = iou_3d(boxes, labels)
        own = np.c_[np.zeros(_CLOSEUPS), overlaps * (classes[:, None] == sample.classes)]
        ious, is_unclear = own.max(axis=1), (overlaps[:, ~is_known] > _LEAST_IOU).any(axis=1)
        wanted = np.where(ious[:, None] > 0, np.vstack([spare, labels])[own.argmax(axis=1)], boxes)
        closeups: Closeups = self._closeups(sample.points, boxes, classes)
        return *closeups, boxes, wanted, np.where(is_unclear & (ious < _LEAST_IOU), -1, ious)
