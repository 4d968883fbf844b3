"""A model's head as a grid, and which of its occupied cells learn which box."""

from typing import Any

import numpy as np

from ..aliases import Array
from ..anchors.centres import CenterGrid, CenterTargets
from ..anchors.grid import AnchorGrid
from ..anchors.results import Matches, Targets
from ..boxes.convert import wrap_angles
from ..boxes.iou import iou_bev
from ..boxes.points import points_in_boxes
from .model import Model

_LEAST_PROPOSAL_SCORE = 0.05
_MOST_CELLS = 16  # that learn one box
_NEARLY_BEST = 0.8  # of the best anchor's IoU


def proposal_grid(model: Model) -> AnchorGrid | CenterGrid:
    """Return the first stage's grid, which lets more through than the config does in the end."""
    least = min(model.config.detection.score_threshold, _LEAST_PROPOSAL_SCORE)
    classes = {name: {"min_score": None} for name in model.config.classes}
    config = model.config.replace(detection={"score_threshold": least}, classes=classes)
    return AnchorGrid(config) if model.network.head == "anchors" else CenterGrid(config)


def as_arguments(grid: AnchorGrid | CenterGrid, outputs: list[Any], cells: Any, frames: int) -> Any:
    """Return a head's sparse outputs in the order that its `detect` and loss take."""
    lacks_directions = isinstance(grid, AnchorGrid) and len(outputs) == 2
    return (*outputs, *[None] * lacks_directions, cells, frames)


def targets_at(
    grid: AnchorGrid | CenterGrid, cells: Array, boxes: Array, classes: Array
) -> Targets | CenterTargets:
    """Give each box to the occupied cells in it that are nearest its centre.

    The centre itself is often empty, so a rule of IoU thresholds would leave many boxes unlearnt.
    `cells` are (N, 2) as y, x. Those in a box of class -1 are neither object nor background.
    """
    output_map, span = grid.maps[0], grid.config.range
    spots = np.zeros((len(cells), 3))
    spots[:, :2] = (cells[:, ::-1] + 0.5) * output_map.cell_size + [span.x[0], span.y[0]]
    order = np.argsort(boxes[:, 3] * boxes[:, 4])  # a small box goes before a large neighbour
    footprints = boxes[order, :7].astype(np.float64)
    footprints[:, 2], footprints[:, 5] = 0, 1
    footprints[:, 3:5] += output_map.cell_size[0]
    holders = points_in_boxes(spots, footprints)
    inside = np.flatnonzero(holders >= 0)
    owners = order[holders[inside]]
    gaps = spots[inside, :2] - boxes[owners, :2]
    by_distance = np.lexsort((np.hypot(*gaps.T), owners))
    inside, owners, gaps = inside[by_distance], owners[by_distance], gaps[by_distance]
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    learns = (ranks < _MOST_CELLS) & (classes[owners] >= 0)

    if isinstance(grid, CenterGrid):
        moved = boxes[owners[learns]]
        moved[:, :2] += gaps[learns]
        targets = grid.assign(moved, classes[owners[learns]])
        targets.regression[:, :2] -= gaps[learns] / output_map.cell_size
        return targets._replace(box_index=owners[learns])
    firsts = output_map.own_rows(0, *cells[inside].T.astype(np.int64))
    return _anchor_targets(grid, firsts, owners, learns, boxes, classes)


def _anchor_targets(
    grid: AnchorGrid, firsts: Array, owners: Array, learns: Array, boxes: Array, classes: Array
) -> Targets:
    """In a cell, the anchors most like the box learn it, and those unlike it are background.

    Were those ignored, they would come to score high with boxes that nothing has trained.
    """
    sets = np.array(grid.layout.prior_sets)
    serves = (sets == classes[:, None]) | (sets >= len(grid.config.classes))
    likeness = iou_bev(boxes[:, :7] * [0, 0, 0, 1, 1, 1, 1], grid.layout.prior_boxes) * serves
    is_like = serves & (likeness >= _NEARLY_BEST * likeness.max(axis=1, keepdims=True))
    is_like[classes < 0] = True
    cells, anchors = np.nonzero(is_like[owners])
    rows, owners, learns = firsts[cells] + anchors, owners[cells], learns[cells]
    matches = Matches(
        rows[learns], owners[learns], likeness[owners, anchors][learns], rows[~learns]
    )
    targets = grid.encode(matches, boxes, classes.clip(0))
    if grid.config.coding.yaw == "residual":  # the second stage settles the half turn
        targets.deltas[:, 6] = wrap_angles(targets.deltas[:, 6], np.pi)
    return targets
