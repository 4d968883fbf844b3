"""Where each anchor lies and which row it is, as the small tables that kernels read."""

from functools import cached_property

import numpy as np

from ..aliases import Array
from ..config.schema import Config
from ..config.sections import AnchorSet
from ..frozen import read_only
from ..kernels import lattice
from ..kernels.threads import run_split
from .maps import OutputMap, box_dtype, rows_in_region


class Layout:
    def __init__(self, config: Config) -> None:
        self.by_cell = config.row_order == "by_cell"
        self.maps: list[OutputMap] = []
        self.count = 0
        self._config = config
        self._priors: list[tuple[float, ...]] = []
        self._blocks: list[tuple[int, ...]] = []
        self.prior_sets: list[int] = []  # for each prior, its index in `config.anchor_sets`

        area = config.anchor_range or config.range
        self.dtype = box_dtype(area.x, area.y)

        names, sets = config.class_names, config.anchor_sets
        if not (config.shared_anchors or all(entry.sizes for entry in sets)):
            raise ValueError("this config is anchor-free, for a CenterGrid; it has no sizes")
        for head in config.head_classes:
            members = [names.index(name) for name in head]
            is_separate = config.heads and config.head_scores == "own_classes"
            scored = tuple(members if is_separate else range(len(names)))
            members += range(len(names), len(sets))
            for level, stride in enumerate(config.stride):
                present = [k for k in members if stride in (sets[k].strides or config.stride)]
                self._add_map(level, {k: sets[k] for k in present}, scored)

        self.priors = np.array(self._priors, lattice.PRIOR)
        for field in ("z", "length", "width", "height", "yaw"):
            self.priors[field] = self.priors[field].astype(np.float32)
        self.blocks = np.array(self._blocks, lattice.BLOCK)
        # The anchors of one cell of each map in turn, moved to the origin.
        sizes = self.priors[["length", "width", "height", "yaw"]].tolist()
        self.prior_boxes = np.hstack([np.zeros((len(sizes), 3)), sizes]).astype(np.float32)

    def _add_map(self, level: int, sets: dict[int, AnchorSet], scored: tuple[int, ...]) -> None:
        config = self._config
        priors = [(k, prior) for k, entry in sets.items() for prior in entry.priors()]
        if not priors:
            return
        area, (rows, columns) = config.anchor_range or config.range, config.map_shapes[level]
        x0, dx = _spacing(area.x, columns, config.placement)
        y0, dy = _spacing(area.y, rows, config.placement)
        scale = config.level_scales[level] if config.level_scales else 1.0
        scope = config.matching.scope

        self._blocks.append((self.count, len(self._priors), len(priors), level))
        self.maps.append(
            OutputMap(
                level, (rows, columns), (dx, dy), len(priors), scored, self.count, self.by_cell
            )
        )
        for in_cell, (k, prior) in enumerate(priors):
            size = [scale * side for side in prior[:3]]
            geometry = (x0, y0, dx, dy, prior.bottom_z + size[2] / 2, *size, prior.yaw)
            thresholds = (sets[k].positive_iou, sets[k].negative_iou, sets[k].min_forced_iou)
            offset, step = (in_cell, len(priors)) if self.by_cell else (in_cell * rows * columns, 1)
            owner = k if scope == "own_class" and k < len(config.classes) else lattice.ANY_CLASS
            layout = (
                columns,
                rows,
                self.count + offset,
                step,
                0 if scope == "pooled" else k,
                owner,
            )
            self._priors.append((*geometry, *thresholds, *layout))
            self.prior_sets.append(k)
        self.count += len(priors) * rows * columns

    @cached_property
    def allowed(self) -> Array:
        """Whether each anchor's centre lies in the region; empty if the config has none."""
        if not self._config.region:
            return np.empty(0, bool)
        origins = self.priors[["x0", "y0"]][self.blocks["first_prior"]].tolist()
        pairs = zip(self.maps, origins, strict=True)
        return np.concatenate([rows_in_region(*pair, self._config.region) for pair in pairs])

    def anchors_at(self, rows: Array) -> Array:
        return lattice.anchors_at(rows, self.priors, self.blocks)

    def priors_at(self, rows: Array) -> Array:
        return lattice.priors_at(rows, self.priors, self.blocks)

    def sets_at(self, rows: Array) -> Array:
        """Return, for each row, the index of its anchor's set in `config.anchor_sets`."""
        return np.array(self.prior_sets)[self.priors_at(rows)]

    def all_anchors(self) -> Array:
        out = np.empty(self.count * 7, self.dtype)
        for _, first, count, _ in self._blocks:
            priors = self.priors[first : first + count]
            for run in [priors] if self.by_cell else priors[:, None]:
                rows, columns = int(run["cells_y"][0]), int(run["cells_x"][0])
                run_split(lattice.lay_anchors, rows, 1.5 * rows * columns * len(run), run, out)
        return read_only(out).reshape(-1, 7)


def _spacing(span: tuple[float, float], count: int, placement: str) -> tuple[float, float]:
    """Return the first anchor's position along an axis, and the step to the next."""
    low, high = span
    if placement == "edge_to_edge":
        return low, (high - low) / max(count - 1, 1)
    step = (high - low) / count
    return low + (step / 2 if placement == "centres" else 0.0), step
