"""From a sweep to boxes."""

import warnings
from pathlib import Path
from typing import Protocol

import numpy as np

from ..aliases import Array, ArrayOrTensor, Pathish
from ..anchors.maps import box_dtype
from ..anchors.results import Detections
from ..anchors.suppression import Suppressor, as_detections
from ..augment.scenes import limits_of
from ..augment.transforms import STILL, moved_points
from ..boxes.arrays import as_points
from ..datasets.dataset import Dataset
from ..datasets.folders import with_progress
from ..datasets.uncalibrated import AnyFrames, as_dataset
from ..files import require
from .cells import CellEncoder, Tables
from .closeups import CloseupEncoder, corrected
from .grids import as_arguments, proposal_grid
from .model import Model

# A sweep's likely proposals get a second look, and as many again, and a few more.
_LIKELY, _SPARE_PROPOSALS = 0.2, 24
_FAR_OFF = 10  # times the scale of a column in training


class Engine(Protocol):
    """Runs a model's two networks, on arrays."""

    def propose(self, tables: Tables) -> list[Array]: ...
    def refine(self, near: Array, whole: Array, classes: Array) -> Array: ...


class Detector:
    """A trained model. Get one from `train` or `Detector.load`; threads may share it.

    `config` has its class names, range and detection settings.
    """

    def __init__(self, model: Model, engine: Engine) -> None:
        self.model, self.config, self.engine = model, model.config, engine
        self._cells, self._closeups = CellEncoder(model), CloseupEncoder(model)
        self._grid, self._limits, span = (
            proposal_grid(model),
            limits_of(self.config),
            self.config.range,
        )
        thresholds = [entry.nms_threshold for entry in self.config.classes.values()]
        settings = self.config.detection.model_copy(update={"vote_iou": None})
        self._suppress = Suppressor(
            settings, thresholds, self.config.min_scores, box_dtype(span.x, span.y)
        )

    @classmethod
    def load(cls, path: Pathish, *, device: str | None = None) -> "Detector":
        """Open a run's folder, or an exported `.onnx` file, which needs no PyTorch.

        A run goes on `device`: by default a CUDA card if there is one. Loading runs no code.
        """
        Path(path).stat()
        if Path(path).is_file():
            require("onnxruntime", "onnx", "An exported model")
            from .onnx_engine import load_exported

            return cls(*load_exported(Path(path)))
        for module in ("torch", "safetensors"):
            require(module, "train", "A run")
        from .torch_engine import load_run

        return cls(*load_run(Path(path), device))

    def __call__(self, points: ArrayOrTensor) -> Detections:
        """Return the detections in one (P, 3+) sweep, with the columns that it was trained on."""
        cloud = moved_points(self._checked(as_points(points)), STILL, self._limits)
        boxes = np.empty((0, 7 + (self.config.coding.extra_columns or 0)))
        scores, classes = np.empty(0), np.empty(0, np.int64)
        if len((tables := self._cells(cloud))["cells"]):
            output = as_arguments(self._grid, self.engine.propose(tables), tables["cells"], 1)
            (found,) = self._grid.detect(*output)
            best = slice(_SPARE_PROPOSALS + 2 * np.count_nonzero(found.scores > _LIKELY))
            boxes, scores = found.boxes[best].astype(float), found.scores[best]
            classes = found.classes[best]
        if len(boxes):
            *inputs, signs = self._closeups(cloud, boxes, classes)
            answers = self.engine.refine(*inputs).astype(float)
            boxes = corrected(answers[:, :8], boxes, signs)
            scores = np.sqrt(scores * (0.5 + 0.5 * np.tanh(answers[:, 8] / 2)))
        order = np.argsort(-scores, kind="stable")
        order = order[scores[order] >= self.config.detection.score_threshold]
        return as_detections([self._suppress(boxes[order], scores[order], classes[order])], points)[
            0
        ]

    def predict(self, frames: AnyFrames) -> Dataset:
        """Return the detections in each frame that has a sweep, reading one sweep at a time."""
        dataset, found = as_dataset(frames), {}
        for frame in with_progress([own for own in dataset if own.has_points], "Detecting"):
            points = frame.points()
            try:
                found[frame.id] = self(points)
            except ValueError as error:
                raise ValueError(f"frame {frame.id!r}: {error}") from None
        if not found:
            raise ValueError("no frame has a sweep; give `sweeps` in dataset.yaml")
        return Dataset.from_detections(found, self.config.class_names)

    def export(self, path: Pathish) -> float:
        """Write one `.onnx` file, checked against PyTorch; return the largest difference."""
        if Path(path).suffix.lower() != ".onnx":
            raise ValueError(f"{path}: an exported model's name must end in .onnx")
        for module in ("torch", "onnxscript", "onnxruntime"):
            require(module, "train", "Exporting")
        from .exporting import export_onnx

        return export_onnx(self.model, self.engine, Path(path))

    def _checked(self, points: Array) -> Array:
        highs = self.model.inputs.highs
        if len(points) == 0:
            return points.reshape(0, 3 + len(highs))
        if points.shape[1] != 3 + len(highs):
            raise ValueError(
                f"the sweep has {points.shape[1]} columns a point, but the model was trained on "
                f"{3 + len(highs)}; choose the same ones, as with point_columns in dataset.yaml"
            )
        if len(points) >= 100:
            for column, (high, usual) in enumerate(zip(column_highs(points), highs, strict=True)):
                if not usual / _FAR_OFF <= high <= usual * _FAR_OFF:
                    name = f"column {3 + column}" if column else "intensity"
                    warnings.warn(
                        f"The sweep's {name} is on a far {'larger' if high > usual else 'smaller'} "
                        f"scale than in training, where it ran to about {usual:.3g}. Detections "
                        "will be poor until it is scaled alike.",
                        stacklevel=3,
                    )
        return points


def column_highs(points: Array) -> list[float]:
    """Return about the 95th percentile of the magnitude of each column after z."""
    some = np.sort(np.abs(points[:: len(points) // 500 + 1, 3:]), axis=0)
    return some[len(some) * 95 // 100].tolist()
