"""Runs a model in PyTorch."""

from pathlib import Path

import torch
from torch import Tensor

from ..aliases import Array
from .cells import Tables
from .model import Model
from .network import Network
from .runs import Run


class TorchEngine:
    def __init__(self, network: Network) -> None:
        self.network, self._device = network, network.refiner.last.weight.device

    def _sent(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    @torch.inference_mode()
    def propose(self, tables: Tables) -> list[Array]:
        outputs = self.network.proposer({name: self._sent(own) for name, own in tables.items()})
        return [own.numpy(force=True) for own in outputs]

    @torch.inference_mode()
    def refine(self, near: Array, whole: Array, classes: Array) -> Array:
        return self.network.refiner(*map(self._sent, (near, whole, classes))).numpy(force=True)


def seeded_network(model: Model, seed: int = 0) -> Network:
    """Return a new network, and leave PyTorch's own random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Network(model)


def load_run(folder: Path, device: str | None = None) -> tuple[Model, TorchEngine]:
    run = Run(folder)
    network = seeded_network(model := run.read().model)
    try:
        network.load_state_dict(run.weights())
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()
        raise ValueError(f"{folder}: the weights do not fit the config: {cause:.200}") from None
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    return model, TorchEngine(network.to(device).eval())
