"""Assigns labels to any boxes: a second stage's proposals, or an image's anchors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_boxes, as_indices, as_limit, choose, to_numpy
from ..boxes.coding import encode
from ..boxes.devices import all_like_input
from ..boxes.image import as_corners, encode_image
from ..kernels import forcing, lattice
from ..kernels.iou import overlaps_with_few, widen
from ..kernels.shapes import BEV, VOLUME, to_shapes
from ..kernels.threads import run_split
from .results import Targets


def assign_boxes(
    proposals: ArrayOrTensor,
    boxes: ArrayOrTensor,
    classes: ArrayOrTensor,
    *,
    positive_iou: float = 0.5,
    negative_iou: float | None = None,
    iou: str = "3d",
    proposal_classes: ArrayOrTensor | None = None,
    force_best: bool = False,
    sample: int | None = None,
    positive_share: float = 0.5,
    seed: int | np.random.Generator | None = 0,
) -> Targets:
    """Return one frame's targets for a second stage's proposals, or for image anchors.

    Parameters
    ----------
    proposals : (N, 7) or (N, 4) array or tensor
        Boxes, or corners in pixels.
    boxes : (M, 7+) or (M, 4) array or tensor
        The labels, in the same form.
    classes : (M,) array or tensor of int
        Their classes.
    positive_iou, negative_iou : float
        As on a grid. The second is the first unless given.
    iou : str
        "3d" or "bev".
    proposal_classes : (N,) array or tensor of int, optional
        A proposal then meets only labels of its class.
    force_best : bool
        Give each label that overlaps any proposal one of its own, as first stages need.
    sample, positive_share : int, float
        Keep so many proposals, at most this share of them positive, and ignore the rest.
    seed : int or numpy.random.Generator
        Pass a Generator to draw afresh at each step.

    Returns
    -------
    Targets
        Offsets are those of `encode(..., local=True)`, or of `encode_image`. Directions are 0.

    Examples
    --------
    >>> proposals = [[0, 0, 0, 4, 2, 1, 0], [9, 0, 0, 4, 2, 1, 0]]
    >>> assign_boxes(proposals, [[0.5, 0, 0, 4, 2, 1, 0]], [2]).dense().labels
    array([3, 0])
    """
    negative_iou = positive_iou if negative_iou is None else negative_iou
    if not (0 < negative_iou <= positive_iou <= 1 and 0 <= positive_share <= 1):
        raise ValueError(
            "need 0 < negative_iou <= positive_iou <= 1, and positive_share from 0 to 1"
        )
    given, labels = to_numpy(proposals, "proposals"), to_numpy(boxes, "boxes")
    is_image = given.shape[1:] == (4,) or (given.size == 0 and labels.shape[1:] == (4,))
    bases = (as_corners if is_image else as_boxes)(given, "proposals")
    truth = widen(as_corners(labels, "boxes")) if is_image else as_boxes(labels, "boxes")
    indices = as_indices(classes, "classes", len(truth), 2**62)
    view = choose({"3d": VOLUME, "bev": BEV}, iou, "iou")

    shapes = to_shapes(truth, view)
    parts = run_split(overlaps_with_few, len(bases), 20 * len(bases), bases, shapes, view)
    rows, owners, ious = map(np.concatenate, zip(*parts, strict=True))
    if proposal_classes is not None:
        own = as_indices(proposal_classes, "proposal_classes", len(bases), 2**62)
        meet = own[rows] == indices[owners]
        rows, owners, ious = rows[meet], owners[meet], ious[meet]
    prior = np.zeros(1, lattice.PRIOR)
    prior["positive_iou"], prior["negative_iou"] = positive_iou, negative_iou
    rule = forcing.OWN_ANCHOR if force_best else forcing.NOT_FORCED
    matches = forcing.resolve_overlaps(rows, owners, ious, prior, len(truth), rule)
    positive, box_index, matched_ious, _, ignored, _ = matches
    if sample is not None:
        limit, rng = as_limit(sample, "sample"), np.random.default_rng(seed)
        kept, ignored = _draw(positive, ignored, len(bases), limit, positive_share, rng)
        positive, box_index, matched_ious = positive[kept], box_index[kept], matched_ious[kept]

    if is_image:
        deltas = encode_image(labels.reshape(-1, 4)[box_index], given.reshape(-1, 4)[positive])
    else:
        deltas = encode(truth[box_index], bases[positive], local=True)
    columns = (
        positive,
        indices[box_index],
        box_index,
        matched_ious.astype("f4"),
        deltas.astype("f4"),
        0 * positive,
        ignored,
    )
    return Targets(len(bases), *all_like_input(columns, proposals, boxes))


def _draw(
    positive: Array, ignored: Array, count: int, limit: int, share: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the places in `positive` that stay, and all rows that are now ignored."""
    kept = np.sort(rng.choice(len(positive), min(len(positive), int(limit * share)), replace=False))
    is_used = np.ones(count, bool)
    is_used[positive] = is_used[ignored] = False
    background = np.flatnonzero(is_used)
    is_used[:] = False
    is_used[positive[kept]] = True
    is_used[rng.choice(background, min(len(background), limit - len(kept)), replace=False)] = True
    return kept, np.flatnonzero(~is_used)


def assign_cascade(
    proposals: ArrayOrTensor,
    boxes: ArrayOrTensor,
    classes: ArrayOrTensor,
    refine: Callable[[int, ArrayOrTensor], ArrayOrTensor],
    *,
    thresholds: Sequence[float] = (0.5, 0.6, 0.7),
    **options: Any,
) -> Iterator[tuple[ArrayOrTensor, Targets]]:
    """Yield each stage's proposals and targets, at rising IoU thresholds as in Cascade R-CNN.

    Parameters
    ----------
    proposals, boxes, classes
        As in `assign_boxes`, to which `options` go too.
    refine : function
        `refine(stage, proposals)` gives that stage's (N, 7) boxes, which the next takes as
        proposals. It is called when the next stage is asked for, so it may use what your loop has
        just computed.
    thresholds : floats
        Each stage's `positive_iou`.

    Yields
    ------
    proposals, targets : (N, 7) array or tensor, Targets
        Of each stage in turn.

    Examples
    --------
    >>> off, car = [[1.2, 0, 0, 4, 2, 1, 0]], [[0, 0, 0, 4, 2, 1, 0]]
    >>> stages = assign_cascade(off, car, [0], lambda stage, own: own)
    >>> [len(targets.positive) for _, targets in stages]
    [1, 0, 0]
    """
    if any(later < earlier for earlier, later in itertools.pairwise(thresholds)):
        raise ValueError(f"thresholds must rise, not {thresholds}")
    options["seed"] = np.random.default_rng(options.get("seed", 0))
    for stage, threshold in enumerate(thresholds):
        proposals = refine(stage - 1, proposals) if stage else proposals
        yield proposals, assign_boxes(proposals, boxes, classes, positive_iou=threshold, **options)
