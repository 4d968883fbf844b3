"""Methods that look at sizes alone: YOLOv2's k-means, YOLOv5's ratio fitness, and its evolution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..kernels.lanes import WIDTH
from ..kernels.survey import nearest_centres, ratio_fits

DISTANCES = {"iou": True, "euclidean": False}
_RATIO_THRESHOLD = 4.0
_LINES = 6
_RESTARTS, _MOST_STEPS, _MOST_CLUSTERED = 4, 30, 5000


class RatioScores(NamedTuple):
    fitness: float  # the mean best fit, counted as 0 where it does not pass
    best_possible_recall: float
    anchors_above_threshold: float


class Sizes:
    """(N, 3) positive sizes, laid out for the kernels."""

    def __init__(self, sizes: Array) -> None:
        self.rows = sizes
        self._sides = np.ones((3, len(sizes) + WIDTH))
        self._sides[:, : len(sizes)] = sizes.T

    def ratio_scores(self, anchors: Array) -> RatioScores:
        best, passing = ratio_fits(self._sides, np.array(anchors, float), 1 / _RATIO_THRESHOLD)
        passes = passing > 0
        return RatioScores(
            *(
                float(v) / len(best)
                for v in ((best * passes).sum(), np.count_nonzero(passes), passing.sum())
            )
        )

    def nearest(self, centres: Array, by_iou: bool = True) -> tuple[Array, Array]:
        return nearest_centres(self._sides, np.array(centres, float), by_iou)


def sample(rows: Array, most: int, rng: np.random.Generator) -> Array:
    return rows if len(rows) <= most else rows[rng.choice(len(rows), most, replace=False)]


def kmeans(sizes: Array, count: int, rng: np.random.Generator, by_iou: bool = True) -> Array:
    """Return `count` centres by rising volume, under 1 - IoU or whitened Euclidean distance."""
    rows = sample(sizes, _MOST_CLUSTERED, rng)
    unit = np.ones(3) if by_iou else np.maximum(rows.std(axis=0), 1e-9)
    points = Sizes(rows / unit)
    tries = [_lloyd(points, count, rng, by_iou) for _ in range(_RESTARTS if count > 1 else 1)]
    centres = min(tries, key=lambda centres: points.nearest(centres, by_iou)[1].sum()) * unit
    return centres[np.argsort(centres.prod(axis=1), kind="stable")]


def _lloyd(points: Sizes, count: int, rng: np.random.Generator, by_iou: bool) -> Array:
    centres = points.rows[rng.integers(len(points.rows), size=1)]
    while len(centres) < count:  # k-means++
        weights = points.nearest(centres, by_iou)[1].clip(0) + 1e-12
        centres = np.vstack([centres, rng.choice(points.rows, p=weights / weights.sum())])
    # IoU is a matter of ratios, so its centres are geometric means, which outliers hardly move.
    values = (np.log(points.rows) if by_iou else points.rows).T.copy()
    members = None
    for _ in range(_MOST_STEPS):
        before, members = members, points.nearest(centres, by_iou)[0]
        if before is not None and np.array_equal(before, members):
            break
        totals = np.column_stack([np.bincount(members, side, count) for side in values])
        counts = np.bincount(members, minlength=count)
        means = totals[counts > 0] / counts[counts > 0, None]
        centres[counts > 0] = np.exp(means) if by_iou else means
    return centres


Fitness = Callable[[Array], float]


def evolve(
    start: Array, fitness: Fitness, rough: Fitness, generations: int, rng: np.random.Generator
) -> Array:
    """Mutate genes, for which 0.1 is a large step, and return the fittest found.

    Fitness on a grid has several peaks. So half of the generations go to lines of descent that
    begin apart, and the rest refine the best three, and then one. `rough` is a quick estimate.
    """
    starts = start + 0.1 * np.vstack([0 * start, rng.standard_normal((_LINES - 1, len(start)))])
    lines = [climb(genes, rough, generations // (2 * _LINES), 0.2, rng) for genes in starts]
    best = sorted(lines, key=fitness)[-3:]
    lines = [climb(genes, fitness, generations // 10, 0.1, rng, rough) for genes in best]
    return climb(max(lines, key=fitness), fitness, generations // 5, 0.03, rng, rough)


def climb(
    best: Array,
    fitness: Fitness,
    steps: int,
    first_spread: float,
    rng: np.random.Generator,
    rough: Fitness | None = None,
) -> Array:
    """A mutant that is clearly worse by the `rough` estimate is not tried in full."""
    score, estimate = fitness(best), rough(best) if rough else 0.0
    for step in range(steps):
        # Bold at first, and ever finer. A few genes at a time, so that gains are not drowned.
        spread = first_spread * 0.1 ** (step / steps) * rng.uniform(0.2, 1)
        chosen = rng.random(len(best)) < rng.uniform(0, 4 / len(best))
        chosen[rng.integers(len(best))] = True
        mutant = best + spread * chosen * rng.standard_normal(len(best))
        mutant_estimate = rough(mutant) if rough else 0.0
        is_promising = mutant_estimate > estimate - 0.01 * spread
        if is_promising and (mutant_score := fitness(mutant)) > score:
            best, score, estimate = mutant, mutant_score, mutant_estimate
    return best
