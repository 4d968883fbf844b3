"""Searches for the anchors of one class, or for the shared ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..config.sections import AnchorSet
from .sizes import Sizes, evolve, kmeans
from .trial import SAMPLE, Trial, with_changes, with_sizes

MOST_AUTOMATIC_SIZES = 6
_LEAST_GAIN = 0.015  # in fitness, for one more size to be worth its anchors
_LEAST_BOXES_A_SIZE = 15
_ROUGH_SAMPLE, _QUICK_SAMPLE = 1500, 600


class Search(NamedTuple):
    trial: Trial
    by_ratio: bool
    by_iou: bool  # the distance of k-means
    yaws: bool
    generations: int
    rng: np.random.Generator
    sample: int = SAMPLE  # of the boxes, on which a mutation must gain

    def best(self, size_count: int | None = None) -> tuple[list[AnchorSet], float, float]:
        """Return the fittest sets, their fitness, and that of the start.

        The start is the config's own sets, or else the k-means ones if the count changes.
        """
        sets, boxes = self.trial.sets, self.trial.boxes
        own_count = sum(len(entry.sizes) for entry in sets)
        starts = [sets] if size_count in (None, own_count) else []
        if not starts:
            sets = [with_changes(sets[0], sizes=((1.0, 1.0, 1.0),) * (size_count or 1))]
        centres = kmeans(boxes[:, 3:6], size_count or own_count, self.rng, self.by_iou)
        clustered = with_sizes(sets, centres, boxes)
        if self.yaws:
            clustered = [
                with_changes(entry, yaws_rad=_spread_yaws(boxes, len(entry.yaws)))
                for entry in clustered
            ]
        starts.append(_rounded(clustered, self.yaws))

        sizes = Sizes(boxes[:, 3:6])

        def fitness(candidate: Sequence[AnchorSet], count: int = SAMPLE) -> float:
            if self.by_ratio:
                return sizes.ratio_scores(self.trial.anchors(candidate)[0][:, 3:6]).fitness
            return self.trial.fitness(candidate, count)

        # The ratio is blind to heights and yaws, which only the k-means start has from the labels.
        start = starts[-1] if self.by_ratio else max(starts, key=fitness)
        genes = np.zeros(sum(self._gene_counts(entry)[-1] for entry in start))
        genes = evolve(
            genes,
            lambda own: fitness(self._mutated(start, own), self.sample),
            lambda own: fitness(self._mutated(start, own), min(self.sample, _ROUGH_SAMPLE)),
            self.generations,
            self.rng,
        )
        winner = max(
            [_rounded(self._mutated(start, genes), self.yaws), *reversed(starts)], key=fitness
        )
        return winner, fitness(winner), fitness(starts[0])

    def typical(self, size_count: int | str | None) -> tuple[list[AnchorSet], float, float]:
        """Like `best`, for so few boxes that evolution would learn their accidents."""
        sets, boxes = self.trial.sets, self.trial.boxes
        if isinstance(size_count, int) or sum(len(entry.sizes) for entry in sets) > 1:
            count = size_count if isinstance(size_count, int) else None
            return self._replace(generations=0).best(count)
        sizes = np.array([np.median(boxes[:, 3:6], axis=0), boxes[:, 3:6].mean(axis=0)])
        usual = [_rounded(with_sizes(sets, size[None], boxes), False) for size in sizes]
        winner = max([*usual, sets], key=self.trial.fitness)
        return winner, self.trial.fitness(winner), self.trial.fitness(sets)

    def best_count(
        self, weight: float
    ) -> tuple[tuple[list[AnchorSet], float, float], dict[int, float]]:
        """Add sizes while the gain times `weight` is worth it; also return the curve."""
        quick = self._replace(generations=self.generations // 4, sample=_QUICK_SAMPLE)
        results = {1: quick.best(1)}
        most = min(MOST_AUTOMATIC_SIZES, len(self.trial.boxes) // _LEAST_BOXES_A_SIZE)
        count = 1
        while count < most:
            results[count + 1] = quick.best(count + 1)
            if weight * (results[count + 1][1] - results[count][1]) < _LEAST_GAIN:
                break
            count += 1
        best = max(self.best(count), results[count], key=lambda result: result[1])
        return best, {k: result[1] for k, result in results.items()}

    def _gene_counts(self, entry: AnchorSet) -> tuple[int, int, int]:
        """Return where a set's genes for sizes, heights and yaws end."""
        sizes = 3 * len(entry.sizes)
        heights = sizes + len(entry.bottom_z or ()) * (not self.by_ratio)
        return sizes, heights, heights + len(entry.yaws) * (self.yaws and not self.by_ratio)

    def _mutated(self, sets: Sequence[AnchorSet], genes: Array) -> list[AnchorSet]:
        changed = []
        for entry in sets:
            sizes, heights, yaws = self._gene_counts(entry)
            changes = {"sizes": (np.exp(genes[:sizes]).reshape(-1, 3) * entry.sizes).tolist()}
            if heights > sizes:
                shifts = genes[sizes:heights] * entry.sizes[0][2]
                changes["bottom_z"] = (np.array(entry.bottom_z) + shifts).tolist()
            if yaws > heights:
                changes["yaws_rad"] = (entry.yaws + genes[heights:yaws]).tolist()
            changed.append(with_changes(entry, **changes))
            genes = genes[yaws:]
        return changed


def _spread_yaws(boxes: Array, count: int) -> tuple[float, ...]:
    """Return evenly spaced yaws, turned to where the headings gather. The period is a half turn."""
    first = np.angle(np.exp(2j * count * boxes[:, 6]).sum()) / (2 * count)
    return tuple((first + np.arange(count) * math.pi / count).tolist())


def _rounded(sets: Sequence[AnchorSet], with_yaws: bool) -> list[AnchorSet]:
    """Round to what a person would write: three or four digits."""
    rounded = []
    for entry in sets:
        digits = max(2, 2 - math.floor(math.log10(min(map(min, entry.sizes)))))
        sizes = tuple(tuple(round(side, digits) for side in size) for size in entry.sizes)
        bottoms = tuple(round(z, digits) + 0.0 for z in entry.bottom_z or ())
        degrees = tuple(round((math.degrees(yaw) + 45) % 180 - 45, 1) + 0.0 for yaw in entry.yaws)
        yaws = {"yaws_deg": degrees, "yaws_rad": None} if with_yaws else {}
        rounded.append(entry.model_copy(update={"sizes": sizes, "bottom_z": bottoms, **yaws}))
    return rounded
