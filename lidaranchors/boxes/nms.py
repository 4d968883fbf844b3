"""Non-maximum suppression of rotated boxes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..kernels import nms as kernels
from ..kernels.shapes import BEV, UNROTATED, VOLUME
from ..kernels.voting import vote
from .arrays import (
    as_boxes,
    as_indices,
    as_limit,
    as_scores,
    as_selection,
    choose,
    like_input,
    result_dtype,
    to_numpy,
)

_OVERLAPS = {"bev": BEV, "3d": VOLUME, "unrotated": UNROTATED}
METRICS = {**_OVERLAPS, "centre_distance": kernels.CENTRE_DISTANCE}


def nms(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    iou_threshold: float | Sequence[float],
    classes: ArrayOrTensor | None = None,
    max_keep: int | None = None,
    *,
    metric: str = "bev",
) -> ArrayOrTensor:
    """Return the indices of the boxes that greedy NMS keeps, best first.

    Parameters
    ----------
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.
    scores : (N,) array or tensor
        Equal scores go to the lower index.
    iou_threshold : float, or one for each class
        A kept box suppresses each lower-scoring box whose IoU with it is strictly above this.
    classes : (N,) array or tensor of int, optional
        Only boxes of one class suppress each other.
    max_keep : int, optional
        Stop once so many are kept, over all classes. They are the first of the full result.
    metric : str
        "bev", "3d", "unrotated" (BEV with every yaw taken as 0) or "centre_distance". For the last,
        the threshold is in metres, and centres at most that far apart in the ground plane suppress
        each other.

    Returns
    -------
    (K,) int64 array or tensor
        Indices into `boxes`.

    Examples
    --------
    >>> boxes = [[0, 0, 0, 4, 2, 1, 0], [1, 0, 0, 4, 2, 1, 0], [9, 0, 0, 4, 2, 1, 0]]
    >>> nms(boxes, [0.8, 0.9, 0.3], 0.5)
    array([1, 2])
    """
    view = choose(METRICS, metric, "metric")
    rows = as_boxes(boxes, "boxes")
    values = as_scores(scores, "scores", len(rows))
    if isinstance(iou_threshold, float | int):
        listed: Any = iou_threshold
    else:
        listed = to_numpy(iou_threshold, "iou_threshold").tolist()
    highest = 1e9 if view == kernels.CENTRE_DISTANCE else 1
    for threshold in listed if isinstance(listed, list) else (listed,):
        if isinstance(threshold, list) or not 0 <= threshold <= highest:
            raise ValueError(f"iou_threshold must be from 0 to {highest:g}, not {threshold}")
    if not isinstance(listed, list):
        groups, group_count = _groups(classes, len(rows))
        listed = [listed] * group_count
    elif classes is None:
        raise ValueError("iou_threshold has one entry per class, so classes must be given")
    else:
        groups = as_indices(classes, "classes", len(rows), len(listed))
    thresholds = np.array(listed, float)

    order = kernels.best_first(values.argsort(), values)
    limit = as_limit(max_keep, "max_keep")
    kept = kernels.greedy_nms(rows, order, groups, thresholds, view, sys.maxsize, limit)
    return like_input(kept, boxes, scores)


def soft_nms(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    *,
    sigma: float = 0.5,
    min_score: float = 0.001,
    classes: ArrayOrTensor | None = None,
    max_keep: int | None = None,
    metric: str = "bev",
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """Return the indices that Gaussian soft-NMS keeps, best first, and their new scores.

    Parameters
    ----------
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.
    scores : (N,) array or tensor
        Higher is surer.
    sigma : float
        Each box taken multiplies the score of every remaining box by exp(-IoU² / sigma).
    min_score : float
        Boxes that fall below it are dropped.
    classes, max_keep, metric
        As in `nms`, but for "centre_distance".

    Returns
    -------
    indices, scores : (K,) arrays or tensors
        By falling new score.

    Examples
    --------
    >>> boxes = [[0, 0, 0, 4, 2, 1, 0], [1, 0, 0, 4, 2, 1, 0]]
    >>> kept, scores = soft_nms(boxes, [0.8, 0.9])
    >>> kept, scores.round(3)
    (array([1, 0]), array([0.9  , 0.389]))
    """
    view = choose(_OVERLAPS, metric, "metric")
    if not (sigma > 0 and min_score >= 0):
        raise ValueError(f"sigma must be above 0 and min_score from 0 up, not {sigma}, {min_score}")
    rows, given = as_boxes(boxes, "boxes"), to_numpy(scores, "scores")
    kept, decayed = kernels.soft_nms(
        rows,
        as_scores(given, "scores", len(rows)),
        _groups(classes, len(rows))[0],
        view,
        float(sigma),
        float(min_score),
        sys.maxsize,
        as_limit(max_keep, "max_keep"),
    )
    decayed = decayed.astype(result_dtype(given, given))
    return like_input(kept, boxes, scores), like_input(decayed, boxes, scores)


def vote_boxes(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    kept: ArrayOrTensor,
    iou_threshold: float = 0.5,
    *,
    classes: ArrayOrTensor | None = None,
    metric: str = "bev",
) -> ArrayOrTensor:
    """Return each kept box averaged with its cluster.

    A voter is first turned by quarters to face as the kept box does, so a flipped heading does no
    harm.

    Parameters
    ----------
    boxes : (N, 7+) array or tensor
        x, y, z, length, width and height in metres, and yaw in radians.
    scores : (N,) array or tensor
        Not negative. A vote weighs its score times its IoU with the kept box.
    kept : (K,) array or tensor of int
        As `nms` gave them.
    iou_threshold : float
        A box votes from this IoU up.
    classes, metric
        As in `nms`, but for "centre_distance".

    Returns
    -------
    (K, 7+) array or tensor
        In the order of `kept`.

    Examples
    --------
    >>> boxes, scores = [[0, 0, 0, 4, 2, 1, 0], [1, 0, 0, 4, 2, 1, 0]], [0.9, 0.5]
    >>> vote_boxes(boxes, scores, nms(boxes, scores, 0.1))[:, :2]
    array([[0.25, 0.  ]])
    """
    view, given = choose(_OVERLAPS, metric, "metric"), to_numpy(boxes, "boxes")
    rows = as_boxes(given, "boxes")
    values, leaders = as_scores(scores, "scores", len(rows)), as_selection(kept, "kept", len(rows))
    if not 0 <= iou_threshold <= 1:
        raise ValueError(f"iou_threshold must be from 0 to 1, not {iou_threshold}")
    if values.min(initial=0) < 0:
        raise ValueError(f"scores, row {values.argmin()}: a weight cannot be negative")
    voted = vote(rows, values, _groups(classes, len(rows))[0], leaders, view, float(iou_threshold))
    return like_input(voted.astype(result_dtype(given, given), copy=False), boxes, scores)


def _groups(classes: ArrayOrTensor | None, count: int) -> tuple[Array, int]:
    """Return small group numbers for any class indices, and a bound on them."""
    if classes is None or count == 0:
        return np.zeros(count, np.int64), 1
    groups = as_indices(classes, "classes", count, 2**62)
    bound = int(groups.max()) + 1
    return (groups, bound) if bound <= 4096 else (np.unique(groups, return_inverse=True)[1], count)
