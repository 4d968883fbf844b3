"""A network with its optimiser, and all else that a checkpoint holds."""

import math
from typing import Any

import torch
from lightning_fabric import Fabric
from torch import Tensor

from .fine_tuning import start_from
from .model import AnyModel
from .objective import objective_of
from .running import Detector
from .runs import Schedule
from .samples import Batch
from .sparse import Norm
from .torch_engine import seeded_network

_WARM_SHARE, _WEIGHT_DECAY, _LARGEST_GRADIENT = 0.1, 0.05, 10.0
_NORM_MOMENTUM = 0.015


class Learner:
    def __init__(
        self,
        fabric: Fabric,
        model: AnyModel,
        schedule: Schedule,
        per_epoch: int,
        earlier: Detector | None,
    ) -> None:
        self.model, self.network = model, seeded_network(model, schedule.seed)
        if earlier:
            start_from(earlier, self.network, model)
        self.step, self.steps = 0, schedule.epochs * per_epoch
        self.history: list[dict[str, Any]] = []
        self._sums: dict[str, float] = {}
        self._fabric, self._rate, self._per_epoch = fabric, schedule.learning_rate, per_epoch
        self._objective = fabric.setup_module(objective_of(self.network, model))
        self._norms = [own for own in self.network.modules() if isinstance(own, Norm)]
        self._weights = list(self.network.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [own for own in self._weights if own.ndim > 1]},
            {"params": [own for own in self._weights if own.ndim < 2], "weight_decay": 0.0},
        ]
        self.network.train()
        self._optimiser = torch.optim.AdamW(
            groups, betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY, fused=True
        )

    def learn(self, batch: Batch) -> None:
        for norm in self._norms:  # a plain mean at first, so that a short run ends sound
            norm.momentum = max(1 / (self.step + 1), _NORM_MOMENTUM)
        losses = self._objective(batch)
        values = dict(zip(losses, torch.stack(list(losses.values())).tolist(), strict=True))
        if not math.isfinite(values["total"]):
            frames = " or ".join(repr(sample.id) for sample in batch.samples)
            raise ValueError(f"the loss is not finite at step {self.step + 1}, on frame {frames}")
        self._optimiser.zero_grad()
        self._fabric.backward(losses["total"])
        torch.nn.utils.clip_grad_norm_(self._weights, _LARGEST_GRADIENT)
        done = (self.step + 0.5) / self.steps  # the rate rises in a line, and falls in one to 0
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate * min(done / _WARM_SHARE, (1 - done) / (1 - _WARM_SHARE))
        self._optimiser.step()
        self._sums = {name: self._sums.get(name, 0.0) + value for name, value in values.items()}
        self.step += 1

    def end_epoch(self) -> dict[str, Any]:
        """Add the epoch's mean losses to the history, and return that entry."""
        losses = {name: round(total / self._per_epoch, 5) for name, total in self._sums.items()}
        self.history.append({"epoch": self.step // self._per_epoch, "losses": losses})
        self._sums = {}
        return self.history[-1]

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors = {f"network/{name}": own for name, own in self.network.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": own for name, own in moments.items()}
        return tensors, {"step": self.step, "sums": self._sums, "history": self.history}

    def restore(self, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            owner, name = key.split("/")
            parts.setdefault(owner, {})[name] = tensor
        self.network.load_state_dict(parts.pop("network"))
        moments = {int(index): own for index, own in parts.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self.step, self._sums, self.history = (
            progress["step"],
            progress["sums"],
            progress["history"],
        )
