"""How each kind of model gets from a sweep to boxes."""

from typing import Any, Protocol

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..anchors.maps import box_dtype
from ..anchors.suppression import Found, Suppressor
from ..augment.scenes import limits_of
from ..augment.transforms import STILL, moved_points
from .cells import CellEncoder, Tables
from .closeups import CloseupEncoder, corrected
from .grids import as_arguments, proposal_grid
from .model import Model
from .pillars.inputs import PillarEncoder
from .pillars.model import PillarModel

# A sweep's likely proposals get a second look, and as many again, and a few more.
_LIKELY, _SPARE_PROPOSALS = 0.2, 24


class Engine(Protocol):
    """Runs a model's networks, on arrays."""

    def propose(self, tables: Tables) -> list[Array]: ...
    def refine(self, near: Array, whole: Array, classes: Array) -> Array: ...


class TwoStages:
    """Our own detector. It gives None for a sweep with no point in range."""

    def __init__(self, model: Model, engine: Engine) -> None:
        config, self._engine = model.config, engine
        self._cells, self._closeups = CellEncoder(model), CloseupEncoder(model)
        self._grid, self._limits = proposal_grid(model), limits_of(config)
        self._least_score = config.detection.score_threshold
        thresholds = [entry.nms_threshold for entry in config.classes.values()]
        settings = config.detection.model_copy(update={"vote_iou": None})
        dtype = box_dtype(config.range.x, config.range.y)
        self._suppress = Suppressor(settings, thresholds, config.min_scores, dtype)

    def __call__(self, points: Array) -> Found | None:
        cloud = moved_points(points, STILL, self._limits)
        if len((tables := self._cells(cloud))["cells"]) == 0:
            return None
        output = as_arguments(self._grid, self._engine.propose(tables), tables["cells"], 1)
        (found,) = self._grid.detect(*output)
        best = slice(_SPARE_PROPOSALS + 2 * np.count_nonzero(found.scores > _LIKELY))
        boxes, scores = found.boxes[best].astype(float), found.scores[best].astype(float)
        classes = found.classes[best]
        if len(boxes):
            *inputs, signs = self._closeups(cloud, boxes, classes)
            answers = self._engine.refine(*inputs).astype(float)
            boxes = corrected(answers[:, :8], boxes, signs)
            scores = np.sqrt(scores * (0.5 + 0.5 * np.tanh(answers[:, 8] / 2)))
        order = np.argsort(-scores, kind="stable")
        order = order[scores[order] >= self._least_score]
        return self._suppress(boxes[order], scores[order], classes[order])


class OneStage:
    """An imported PointPillars. It gives None for a sweep with no point in range."""

    def __init__(self, model: PillarModel, engine: Engine) -> None:
        self._engine, self._pillars = engine, PillarEncoder(model)
        self._grid = AnchorGrid(model.config)

    def __call__(self, points: Array) -> Found | None:
        if len((tables := self._pillars(points))["spots"]) == 0:
            return None
        (found,) = self._grid.detect(*by_output(self._grid, self._engine.propose(tables)))
        return found.boxes, found.scores, found.classes


def by_output(grid: AnchorGrid, outputs: list[Any]) -> Any:
    """Return a flat list of maps as the arguments of `detect`."""
    count = len(grid.maps)
    return [outputs[first : first + count] for first in range(0, len(outputs), count)]
