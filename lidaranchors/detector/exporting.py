"""A run as one ONNX file."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..aliases import Array
from ..augment.scenes import limits_of
from ..files import writing
from .cells import CellEncoder, Tables
from .closeups import CloseupEncoder
from .model import Model
from .network import Network
from .onnx_engine import CLOSEUP_INPUTS, CLOSEUP_OUTPUT, METADATA_KEY, load_exported
from .torch_engine import TorchEngine

_TOLERANCE = 1e-3


class _BothStages(nn.Module):
    def __init__(self, network: Network, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        tables = dict(zip(self._names, inputs, strict=True))
        return [*self.network.proposer(tables), self.network.refiner(*inputs[-3:])]


def export_onnx(model: Model, engine: object, path: Path) -> float:
    """Write the file only if it agrees with PyTorch; return the largest difference."""
    if not isinstance(engine, TorchEngine):
        raise ValueError("this model is exported already; give a run's folder")
    tables, closeups = _made_up_inputs(model, 4000, 7)
    inputs = tables | dict(zip(CLOSEUP_INPUTS, closeups, strict=True))
    outputs = ["class_logits", "box_deltas", "direction_logits"][: len(engine.propose(tables))]
    device = engine.network.refiner.last.weight.device
    with _quietly(), torch.no_grad():
        program = torch.onnx.export(
            _BothStages(engine.network, list(inputs)).eval(),
            ([torch.from_numpy(own).to(device) for own in inputs.values()],),
            input_names=list(inputs),
            output_names=[*outputs, CLOSEUP_OUTPUT],
            dynamic_shapes=([{0: torch.export.Dim.DYNAMIC}] * len(inputs),),
            dynamo=True,
            verbose=False,
        )
    graph = program.model_proto  # type: ignore[union-attr]
    for part in (
        graph,
        graph.graph,
        *graph.graph.node,
        *graph.graph.input,
        *graph.graph.output,
        *graph.graph.value_info,
        *graph.graph.initializer,
    ):
        del part.metadata_props[:]  # they hold paths of this machine
    graph.metadata_props.add(key=METADATA_KEY, value=model.model_dump_json())
    with writing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
        (tables, closeups), exported = _made_up_inputs(model, 9000, 20), load_exported(scratch)[1]
        ours, theirs = ([*own.propose(tables), own.refine(*closeups)] for own in (engine, exported))
        gap = float(
            np.max(
                [(np.abs(a - b) / (1 + np.abs(a))).max() for a, b in zip(ours, theirs, strict=True)]
            )
        )
        if not gap <= _TOLERANCE:
            raise ValueError(
                f"the exported model differs from PyTorch's by {gap:.2g}; nothing was written"
            )
    return gap


def _made_up_inputs(model: Model, count: int, objects: int) -> tuple[Tables, tuple[Array, ...]]:
    rng, (low, high), own = np.random.default_rng(count), limits_of(model.config), model.inputs
    boxes = np.c_[rng.uniform(low, high, (objects, 3)), np.full((objects, 4), own.height)]
    boxes[:, 2] = np.clip(own.ground + own.height / 2, low[2], high[2])
    spots = boxes[rng.integers(0, objects, count), :3] + rng.normal(0, own.height, (count, 3))
    points = np.c_[spots, rng.normal(own.means, own.scales, (count, len(own.means)))]
    tables = CellEncoder(model)(points)
    del tables["cells"]
    return tables, CloseupEncoder(model)(points, boxes, np.arange(objects) % len(own.units))[:3]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter speaks of optional packages and of its own future."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
