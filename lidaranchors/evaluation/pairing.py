"""Labels and detections lined up frame by frame, and a record of every box that is left out."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.arrays import plain
from ..datasets.aligning import align
from ..datasets.dataset import Dataset
from ..datasets.uncalibrated import UncalibratedResults
from ..kernels.evaluation import take_in_turn
from ..kernels.iou import pairs_by_frame
from ..kernels.shapes import to_shapes


class BoxSet(NamedTuple):
    """The labels, or the detections."""

    dataset: Dataset
    classes: Array
    counts: Array  # whether each box does
    left_out: Mapping[str, int]  # how many do not, by reason

    @classmethod
    def of(cls, dataset: Dataset) -> "BoxSet":
        count = len(dataset.boxes)
        return cls(dataset, np.zeros(count, np.int64), np.ones(count, bool), {})

    def without(self, rows: Array, reason: str) -> "BoxSet":
        """Return this set less the boxes flagged in `rows`. A box has only its first reason."""
        if not (count := int((rows & self.counts).sum())):
            return self
        left_out = {**self.left_out, reason: self.left_out.get(reason, 0) + count}
        return self._replace(counts=self.counts & ~rows, left_out=left_out)

    def classified(self, class_of: Callable[[str], int]) -> "BoxSet":
        """Return this set with each box's class, less those for which `class_of` gives -1."""
        names, codes = self.dataset.class_names, self.dataset.name_codes
        indices = [class_of(name) for name in names]
        box_set = self._replace(classes=np.array(indices, np.int64)[codes])
        for code, name in enumerate(names):
            if indices[code] < 0:
                box_set = box_set.without(codes == code, f"class {name} is not evaluated")
        return box_set


class Pairs(NamedTuple):
    labels: Array
    detections: Array
    ious: Array

    def pick(self, rows: Array) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


class Pairing(NamedTuple):
    labels: BoxSet
    detections: BoxSet  # on the labels' frames
    scores: Array
    frame_order: Array  # for each of those frames, its index among the detections as given
    notes: tuple[str, ...]
    names: Sequence[str] = ()  # of the classes

    @property
    def box_sets(self) -> tuple[BoxSet, BoxSet]:
        return self.labels, self.detections

    def noting(self, *notes: str) -> "Pairing":
        return self._replace(notes=(*self.notes, *notes))

    def classified(self, names: list[str], class_of: Callable[[str], int]) -> "Pairing":
        """Name the classes that one set lacks, and refuse if the two have none in common."""
        box_sets = self.labels.classified(class_of), self.detections.classified(class_of)
        have = [
            set(np.flatnonzero(np.bincount(box_set.classes + 1)[1:]).tolist())
            for box_set in box_sets
        ]
        if not have[0] or (len(self.scores) and not have[0] & have[1]):
            theirs = (", ".join(box_set.dataset.counts()) or "none" for box_set in box_sets)
            raise ValueError(
                "no class is in both the labels ({:.200}) and the detections ({:.200}), among "
                "those evaluated ({:.200})".format(*theirs, ", ".join(names))
            )
        notes = [
            f"No {side} are of class {', '.join(names[k] for k in sorted(missing))}."
            for missing, side in (
                (have[0] - have[1], "detections"),
                (have[1] - have[0], "labels"),
            )
            if missing
        ]
        return self._replace(labels=box_sets[0], detections=box_sets[1], names=names).noting(*notes)

    def overlaps(self, label_boxes: Array, detection_boxes: Array, view: int) -> Pairs:
        """Return the pairs of one frame whose bounds meet, by rising label."""
        starts = self.labels.dataset.starts, self.detections.dataset.starts
        return Pairs(*overlaps_by_frame(label_boxes, starts[0], detection_boxes, starts[1], view))

    def match(self, pairs: Pairs, *keys: Array) -> Array:
        """Serve pairs in the order of `keys`, the first foremost; return each detection's label."""
        order = np.lexsort((pairs.labels, *reversed(keys)))
        counts = len(self.scores), len(self.labels.counts)
        return take_in_turn(pairs.detections[order], pairs.labels[order], *counts)


def overlaps_by_frame(
    a: Array, a_starts: Array, b: Array, b_starts: Array, view: int
) -> tuple[Array, Array, Array]:
    """Return the rows in `a` and `b`, and the IoU, of boxes of one frame whose bounds meet."""
    first, second = to_shapes(plain(a), view), to_shapes(plain(b), view)
    return pairs_by_frame(first, a_starts.copy(), second, b_starts.copy())


def pair_frames(labels: Dataset, detections: Dataset | UncalibratedResults) -> Pairing:
    if len(labels.boxes) == 0:
        raise ValueError("there are no labels to evaluate against")
    found, given = align(detections, labels)
    known, notes = set(labels.ids), []
    unknown = [name for name in given.ids if name not in known]
    box_set = BoxSet.of(found)
    if strays := len(given.boxes) - len(found.boxes):
        box_set = box_set._replace(left_out={"frame is not among the labels": strays})
        some = ", ".join(unknown[:3]) + ", ..." * (len(unknown) > 3)
        notes.append(f"Detections are for frames that the labels lack: {some}.")
    if (absent := len(labels) - len(given) + len(unknown)) > len(labels) / 4:
        notes.append(
            f"{absent:,} of the {len(labels):,} frames have no detections, and their labels "
            "count as missed. If the detector was not run on them, give a split."
        )
    if found.scores is None and len(found.boxes):
        notes.append("The detections have no scores, so all count as equally sure.")
    scores = np.ones(len(found.boxes)) if found.scores is None else found.scores.copy()
    indices = {name: k for k, name in enumerate(given.ids)}
    order = np.array([indices.get(name, -1) for name in labels.ids])
    return Pairing(BoxSet.of(labels), box_set, scores, order, tuple(notes))
