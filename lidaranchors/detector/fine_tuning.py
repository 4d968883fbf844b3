"""Starts a network from an earlier run's weights, also for other classes and anchors."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..boxes.iou import iou_bev
from .model import AnyModel, Model
from .running import Detector
from .torch_engine import AnyNetwork, TorchEngine


def start_from(earlier: Detector, network: AnyNetwork, model: AnyModel) -> None:
    """A new class starts as the old one of its name, or else of the nearest size."""
    if not isinstance(earlier.engine, TorchEngine):
        raise ValueError("start from a run's folder: an exported model cannot be trained")
    named = np.array(earlier.config.class_indices(model.config.class_names))
    ratios = np.divide.outer(_class_sizes(model), _class_sizes(earlier.model))
    classes = np.where(named >= 0, named, np.abs(np.log(ratios)).argmin(axis=1))
    weights, key = earlier.engine.network.state_dict(), "head"
    if isinstance(model, Model):
        weights["refiner.classes.weight"] = weights["refiner.classes.weight"][:, classes]
        key = "proposer.head"
    if isinstance(model, Model) or not model.pillars.branches:  # which stay only if they fit
        weights = {name: own for name, own in weights.items() if not name.startswith(f"{key}.")}
        heads = (own.get_submodule(key) for own in (earlier.engine.network, network))
        weights |= {f"{key}.{name}": own for name, own in _head_weights(classes, *heads).items()}
    network.load_state_dict(weights, strict=False)


def _class_sizes(model: AnyModel) -> Any:
    if isinstance(model, Model):
        return model.inputs.units
    entries = model.config.classes.values()
    return [math.prod(own.sizes[0]) ** (1 / 3) if own.sizes else 1.0 for own in entries]


def _head_weights(classes: Array, old: Any, new: Any) -> dict[str, Tensor]:
    """Return what the old head's 1 x 1 convolutions can give the new one's."""
    was, now = old.grid.config.coding, new.grid.config.coding
    if len(old.grid.maps) != len(new.grid.maps) or not isinstance(old.classify[0], nn.Conv2d):
        return {}
    found, wanted = {}, new.state_dict()
    for name, weights in old.state_dict().items():
        kind, number, _ = name.split(".")
        before, after = (own.grid.maps[int(number)] for own in (old, new))
        anchors = _like_anchors(old.grid, new.grid, int(number), classes)
        rows = weights.unflatten(0, (before.anchors_per_cell, -1))[torch.from_numpy(anchors)]
        if kind == "classify" and set(like := classes[list(after.classes)]) <= set(before.classes):
            found[name] = rows[:, [before.classes.index(own) for own in like]].flatten(0, 1)
        elif kind == "regress" and was.yaw == now.yaw:  # it may lose its velocity
            found[name] = rows[:, : len(wanted[name]) // len(rows)].flatten(0, 1)
        elif kind == "orient" and was.direction_offset == now.direction_offset:
            found[name] = rows.flatten(0, 1)
    return {n: own for n, own in found.items() if n in wanted and own.shape == wanted[n].shape}


def _like_anchors(old: Any, new: Any, number: int, classes: Array) -> Array:
    """Return, for each new anchor of a cell, the most similar old one; of its class if possible."""
    if not isinstance(old, AnchorGrid):
        return np.zeros(1, np.int64)
    (priors, sets), (old_priors, old_sets) = (_anchors_of(own, number) for own in (new, old))
    is_own = np.append(classes, -1).take(sets, mode="clip")[:, None] == old_sets
    return (iou_bev(priors, old_priors) + is_own).argmax(axis=1)


def _anchors_of(grid: AnchorGrid, number: int) -> tuple[Array, Array]:
    first = sum(own.anchors_per_cell for own in grid.maps[:number])
    own = slice(first, first + grid.maps[number].anchors_per_cell)
    return grid.layout.prior_boxes[own], np.array(grid.layout.prior_sets[own])
