"""A run as one ONNX file."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..augment.scenes import limits_of
from ..files import writing
from .cells import CellEncoder, Tables
from .closeups import CloseupEncoder
from .model import AnyModel, Model
from .onnx_engine import CLOSEUP_INPUTS, CLOSEUP_OUTPUT, METADATA_KEY, load_exported
from .pillars.inputs import PillarEncoder
from .stages import Engine
from .torch_engine import TorchEngine

_TOLERANCE = 1e-3
_OUTPUTS = ("class_logits", "box_deltas", "direction_logits")


class _AllStages(nn.Module):
    def __init__(self, network: Any, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        tables = dict(zip(self._names, inputs, strict=True))
        closeups = [tables[name] for name in CLOSEUP_INPUTS if name in tables]
        refined = [self.network.refiner(*closeups)] if closeups else []
        return self.network.proposer(tables) + refined


def export_onnx(model: AnyModel, engine: object, path: Path) -> float:
    """Write the file only if it agrees with PyTorch; return the largest difference."""
    if not isinstance(engine, TorchEngine):
        raise ValueError("this model is exported already; give a run's folder")
    tables, closeups = _made_up_inputs(model, 4000, 7)
    inputs = tables | dict(zip(CLOSEUP_INPUTS, closeups, strict=False))
    maps = 1 if isinstance(model, Model) else len(AnchorGrid(model.config).maps)
    outputs = [f"{kind}{k or ''}" for kind in _OUTPUTS for k in range(maps)]
    rows = [None if name == "canvas" else {0: torch.export.Dim.DYNAMIC} for name in inputs]
    with _quietly(), torch.no_grad():
        program = torch.onnx.export(
            _AllStages(engine.network, list(inputs)).eval(),
            ([torch.from_numpy(own).to(engine.device) for own in inputs.values()],),
            input_names=list(inputs),
            output_names=outputs[: len(engine.propose(tables))] + [CLOSEUP_OUTPUT] * bool(closeups),
            dynamic_shapes=(rows,),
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
        given, exported = _made_up_inputs(model, 9000, 20), load_exported(scratch)[1]
        pairs = zip(_outputs(engine, *given), _outputs(exported, *given), strict=True)
        gap = float(np.max([(np.abs(a - b) / (1 + np.abs(a))).max() for a, b in pairs]))
        if not gap <= _TOLERANCE:
            raise ValueError(
                f"the exported model differs from PyTorch's by {gap:.2g}; nothing was written"
            )
    return gap


def _outputs(engine: Engine, tables: Tables, closeups: tuple[Array, ...]) -> list[Array]:
    return engine.propose(tables) + ([engine.refine(*closeups)] if closeups else [])


def _made_up_inputs(model: AnyModel, count: int, objects: int) -> tuple[Tables, tuple[Array, ...]]:
    rng, (low, high) = np.random.default_rng(count), limits_of(model.config)
    centres = rng.uniform(low, high, (objects, 3))
    owners, noise = rng.integers(0, objects, count), rng.normal(size=(count, model.columns))
    if not isinstance(model, Model):
        return PillarEncoder(model)(np.c_[centres[owners] + noise[:, :3], noise[:, 3:]]), ()
    own = model.inputs
    centres[:, 2] = np.clip(own.ground + own.height / 2, low[2], high[2])
    points = np.c_[
        centres[owners] + noise[:, :3] * own.height, own.means + noise[:, 3:] * own.scales
    ]
    tables, boxes = CellEncoder(model)(points), np.c_[centres, np.full((objects, 4), own.height)]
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
