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
        self._kinds: list[tuple[float, ...]] = []
        self._blocks: list[tuple[int, ...]] = []
        self.kind_sets: list[int] = []  # for each kind, its place in `config.anchor_sets`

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

        self.kinds = np.array(self._kinds, lattice.KIND)
        for field in ("z", "length", "width", "height", "yaw"):
            self.kinds[field] = self.kinds[field].astype(np.float32)
        self.blocks = np.array(self._blocks, lattice.BLOCK)
        # The anchors of one cell of each map in turn, moved to the origin.
        sizes = self.kinds[["length", "width", "height", "yaw"]].tolist()
        self.priors = np.hstack([np.zeros((len(sizes), 3)), sizes]).astype(np.float32)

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

        self._blocks.append((self.count, len(self._kinds), len(priors), level))
        self.maps.append(
            OutputMap(
                level, (rows, columns), (dx, dy), len(priors), scored, self.count, self.by_cell
            )
        )
        for place, (k, prior) in enumerate(priors):
            size = [scale * side for side in prior[:3]]
            geometry = (x0, y0, dx, dy, prior.bottom_z + size[2] / 2, *size, prior.yaw)
            thresholds = (sets[k].positive_iou, sets[k].negative_iou, sets[k].min_forced_iou)
            offset, step = (place, len(priors)) if self.by_cell else (place * rows * columns, 1)
            owner = k if scope == "own_class" and k < len(config.classes) else lattice.ANY_CLASS
            places = (
                columns,
                rows,
                self.count + offset,
                step,
                0 if scope == "pooled" else k,
                owner,
            )
            self._kinds.append((*geometry, *thresholds, *places))
            self.kind_sets.append(k)
        self.count += len(priors) * rows * columns

    @cached_property
    def allowed(self) -> Array:
        """Whether each anchor's centre lies in the region; empty if the config has none."""
        if not self._config.region:
            return np.empty(0, bool)
        origins = self.kinds[["x0", "y0"]][self.blocks["first_kind"]].tolist()
        pairs = zip(self.maps, origins, strict=True)
        return np.concatenate([rows_in_region(*pair, self._config.region) for pair in pairs])

    def anchors_at(self, rows: Array) -> Array:
        return lattice.anchors_at(rows, self.kinds, self.blocks)

    def kinds_at(self, rows: Array) -> Array:
        return lattice.kinds_at(rows, self.kinds, self.blocks)

    def sets_at(self, rows: Array) -> Array:
        """Return, for each row, the place of its anchor's set in `config.anchor_sets`."""
        return np.array(self.kind_sets)[self.kinds_at(rows)]

    def all_anchors(self) -> Array:
        out = np.empty(self.count * 7, self.dtype)
        for _, first, count, _ in self._blocks:
            kinds = self.kinds[first : first + count]
            for run in [kinds] if self.by_cell else kinds[:, None]:
                rows, columns = int(run["rows"][0]), int(run["columns"][0])
                run_split(lattice.lay_anchors, rows, 1.5 * rows * columns * len(run), run, out)
        return read_only(out).reshape(-1, 7)


def _spacing(span: tuple[float, float], count: int, placement: str) -> tuple[float, float]:
    """Return the first anchor's position along an axis, and the step to the next."""
    low, high = span
    if placement == "edge_to_edge":
        return low, (high - low) / max(count - 1, 1)
    step = (high - low) / count
    return low + (step / 2 if placement == "centres" else 0.0), step
