"""Tries other anchors on a sample of boxes, in well under a millisecond."""

from collections.abc import Sequence

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..anchors.matcher import shapes_for
from ..config.schema import Config
from ..config.sections import AnchorSet
from ..kernels.shapes import VOLUME, to_shapes
from ..kernels.survey import best_of_four_cells
from .sizes import sample

SAMPLE = 6000
_EVEN_STEP = np.array([0.7548776662, 0.5698402910])  # its multiples fill a square evenly
_SOFTNESS = 0.02  # of the step at the threshold, so that near misses count and show the way


def serving_sets(config: Config, class_index: int) -> list[int]:
    """Return the indices in `config.anchor_sets` of the anchors that are meant for a class."""
    sets = config.anchor_sets
    return [class_index] if sets[class_index].sizes else list(range(len(config.classes), len(sets)))


def serving_priors(grid: AnchorGrid, class_index: int) -> Array:
    """Return the rows of the grid's table of priors that are meant for a class."""
    return grid.layout.priors[
        np.isin(grid.layout.prior_sets, serving_sets(grid.config, class_index))
    ]


def positive_threshold(config: Config, class_index: int) -> float:
    return min(config.anchor_sets[k].positive_iou for k in serving_sets(config, class_index))


def has_volume(boxes: Array) -> Array:
    return boxes[:, 3:6].min(axis=1) > 1e-6


def with_changes(entry: AnchorSet, **changes: object) -> AnchorSet:
    """Return a changed copy, without the cost of checking it."""
    if "yaws_rad" in changes:
        changes["yaws_deg"] = None
    return entry.model_copy(update=changes)


class Trial:
    """Boxes on a grid's cells, for anchors that take the place of its sets at `set_indices`."""

    def __init__(
        self, grid: AnchorGrid, set_indices: list[int], boxes: Array, rng: np.random.Generator
    ) -> None:
        config = self._config = grid.config
        self.sets = [config.anchor_sets[k] for k in set_indices]
        self.threshold = min(entry.positive_iou for entry in self.sets)
        levels = {
            output_map.level: grid.layout.priors[block["first_prior"]]
            for output_map, block in zip(grid.maps, grid.layout.blocks, strict=True)
        }
        self._lattices = np.array(list(levels.values()))
        self._strides = [config.stride[level] for level in levels]
        self._scales = [
            config.level_scales[level] if config.level_scales else 1.0 for level in levels
        ]
        self.cell = float(max(self._lattices["dx"].min(), self._lattices["dy"].min()))

        # A small class is repeated at other spots in the cell, and at slightly other sizes (by
        # half of Scott's bandwidth), or its anchors would learn its accidents.
        self.boxes = rng.permutation(sample(boxes, SAMPLE, rng)[:, :7])  # any first few are fair
        copies = np.tile(self.boxes, (SAMPLE // len(self.boxes), 1))
        moved = copies[len(self.boxes) :]
        steps = np.arange(len(moved))[:, None] // len(self.boxes) + 1
        moved[:, :2] += ((steps * _EVEN_STEP + 0.5) % 1 - 0.5) * self.cell
        quartiles = np.quantile(np.log(self.boxes[:, 3:6]), [0.25, 0.75], axis=0)
        deviation = np.minimum((quartiles[1] - quartiles[0]) / 1.35, 0.25)
        spread = deviation * len(self.boxes) ** (-1 / 7)
        moved[:, 3:6] *= rng.lognormal(0, spread / 2, (len(moved), 3))
        self._matched, self._solid = shapes_for(config.matching, copies), to_shapes(copies, VOLUME)

    def anchors(self, sets: Sequence[AnchorSet]) -> tuple[Array, Array]:
        """Return the (K, 7) anchors of one cell of each level, and the lattice of each."""
        rows, levels = [], []
        for level, (stride, scale) in enumerate(zip(self._strides, self._scales, strict=True)):
            for entry in sets:
                if entry.strides and stride not in entry.strides:
                    continue
                for length, width, height, yaw, bottom in entry.priors():
                    size = (scale * length, scale * width, scale * height)
                    rows.append((0.0, 0.0, bottom + size[2] / 2, *size, yaw))
                    levels.append(level)
        return np.array(rows), self._lattices.take(levels)

    def best_ious(self, sets: Sequence[AnchorSet], count: int = SAMPLE) -> tuple[Array, Array]:
        """Return the best matching IoU and best 3D IoU of the first `count` boxes."""
        return self._best_ious(*self.anchors(sets), count)

    def _best_ious(self, anchors: Array, priors: Array, count: int) -> tuple[Array, Array]:
        rules = self._config.matching
        bev, solid = best_of_four_cells(self._solid[:count], priors, to_shapes(anchors, VOLUME))
        if rules.iou == "nearest_axis":
            bev = best_of_four_cells(self._matched[:count], priors, shapes_for(rules, anchors))[0]
        return solid if rules.iou == "3d" else bev, solid

    def fitness(self, sets: Sequence[AnchorSet], count: int = SAMPLE) -> float:
        """Return four parts reaching the threshold to one part best 3D IoU, from 0 to 1."""
        matched, solid = self.best_ious(sets, count)
        steps = np.tanh((matched - self.threshold) / (2 * _SOFTNESS), dtype=np.float32)
        return 0.4 + float(0.4 * steps.sum(dtype=float) + 0.2 * solid.sum()) / len(solid)

    def recall(self, sets: Sequence[AnchorSet], finer: float = 1.0) -> float:
        """Return the share of boxes that reach the threshold on cells `finer` times smaller.

        The grid is taken to go on for ever, so that the range plays no part.
        """
        anchors, priors = self.anchors(sets)
        for origin, step, count in (("x0", "dx", "cells_x"), ("y0", "dy", "cells_y")):
            priors[step] /= finer
            priors[origin] -= 2**30 * priors[step]
            priors[count] = 2**31
        return float((self._best_ious(anchors, priors, SAMPLE)[0] >= self.threshold).mean())


def with_sizes(sets: Sequence[AnchorSet], sizes: Array, boxes: Array) -> list[AnchorSet]:
    """Deal `sizes` out to the sets, keeping their order by volume, and stand them on the ground."""
    volumes = [np.prod(size) for entry in sets for size in entry.sizes]
    dealt = iter(sizes[np.argsort(np.argsort(volumes, kind="stable"))].tolist())
    bottoms = boxes[:, 2] - boxes[:, 5] / 2
    changed = []
    for entry in sets:
        heights = len(entry.bottom_z or ())
        ground = np.quantile(bottoms, (np.arange(heights) + 0.5) / heights).tolist()
        own = tuple(tuple(next(dealt)) for _ in entry.sizes)
        changed.append(with_changes(entry, sizes=own, bottom_z=tuple(ground)))
    return changed
