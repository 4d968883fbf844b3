"""Fits image anchors to box sizes."""

from dataclasses import dataclass, field

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_rows, choose
from .sizes import Sizes, evolve, kmeans, sample

_SMALLEST_PIXELS = 2.0
_MOST_ANCHORS, _MOST_BOXES = 256, 100_000


@dataclass(frozen=True, eq=False)
class ImageFit:
    anchors: Array  # (K, 2) widths and heights, by rising area
    fitness: float  # YOLOv5's: this and the next two take a size ratio under 4 as passing
    best_possible_recall: float
    anchors_above_threshold: float
    mean_iou: float  # YOLOv2's: with each box's best anchor, centre on centre
    sizes: Array = field(repr=False)  # the boxes that count: those with a side of 2 pixels or more


def fit_image_anchors(
    sizes: ArrayOrTensor,
    count: int = 9,
    *,
    method: str = "yolov5",
    generations: int = 5000,
    seed: int = 0,
) -> ImageFit:
    """Fit `count` anchors to (N, 2) widths and heights in pixels, as from `read_image_sizes`.

    "yolov2" is k-means with the distance 1 - IoU. "yolov5" is whitened Euclidean k-means, then
    evolution of the size-ratio fitness.

    >>> fit_image_anchors([[10, 20]] * 5 + [[80, 40]] * 5, 2).anchors.round()
    array([[10., 20.],
           [80., 40.]])
    """
    evolves, rng = (
        choose({"yolov2": False, "yolov5": True}, method, "method"),
        np.random.default_rng(seed),
    )
    given = as_rows(sizes, "sizes", 2)
    if given.shape[1] != 2 or count not in range(1, _MOST_ANCHORS + 1):
        raise ValueError(f"sizes must have shape (N, 2), and count be from 1 to {_MOST_ANCHORS}")
    if len(negative := np.flatnonzero(given.min(axis=1) < 0)):
        raise ValueError(f"sizes, row {negative[0]}: a size is negative")
    if len(kept := given[given.max(axis=1) >= _SMALLEST_PIXELS]) == 0:
        raise ValueError("sizes has no box with a side of 2 pixels or more; are they fractions?")

    solids = np.column_stack([np.maximum(kept, 1e-6), np.ones(len(kept))])
    every, some = Sizes(solids), Sizes(sample(solids, _MOST_BOXES, rng))
    anchors = kmeans(solids, count, rng, by_iou=not evolves)
    if evolves:

        def grown(genes: Array) -> Array:
            mutant = anchors.copy()
            mutant[:, :2] = np.maximum(
                mutant[:, :2] * np.exp(genes.reshape(-1, 2)), _SMALLEST_PIXELS
            )
            return mutant

        # YOLOv2's centres are spread by ratio, as this fitness is, and are often the better start.
        anchors = max(
            anchors, kmeans(solids, count, rng), key=lambda start: some.ratio_scores(start).fitness
        )
        anchors = grown(
            evolve(
                np.zeros(2 * count), lambda g: some.ratio_scores(grown(g)).fitness, generations, rng
            )
        )
    ordered = anchors[np.argsort(anchors.prod(axis=1), kind="stable"), :2]
    return ImageFit(
        ordered, *every.ratio_scores(anchors), float(1 - every.nearest(anchors)[1].mean()), kept
    )
