"""The anchor grid: a config made ready to assign and to detect."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_indices, as_scores, as_selection, is_tensor, like_input
from ..boxes.coders import CODERS, BoxCoder
from ..boxes.devices import all_like_input
from ..config.load import ConfigSource, load_config
from ..config.schema import Config
from ..config.sections import MOST_CANDIDATES
from ..kernels.coding import settle_yaws
from ..kernels.threads import run_split
from .atss import AtssMatcher
from .candidates import CandidatePicker
from .contenders import Contenders
from .labels import as_labels, unpadded
from .layout import Layout
from .maps import OutputMap
from .matcher import Matcher
from .outputs import NetworkOutput, for_autograd, read_output
from .parts import RowPart
from .results import Detections, Matches, Overlaps, Targets
from .suppression import NO_DIRECTIONS, Found, Suppressor, as_detections


class AnchorGrid:
    """The anchors of a config: it assigns labels to them, and turns a network's output into boxes.

    A grid never changes, may be shared between threads, and pickles as its config alone.
    `len(grid)` is N, the number of anchors. An anchor's index is its row in `anchors`, and in the
    network's output.

    Parameters
    ----------
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.
    coder : BoxCoder, optional
        In place of the config's `coding`.

    Examples
    --------
    >>> grid = AnchorGrid("kitti")
    >>> len(grid), grid.maps[0].shape, grid.maps[0].anchors_per_cell
    (321408, (248, 216), 6)
    """

    config: Config
    layout: Layout
    coder: BoxCoder

    def __init__(self, config: ConfigSource, coder: BoxCoder | None = None) -> None:
        own = load_config(config)
        code = own.coding
        coder = coder or CODERS[code.yaw](
            code.extra_columns or 0, code.direction_bins, code.direction_offset
        )
        if coder.extra_columns != (code.extra_columns or 0):
            own = own.replace(coding={"extra_columns": coder.extra_columns})
        vars(self).update(config=own, layout=Layout(own), coder=coder)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("an AnchorGrid never changes; make one from `grid.config.replace()`")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config.model_dump(exclude_defaults=True), self.coder)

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
        """All (N, 7) anchors in row order, read-only. Nothing else here needs them.

        They are float32, or float64 if the range reaches past 2 km, as in a map's coordinates.
        """
        return self.layout.all_anchors()

    def anchors_at(self, rows: ArrayOrTensor) -> ArrayOrTensor:
        """Return `anchors[rows]` without building `anchors`.

        Parameters
        ----------
        rows : (K,) array or tensor of int
            Anchor indices.

        Returns
        -------
        (K, 7) array or tensor
            In metres and radians.

        Examples
        --------
        >>> AnchorGrid("kitti").anchors_at([0, 1]).shape
        (2, 7)
        """
        indices = as_selection(rows, "rows", len(self))
        return like_input(self.layout.anchors_at(indices).astype(self.layout.dtype), rows)

    @overload
    def assign(self, boxes: ArrayOrTensor) -> list[Targets]: ...
    @overload
    def assign(self, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> Targets: ...
    def assign(self, boxes: ArrayOrTensor, classes: ArrayOrTensor = None) -> Any:
        """Return one frame's training targets. This is `match`, then `encode`.

        An anchor is positive at an IoU of `positive_iou` or more, background below `negative_iou`,
        and ignored in between. By default a box's best anchors are positive too, and every box that
        overlaps an anchor of its class gets one of its own. With no boxes, every anchor is
        background.

        Parameters
        ----------
        boxes : (M, 7+) array or tensor
            In metres and radians. With no `classes`, a padded (B, M, 8+) batch as OpenPCDet has it,
            whose last column is the class from 1 up, or 0 for padding.
        classes : (M,) array, tensor or list
            Indices into the config's classes, or names.

        Returns
        -------
        Targets
            Or for a batch a list of them.

        Examples
        --------
        >>> targets = AnchorGrid("kitti").assign([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"])
        >>> len(targets.positive), len(targets.ignored), targets.deltas.shape
        (10, 10, (10, 7))
        """
        if classes is None:
            frames = [self.assign(*frame) for frame in unpadded(self.config, boxes)]
            columns = iter(all_like_input([c for own in frames for c in own[1:]], boxes))
            return [Targets(len(self), *(next(columns) for _ in own[1:])) for own in frames]
        rows, indices = as_labels(self.config, boxes, classes)
        found = self.matcher.match(rows, indices)
        own = self._encoded(
            found.positive, found.box_index, found.iou, found.ignored, rows, indices
        )
        if is_tensor(boxes) or is_tensor(classes):
            own = all_like_input(own, boxes, classes)
        return Targets(self.layout.count, *own)

    def match(self, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> Matches:
        """Return which anchor learns which box, by the config's `matching`.

        Parameters
        ----------
        boxes : (M, 7+) array or tensor
            One frame's labels, in metres and radians.
        classes : (M,) array, tensor or list
            Indices into the config's classes, or names.

        Returns
        -------
        Matches
            For `encode`.

        Examples
        --------
        >>> AnchorGrid("kitti").match([[20, 0, -1, 3.9, 1.6, 1.56, 0]], ["Car"]).iou.max().round(2)
        np.float64(0.82)
        """
        found = self.matcher.match(*as_labels(self.config, boxes, classes))
        columns = found.positive, found.box_index, found.iou.copy(), found.ignored
        return Matches(*all_like_input(columns, boxes, classes))

    def encode(self, matches: Matches, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> Targets:
        """Return the targets for `Matches`, from `match` or from a matcher of your own.

        Parameters
        ----------
        matches : Matches
            In any order. An anchor outside the config's region is ignored.
        boxes : (M, 7+) array or tensor
            One frame's labels, in metres and radians.
        classes : (M,) array, tensor or list
            Indices into the config's classes, or names.

        Returns
        -------
        Targets
            As from `assign`.

        Examples
        --------
        >>> car = [[0.16, -39.52, -1, 3.9, 1.6, 1.56, 0.5]]
        >>> AnchorGrid("kitti").encode(Matches([0], [0], [0.6]), car, ["Car"]).deltas[:, 6]
        array([0.5], dtype=float32)
        """
        rows, indices = as_labels(self.config, boxes, classes)
        positive = as_selection(matches.positive, "matches.positive", len(self))
        owners = as_indices(matches.box_index, "matches.box_index", len(positive), len(rows))
        ious = as_scores(matches.iou, "matches.iou", len(positive))
        ignored = np.sort(as_selection(matches.ignored, "matches.ignored", len(self)))
        ignored = ignored[np.diff(ignored, prepend=-1) > 0]  # far faster than `np.unique`
        distinct = positive[order := positive.argsort()]
        if not np.diff(np.sort(np.concatenate([distinct, ignored]))).all():
            raise ValueError("matches: an anchor may be positive only once, and not also ignored")
        if len(allowed := self.layout.allowed):
            order, ignored = order[allowed[distinct]], ignored[allowed[ignored]]
        own = self._encoded(positive[order], owners[order], ious[order], ignored, rows, indices)
        return Targets(len(self), *all_like_input(own, boxes, classes))

    def _encoded(
        self,
        positive: Array,
        owners: Array,
        ious: Array,
        ignored: Array,
        boxes: Array,
        classes: Array,
    ) -> Sequence[Array]:
        anchors = self.layout.anchors_at(positive)
        deltas = self.coder.encode(boxes.take(owners, axis=0), anchors).astype(np.float32)
        if self.config.region:
            ignored = np.insert(self._outsiders, np.searchsorted(self._outsiders, ignored), ignored)
        directions = self.coder.directions(deltas, anchors)
        return (
            positive,
            classes[owners],
            owners,
            ious.astype(np.float32),
            deltas,
            directions,
            ignored,
        )

    @cached_property
    def _outsiders(self) -> Array:
        return np.flatnonzero(~self.layout.allowed)

    def overlaps(self, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> Overlaps:
        """Return every pair of a box and an anchor that it meets, by the config's IoU and scope.

        Parameters
        ----------
        boxes : (M, 7+) array or tensor
            One frame's labels, in metres and radians.
        classes : (M,) array, tensor or list
            Indices into the config's classes, or names.

        Returns
        -------
        Overlaps
            In order of box.

        Examples
        --------
        >>> near = AnchorGrid("kitti").overlaps([[20, 0, -1, 0.8, 0.6, 1.7, 0]], ["Pedestrian"])
        >>> len(near.rows), near.iou.max().round(2).item()
        (40, 0.58)
        """
        pairs = self.matcher.pairs(*as_labels(self.config, boxes, classes), every_overlap=True)
        columns = pairs.boxes.astype(np.int64), pairs.rows.astype(np.int64), pairs.ious.copy()
        return Overlaps(*all_like_input(columns, boxes, classes))

    def nearest(self, boxes: ArrayOrTensor, classes: ArrayOrTensor, count: int) -> ArrayOrTensor:
        """Return the anchors nearest to each box, by the distance between centres in 3D.

        Parameters
        ----------
        boxes : (M, 7+) array or tensor
            One frame's labels, in metres and radians.
        classes : (M,) array, tensor or list
            Indices into the config's classes, or names.
        count : int
            How many of each anchor set. With the scope `pooled`, all anchors are one set.

        Returns
        -------
        (M, sets, count) int64 array or tensor
            Anchor indices; ties go to the lower. A set that does not meet the box's class gives -1.

        Examples
        --------
        >>> AnchorGrid("kitti").nearest([[0, -40, -1, 4, 2, 1.5, 0]], ["Car"], 2)
        array([[[ 0,  1],
                [-1, -1],
                [-1, -1]]])
        """
        if count not in range(1, MOST_CANDIDATES + 1):
            raise ValueError(f"count must be from 1 to {MOST_CANDIDATES}, not {count}")
        rows = self.matcher.nearest(*as_labels(self.config, boxes, classes), int(count))
        return like_input(rows, boxes, classes)

    def gather(self, output: Any, rows: ArrayOrTensor, frame: int = 0) -> ArrayOrTensor:
        """Return a network's values at some anchors. Tensors keep their gradient.

        Parameters
        ----------
        output : array, tensor or list
            One of the network's outputs, in any form that `detect` takes.
        rows : (R,) array or tensor of int
            Anchor indices.
        frame : int
            Within the batch.

        Returns
        -------
        (R, K) array or tensor
            The K values of each.

        Examples
        --------
        >>> AnchorGrid("kitti").gather(np.ones((1, 42, 248, 216)), [5, 77]).shape
        (2, 7)
        """
        values = NetworkOutput(output, "output", self.layout.maps, convert=for_autograd)
        if frame not in range(values.frames):
            raise ValueError(f"frame must be from 0 to {values.frames - 1}, not {frame}")
        indices = like_input(as_selection(rows, "rows", len(self)), values.example)
        return values.of_width(values.parts[0].width).at(frame, indices)

    @overload
    def detect(
        self,
        class_logits: Sequence[ArrayOrTensor],
        box_deltas: ArrayOrTensor,
        direction_logits: ArrayOrTensor | None = None,
        cells: ArrayOrTensor | None = None,
        frames: int | None = None,
    ) -> list[Detections]: ...
    @overload
    def detect(
        self,
        class_logits: ArrayOrTensor,
        box_deltas: ArrayOrTensor,
        direction_logits: ArrayOrTensor | None = None,
        cells: ArrayOrTensor | None = None,
        frames: int | None = None,
    ) -> Detections | list[Detections]: ...
    def detect(
        self,
        class_logits: ArrayOrTensor,
        box_deltas: ArrayOrTensor,
        direction_logits: ArrayOrTensor | None = None,
        cells: ArrayOrTensor | None = None,
        frames: int | None = None,
    ) -> Detections | list[Detections]:
        """Turn a network's output into `Detections`: threshold, top-k, decode, direction, NMS.

        Each output is (N, K) for one frame; or for a batch (B, N, K), a convolution map (B, A*K, H,
        W), or a list with one of those for each level or head. Every class logit must be finite; of
        the others, only those that pass the threshold and the top-k are read and checked.

        Parameters
        ----------
        class_logits : array, tensor or list
            Before the sigmoid, with no background column.
        box_deltas : array, tensor or list
            Offsets in the config's code.
        direction_logits : array, tensor or list, optional
            Without them, headings stay as regressed.
        cells : (C, 2) or (C, 3) array or tensor, optional
            For a sparse network, whose outputs are then (C, A*K): y and x, or for a batch frame, y
            and x. All other cells are background. With several levels, list the cells of each.
        frames : int, optional
            B, for a sparse batch.

        Returns
        -------
        Detections
            Or for a batch a list of them.

        Examples
        --------
        >>> grid = AnchorGrid("kitti")
        >>> logits = np.full((len(grid), 3), -9.0)
        >>> logits[1000, 0] = 2
        >>> grid.detect(logits, np.zeros((len(grid), 7))).scores.round(2)
        array([0.88], dtype=float32)
        """
        logits = read_output(class_logits, "class_logits", self.layout.maps, cells, frames)
        others = self.box_outputs(logits, box_deltas, direction_logits, may_have_velocity=True)
        listed = self._picker.prepare(logits, others)
        cost = 0 if listed else logits.frames * len(self) * len(self.config.classes) * 0.25
        shares = run_split(self._detect_frames, logits.frames, cost, logits, others, listed)
        found = as_detections([own for share in shares for own in share], logits.example)
        return found if logits.is_batch else found[0]

    def box_outputs(
        self, logits: NetworkOutput, deltas: Any, directions: Any, may_have_velocity: bool = False
    ) -> list[NetworkOutput]:
        """Return the offsets and any direction logits, checked against the coder."""
        output, size = logits.beside(deltas, "box_deltas"), self.coder.code_size
        # In a map, a wrong width would pass unseen as other channels.
        is_open = may_have_velocity and self.config.coding.extra_columns is None
        if is_open and type(first := output.parts[0]) is RowPart and first.width == size + 2:
            size += 2
        outputs = [output.of_width(size, "; see coding.yaw and coding.extra_columns")]
        if directions is not None:
            if not (bins := self.coder.direction_bins):
                raise ValueError("direction_logits were given, but coding.direction_bins is 0")
            outputs.append(logits.beside(directions, "direction_logits").of_width(bins))
        return outputs

    def _detect_frames(
        self,
        start: int,
        stop: int,
        logits: NetworkOutput,
        others: list[NetworkOutput],
        listed: Contenders | None,
    ) -> list[Found]:
        coder, found, maps = self.coder, [], range(len(logits.parts))
        for frame in range(start, stop):
            rows, classes, scores, values = self._picker.pick(logits, others, listed, frame, maps)
            boxes = coder.decode(values[0], self.layout.anchors_at(rows))
            bins = values[1].argmax(axis=1) if len(values) > 1 else NO_DIRECTIONS
            settle_yaws(boxes, bins, coder.direction_offset, coder.direction_bins)
            found.append(self._suppress(boxes, scores, classes))
        return found

    @cached_property
    def matcher(self) -> Matcher:
        if (rules := self.config.matching).method == "atss":
            return AtssMatcher(self.layout, rules)
        return Matcher(self.layout.priors, self.layout.allowed, rules)

    @cached_property
    def _picker(self) -> CandidatePicker:
        config, layout = self.config, self.layout
        return CandidatePicker(layout.maps, len(config.classes), config.detection, layout.allowed)

    @cached_property
    def _suppress(self) -> Suppressor:
        own = [entry.nms_threshold for entry in self.config.classes.values()]
        return Suppressor(self.config.detection, own, self.config.min_scores, self.layout.dtype)


def as_grid(config: ConfigSource | AnchorGrid) -> AnchorGrid:
    return config if isinstance(config, AnchorGrid) else AnchorGrid(config)
