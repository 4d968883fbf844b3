"""Assignment in DataLoader workers."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.utils.data import default_collate

from ..anchors.grid import AnchorGrid, as_grid
from ..anchors.results import Targets
from ..boxes.arrays import is_tensor, to_numpy
from ..config.load import ConfigSource


class Collate:
    """A `collate_fn` from samples `(inputs, boxes, classes)` to `(inputs, list of Targets)`.

    `collate_inputs` joins the inputs; pass `list` for sweeps of different lengths. The targets are
    sparse NumPy arrays, so a frame costs a few kilobytes to send from the worker.
    """

    def __init__(
        self,
        config: ConfigSource | AnchorGrid,
        collate_inputs: Callable[[list[Any]], Any] = default_collate,
    ) -> None:
        self.grid, self._collate_inputs = as_grid(config), collate_inputs

    def __call__(self, samples: Sequence[tuple[Any, Any, Any]]) -> tuple[Any, list[Targets]]:
        targets = [
            self.grid.assign(
                *(to_numpy(part, "labels") if is_tensor(part) else part for part in labels)
            )
            for _, *labels in samples
        ]
        return self._collate_inputs([sample[0] for sample in samples]), targets
