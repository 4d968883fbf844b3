"""Starts a network from an earlier run's weights, also for other classes and anchors."""

import numpy as np
import torch

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..boxes.iou import iou_bev
from .model import Model
from .network import Network
from .running import Detector
from .torch_engine import TorchEngine


def start_from(earlier: Detector, network: Network, model: Model) -> None:
    """A new class starts as the old one of its name, or else of the nearest size."""
    if not isinstance(earlier.engine, TorchEngine):
        raise ValueError("start from a run's folder: an exported model cannot be trained")
    if len(earlier.model.inputs.means) != len(model.inputs.means):
        raise ValueError(
            f"the sweeps have {3 + len(model.inputs.means)} columns a point, but the run to start "
            f"from {3 + len(earlier.model.inputs.means)}"
        )
    named = np.array(earlier.config.class_indices(model.config.class_names))
    ratios = np.divide.outer(model.inputs.units, earlier.model.inputs.units)
    classes = np.where(named >= 0, named, np.abs(np.log(ratios)).argmin(axis=1))
    old, new = (own.proposer.head.grid for own in (earlier.engine.network, network))
    anchors, count = np.zeros(1, np.int64), 1
    if isinstance(old, AnchorGrid) and isinstance(new, AnchorGrid):
        anchors, count = _like_anchors(old, new, classes), len(old.layout.priors)

    weights = earlier.engine.network.state_dict()
    weights["refiner.classes.weight"] = weights["refiner.classes.weight"][:, classes]
    for name in [name for name in weights if name.startswith("proposer.head.")]:
        rows = weights.pop(name).unflatten(0, (count, -1))[torch.from_numpy(anchors)]
        if ".classify." in name:
            weights[name] = rows[:, classes].flatten(0, 1)
        elif earlier.config.coding == model.config.coding:
            weights[name] = rows.flatten(0, 1)
    network.load_state_dict(weights, strict=False)


def _like_anchors(old: AnchorGrid, new: AnchorGrid, classes: Array) -> Array:
    """Return, for each new anchor of a cell, the most similar old one; of its class if possible."""
    wanted = np.append(classes, -1).take(new.layout.kind_sets, mode="clip")
    is_own = wanted[:, None] == np.array(old.layout.kind_sets)
    return (iou_bev(new.layout.priors, old.layout.priors) + is_own).argmax(axis=1)
