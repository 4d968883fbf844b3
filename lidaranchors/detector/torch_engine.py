"""Runs a model in PyTorch."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..aliases import Array
from .cells import Tables
from .model import AnyModel, Model
from .network import Network
from .pillars.network import PillarNetwork
from .runs import Run

AnyNetwork = Network | PillarNetwork


class TorchEngine:
    def __init__(self, network: AnyNetwork) -> None:
        self.network: Any = network
        self.device = next(network.parameters()).device

    def _sent(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    @torch.inference_mode()
    def propose(self, tables: Tables) -> list[Array]:
        outputs = self.network.proposer({name: self._sent(own) for name, own in tables.items()})
        return [own.numpy(force=True) for own in outputs]

    @torch.inference_mode()
    def refine(self, near: Array, whole: Array, classes: Array) -> Array:
        return self.network.refiner(*map(self._sent, (near, whole, classes))).numpy(force=True)


def seeded_network(model: AnyModel, seed: int = 0) -> AnyNetwork:
    """Return a new network, and leave PyTorch's own random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Network(model) if isinstance(model, Model) else PillarNetwork(model)


def load_weights(network: AnyNetwork, weights: dict[str, Tensor]) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"{str(error).splitlines()[-1].strip():.200}") from None


def load_run(folder: Path, device: str | None = None) -> tuple[AnyModel, TorchEngine]:
    run = Run(folder)
    network, weights = seeded_network(model := run.read().model), run.weights()
    try:
        load_weights(network, weights)
    except ValueError as error:
        raise ValueError(f"{folder}: the weights do not fit the config: {error}") from None
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    return model, TorchEngine(network.to(device).eval())
