"""The anchor grid: a config made ready to assign and to detect."""

from functools import cached_property
from typing import Any

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_selection, is_tensor, like_input
from ..config.load import ConfigSource, load_config
from ..config.schema import Config
from ..kernels import coding
from ..kernels.threads import run_split
from .candidates import CandidatePicker
from .labels import as_labels
from .layout import Layout, OutputMap
from .matcher import Matcher
from .outputs import NetworkOutput
from .results import Detections, Targets
from .suppression import Suppressor

_NO_DIRECTIONS = np.empty(0, np.int64)


class AnchorGrid:
    """The anchors of a config, or of anything that `load_config` takes.

    A grid never changes, may be shared between threads, and pickles as its config alone.
    `len(grid)` is N, the number of anchors.

    >>> grid = AnchorGrid("kitti")
    >>> len(grid), grid.maps[0].shape, grid.maps[0].anchors_per_cell
    (321408, (248, 216), 6)
    """

    config: Config
    layout: Layout

    def __init__(self, config: ConfigSource) -> None:
        own = load_config(config)
        vars(self).update(config=own, layout=Layout(own))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("an AnchorGrid never changes; make one from `grid.config.replace()`")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config.model_dump(exclude_defaults=True),)

    def __len__(self) -> int:
        return self.layout.count

    def __repr__(self) -> str:
        return f"<AnchorGrid: {len(self):,} anchors for {', '.join(self.config.classes)}>"

    @property
    def maps(self) -> list[OutputMap]:
        """The convolution maps that the network must give, in row order."""
        return list(self.layout.maps)

    @cached_property
    def anchors(self) -> Array:
        """All (N, 7) anchors in row order: float32, read-only. Nothing else here needs them."""
        return self.layout.all_anchors()

    def anchors_at(self, rows: ArrayOrTensor) -> ArrayOrTensor:
        """Return `anchors[rows]` without building `anchors`."""
        indices = as_selection(rows, "rows", len(self))
        return like_input(self.layout.anchors_at(indices).astype(np.float32), rows)

    def assign(self, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> Targets:
        """Return the training targets for one frame's (M, 7+) boxes and (M,) classes.

        Classes are indices or names. An anchor is positive at an IoU of `positive_iou` or more,
        background below `negative_iou`, and ignored in between. By default a box's best anchors
        are positive too, and every box that overlaps an anchor of its class gets one of its own.
        With no boxes, every anchor is background.

        >>> targets = AnchorGrid("kitti").assign([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"])
        >>> len(targets.positive), len(targets.ignored), targets.deltas.shape
        (10, 10, (10, 7))
        """
        rows, indices = as_labels(self.config, boxes, classes)
        matches = self.matcher.match(rows, indices)
        code, count = self.config.coding, len(matches.positive)
        sincos = code.yaw == "sincos"

        anchors = self.layout.anchors_at(matches.positive)
        deltas = np.empty((count, rows.shape[1] + sincos), np.float32)
        coding.encode(0, count, rows.take(matches.box_index, axis=0), anchors, sincos, deltas)
        bins = max(code.direction_bins, 1)
        columns: tuple[Any, ...] = (
            matches.positive,
            indices[matches.box_index],
            matches.box_index,
            matches.iou.astype(np.float32),
            deltas,
            coding.direction_bins(deltas, anchors, sincos, code.direction_offset, bins),
            self._with_outsiders(matches.ignored) if self.config.region else matches.ignored,
        )
        if is_tensor(boxes) or is_tensor(classes):
            columns = tuple(like_input(column, boxes, classes) for column in columns)
        return Targets(self.layout.count, *columns)

    def _with_outsiders(self, ignored: Array) -> Array:
        return np.insert(self._outsiders, np.searchsorted(self._outsiders, ignored), ignored)

    @cached_property
    def _outsiders(self) -> Array:
        return np.flatnonzero(~self.layout.allowed)

    def detect(
        self,
        class_logits: ArrayOrTensor,
        box_deltas: ArrayOrTensor,
        direction_logits: ArrayOrTensor | None = None,
    ) -> Any:
        """Turn a network's output into `Detections`: threshold, top-k, decode, direction, NMS.

        Rows (N, K) give one result. Rows (B, N, K), a convolution map (B, A*K, H, W), or a list
        with the maps or rows of each level or head give a list of B results. Class scores are
        sigmoid logits with no background column. Without `direction_logits`, headings stay as
        regressed. Every class logit must be finite; of the other two, only the rows that pass
        the threshold and the top-k are read and checked.
        """
        logits = NetworkOutput(class_logits, "class_logits", self.layout)
        self.picker.check(logits)
        code = self.config.coding
        deltas = logits.beside(box_deltas, "box_deltas", code.code_size, code.extra_columns is None)
        directions = None
        if direction_logits is not None:
            if not code.direction_bins:
                raise ValueError("direction_logits were given, but coding.direction_bins is 0")
            directions = logits.beside(
                direction_logits, "direction_logits", code.direction_bins, False
            )
        frames = logits.batch_size
        # Another thread would not be on the caller's CUDA stream.
        is_on_host = not is_tensor(logits.example) or logits.example.is_cpu
        cost = frames * len(self) * len(self.config.classes) * 0.25 * is_on_host
        shares = run_split(self._detect_frames, frames, cost, logits, deltas, directions)
        found = [detections for share in shares for detections in share]
        return found if logits.is_batch else found[0]

    def _detect_frames(
        self,
        start: int,
        stop: int,
        logits: NetworkOutput,
        deltas: NetworkOutput,
        directions: NetworkOutput | None,
    ) -> list[Detections]:
        code, found = self.config.coding, []
        sincos = code.yaw == "sincos"
        for frame in range(start, stop):
            rows, classes, scores = self.picker(logits, frame, alone=logits.batch_size == 1)
            offsets, anchors = deltas.gather(frame, rows), self.layout.anchors_at(rows)
            boxes = np.empty((len(rows), offsets.shape[1] - sincos))
            coding.decode(0, len(rows), offsets, anchors, sincos, boxes)
            bins = directions.gather(frame, rows).argmax(axis=1) if directions else _NO_DIRECTIONS
            coding.settle_yaws(boxes, bins, code.direction_offset, code.direction_bins)
            found.append(self.suppress(boxes, scores, classes, logits.example))
        return found

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.layout.kinds, self.layout.allowed, self.config.matching)

    @cached_property
    def picker(self) -> CandidatePicker:
        return CandidatePicker(self.config, self.layout)

    @cached_property
    def suppress(self) -> Suppressor:
        return Suppressor(self.config)


def as_grid(config: ConfigSource | AnchorGrid) -> AnchorGrid:
    return config if isinstance(config, AnchorGrid) else AnchorGrid(config)
