"""Assignment in DataLoader workers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch.utils.data import default_collate

from ..anchors.centres import CenterGrid
from ..anchors.grid import AnchorGrid
from ..anchors.results import Matches
from ..boxes.arrays import is_tensor, to_numpy
from ..config.load import ConfigSource, load_config


class Collate:
    """A `collate_fn` from samples `(inputs, boxes, classes)` to `(inputs, list of targets)`.

    An anchor grid's targets are sparse NumPy arrays, so a frame costs a few kilobytes to send from
    the worker, and Lightning and Accelerate leave them for the loss to move.

    Parameters
    ----------
    config : Config, preset name, path, mapping or grid
        The head's.
    collate_inputs : function
        Joins the inputs. Pass `list` for sweeps of different lengths.
    match : function, optional
        `match(grid, boxes, classes)` is a matcher of your own, which returns `Matches`.

    Examples
    --------
    >>> sample = "sweep", [[20, 0, -1, 3.9, 1.6, 1.56, 0]], [0]
    >>> inputs, targets = Collate("kitti", list)([sample])
    >>> inputs, len(targets[0].positive)
    (['sweep'], 10)
    """

    def __init__(
        self,
        config: ConfigSource | AnchorGrid | CenterGrid,
        collate_inputs: Callable[[list[Any]], Any] = default_collate,
        *,
        match: Callable[[AnchorGrid, Any, Any], Matches] | None = None,
    ) -> None:
        if not isinstance(config, AnchorGrid | CenterGrid):
            own = load_config(config)
            is_anchor_free = own.centres and not any(entry.sizes for entry in own.anchor_sets)
            config = CenterGrid(own) if is_anchor_free else AnchorGrid(own)
        if match and isinstance(config, CenterGrid):
            raise ValueError("a CenterGrid has no anchors to match")
        self.grid, self._collate_inputs, self._match = config, collate_inputs, match

    def __call__(self, samples: Sequence[tuple[Any, Any, Any]]) -> tuple[Any, list[Any]]:
        targets = [self._assign(*labels) for _, *labels in samples]
        return self._collate_inputs([sample[0] for sample in samples]), targets

    def _assign(self, *labels: Any) -> Any:
        boxes, classes = (to_numpy(own, "labels") if is_tensor(own) else own for own in labels)
        if self._match and isinstance(self.grid, AnchorGrid):
            return self.grid.encode(self._match(self.grid, boxes, classes), boxes, classes)
        return self.grid.assign(boxes, classes)
