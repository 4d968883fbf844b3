"""From a sweep to boxes."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np

from ..aliases import Array, ArrayOrTensor, Pathish
from ..anchors.maps import box_dtype
from ..anchors.results import Detections
from ..anchors.suppression import Found, as_detections
from ..boxes.arrays import as_points
from ..datasets.dataset import Dataset
from ..datasets.folders import with_progress
from ..datasets.uncalibrated import AnyFrames, as_dataset
from ..files import require
from .model import AnyModel, Model
from .stages import Engine, OneStage, TwoStages

_FAR_OFF = 10  # times the scale of a column in training


class Detector:
    """A trained model. Get one from `train`, `import_checkpoint` or `load`; threads may share it.

    Attributes
    ----------
    config : Config
        Its class names, range and detection settings.

    Examples
    --------
    >>> import lidaranchors as la
    >>> frames = [la.simulate_scene(seed) for seed in range(2)]
    >>> _ = la.train(frames, output="run", epochs=1)
    >>> Detector.load("run")(frames[0].points()).boxes.shape[1]
    7
    """

    def __init__(self, model: AnyModel, engine: Engine) -> None:
        self.model, self.config, self.engine = model, model.config, engine
        self._find = (
            TwoStages(model, engine) if isinstance(model, Model) else OneStage(model, engine)
        )

    @classmethod
    def load(cls, path: Pathish, *, device: str | None = None) -> Detector:
        """Open a model. Loading runs no code from it.

        Parameters
        ----------
        path : path
            A run's folder, or an exported `.onnx` file, which needs no PyTorch.
        device : str, optional
            For a run; by default a CUDA card if there is one.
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
        """Return the detections in one sweep.

        Parameters
        ----------
        points : (P, 3+) array or tensor
            In metres, with the columns that it was trained on. It may be empty.

        Returns
        -------
        Detections
            Best first.
        """
        found = self._find(self._checked(as_points(points))) or self._nothing()
        return as_detections([found], points)[0]

    def _nothing(self) -> Found:
        width, span = 7 + (self.config.coding.extra_columns or 0), self.config.range
        boxes = np.empty((0, width), box_dtype(span.x, span.y))
        return boxes, np.empty(0, np.float32), np.empty(0, np.int64)

    def predict(self, frames: AnyFrames) -> Dataset:
        """Return the detections in each frame that has a sweep, reading one sweep at a time.

        Parameters
        ----------
        frames : Dataset or list of Frame
            With or without labels.

        Returns
        -------
        Dataset
            With scores, and with the sweeps, sequences and timestamps of those frames.
        """
        dataset, found = as_dataset(frames), {}
        for frame in with_progress([own for own in dataset if own.has_points], "Detecting"):
            points = frame.points()
            try:
                found[frame.id] = self(points)
            except ValueError as error:
                raise ValueError(f"frame {frame.id!r}: {error}") from None
        if not found:
            raise ValueError("no frame has a sweep; give `sweeps` in dataset.yaml")
        source = dataset.select(list(map(dataset.index_of, found)))
        return Dataset.from_detections(found, self.config.class_names).replace(
            points=source.sweeps, sequences=source.sequences, timestamps=source.timestamps
        )

    def export(self, path: Pathish) -> float:
        """Write one `.onnx` file, checked against PyTorch; return the largest difference."""
        if Path(path).suffix.lower() != ".onnx":
            raise ValueError(f"{path}: an exported model's name must end in .onnx")
        for module in ("torch", "onnxscript", "onnxruntime"):
            require(module, "train", "Exporting")
        from .exporting import export_onnx

        return export_onnx(self.model, self.engine, Path(path))

    def _checked(self, points: Array) -> Array:
        columns = self.model.columns
        if len(points) == 0:
            return points.reshape(0, columns)
        if points.shape[1] != columns:
            raise ValueError(
                f"the sweep has {points.shape[1]} columns a point, but the model was trained on "
                f"{columns}; choose the same ones, as with point_columns in dataset.yaml"
            )
        if len(points) >= 100 and isinstance(self.model, Model):  # a checkpoint does not tell
            highs = self.model.inputs.highs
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
