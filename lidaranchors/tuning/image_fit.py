"""Fits image anchors to box sizes."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_rows, choose
from .sizes import Sizes, climb, kmeans, sample

_SMALLEST_PIXELS = 2.0
_MOST_ANCHORS, _MOST_BOXES, _FEW_BOXES = 256, 100_000, 5000
_MOVES = 40


@dataclass(frozen=True, eq=False)
class ImageFit:
    """What `fit_image_anchors` gave.

    Attributes
    ----------
    anchors : (K, 2) array
        Widths and heights in pixels, by rising area.
    fitness, best_possible_recall, anchors_above_threshold : float
        YOLOv5's, which take a size ratio under 4 as passing.
    mean_iou : float
        YOLOv2's: with each box's best anchor, centre on centre.
    sizes : (N, 2) array
        The boxes that count: those with a side of 2 pixels or more.

    Examples
    --------
    >>> fit_image_anchors([[10, 20], [80, 40]], 2).best_possible_recall
    1.0
    """

    anchors: Array
    fitness: float
    best_possible_recall: float
    anchors_above_threshold: float
    mean_iou: float
    sizes: Array = field(repr=False)


def fit_image_anchors(
    sizes: ArrayOrTensor,
    count: int = 9,
    *,
    method: str = "yolov5",
    generations: int = 1200,
    seed: int = 0,
) -> ImageFit:
    """Fit a 2D detector's anchors.

    Parameters
    ----------
    sizes : (N, 2) array
        Widths and heights in pixels, as from `read_image_sizes`.
    count : int
        How many anchors.
    method : str
        "yolov2" is k-means with the distance 1 - IoU. "yolov5" is whitened Euclidean k-means, then
        evolution of the size-ratio fitness.
    generations : int
        Of that evolution.
    seed : int
        The same one gives the same result.

    Returns
    -------
    ImageFit
        Whose `anchors` are the result.

    Examples
    --------
    >>> fit_image_anchors([[10, 20]] * 5 + [[80, 40]] * 5, 2).anchors.round()
    array([[10., 20.],
           [80., 40.]])
    """
    evolves = choose({"yolov2": False, "yolov5": True}, method, "method")
    rng = np.random.default_rng(seed)
    given = as_rows(sizes, "sizes", 2)
    if given.shape[1] != 2 or count not in range(1, _MOST_ANCHORS + 1):
        raise ValueError(f"sizes must have shape (N, 2), and count be from 1 to {_MOST_ANCHORS}")
    if len(negative := np.flatnonzero(given.min(axis=1) < 0)):
        raise ValueError(f"sizes, row {negative[0]}: a size is negative")
    if len(kept := given[given.max(axis=1) >= _SMALLEST_PIXELS]) == 0:
        raise ValueError("sizes has no box with a side of 2 pixels or more; are they fractions?")

    solids = np.column_stack([np.maximum(kept, 1e-6), np.ones(len(kept))])
    every, anchors = Sizes(solids), kmeans(solids, count, rng, by_iou=not evolves)
    if evolves:
        anchors = _evolved(anchors, solids, generations, rng)
    ordered = anchors[np.argsort(anchors.prod(axis=1), kind="stable"), :2]
    return ImageFit(
        ordered, *every.ratio_scores(anchors), float(1 - every.nearest(anchors)[1].mean()), kept
    )


def _evolved(anchors: Array, solids: Array, generations: int, rng: np.random.Generator) -> Array:
    """Mutation alone stops at the nearest peak, so anchors are also moved, one at a time."""
    few, many = (Sizes(sample(solids, most, rng)) for most in (_FEW_BOXES, _MOST_BOXES))

    def climbed(start: Array, sizes: Sizes, steps: int, spread: float) -> Array:
        def grown(genes: Array) -> Array:
            mutant = start.copy()
            mutant[:, :2] = np.maximum(
                start[:, :2] * np.exp(genes.reshape(-1, 2)), _SMALLEST_PIXELS
            )
            return mutant

        def fitness(genes: Array) -> float:
            return sizes.ratio_scores(grown(genes)).fitness

        return grown(climb(np.zeros(2 * len(start)), fitness, steps, spread, rng))

    # YOLOv2's centres are spread by ratio, as this fitness is, and are often the better start.
    rival = kmeans(solids, len(anchors), rng)
    for _ in range(_MOVES):
        contenders = anchors, climbed(rival, few, generations // 3, 0.4)
        anchors = max(contenders, key=lambda each: many.ratio_scores(each).fitness)
        rival = anchors.copy()
        rival[rng.integers(len(rival))] = rng.choice(solids)
    return climbed(anchors, many, generations, 0.1)
