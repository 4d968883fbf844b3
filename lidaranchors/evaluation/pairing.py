"""Labels and detections, lined up frame by frame, with a record of every box left out."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..datasets.dataset import Dataset
from ..kernels.evaluation import take_in_turn
from ..kernels.iou import pairs_by_frame
from ..kernels.shapes import to_shapes


class Side:
    """The labels, or the detections."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.classes = np.zeros(len(dataset.name_codes), np.int64)
        self.counts = np.ones(len(dataset.name_codes), bool)  # whether each box does
        self.left_out: Counter[str] = Counter()

    def leave_out(self, rows: Array, reason: str) -> None:
        """Stop counting the boxes flagged in `rows`. A box has only its first reason."""
        if count := int((rows & self.counts).sum()):
            self.left_out[reason] += count
            self.counts &= ~rows

    def classify(self, class_of: Callable[[str], int]) -> None:
        """Give each box its class, and leave out those for which `class_of` gives -1."""
        indices = [class_of(name) for name in self.dataset.class_names]
        self.classes = np.array(indices, np.int64)[self.dataset.name_codes]
        for code, name in enumerate(self.dataset.class_names):
            if indices[code] < 0:
                self.leave_out(self.dataset.name_codes == code, f"class {name} is not evaluated")


class Pairs(NamedTuple):
    labels: Array
    detections: Array
    ious: Array

    def pick(self, rows: Array) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


class Pairing:
    def __init__(self, labels: Dataset, detections: Dataset) -> None:
        self.notes: list[str] = []
        if len(labels.name_codes) == 0:
            raise ValueError("there are no labels to evaluate against")
        known = set(labels.ids)
        unknown = [name for name in detections.ids if name not in known]
        if unknown and len(unknown) == len(detections):
            raise ValueError(
                f"the detections' frames (such as {unknown[0]!r}) are not among the labels' "
                f"(such as {labels.ids[0]!r})"
            )
        self.labels, self.detections = Side(labels), Side(detections.on_frames(labels.ids))
        if strays := len(detections.name_codes) - len(self.detections.counts):
            self.detections.left_out["frame is not among the labels"] = strays
            some = ", ".join(unknown[:3]) + ", ..." * (len(unknown) > 3)
            self.notes.append(f"Detections are for frames that the labels lack: {some}.")
        if (absent := len(labels) - len(detections) + len(unknown)) > len(labels) / 4:
            self.notes.append(
                f"{absent:,} of the {len(labels):,} frames have no detections, and their labels "
                "count as missed. If the detector was not run on them, give a split."
            )
        scores = self.detections.dataset.scores
        self.scores = np.ones(len(self.detections.counts)) if scores is None else scores
        if scores is None and len(self.scores):
            self.notes.append("The detections have no scores, so all count as equally sure.")

    def check_classes(self, names: list[str]) -> None:
        """Name the classes that one side lacks, and refuse if the two have none in common."""
        have = [
            set(side.classes[side.classes >= 0].tolist()) for side in (self.labels, self.detections)
        ]
        if not have[0] or (len(self.scores) and not have[0] & have[1]):
            theirs = (
                ", ".join(side.dataset.counts()) or "none"
                for side in (self.labels, self.detections)
            )
            raise ValueError(
                "no class is in both the labels ({:.200}) and the detections ({:.200}), among "
                "those evaluated ({:.200})".format(*theirs, ", ".join(names))
            )
        for missing, side in ((have[0] - have[1], "detections"), (have[1] - have[0], "labels")):
            if missing:
                self.notes.append(
                    f"No {side} are of class {', '.join(names[k] for k in sorted(missing))}."
                )

    def overlaps(self, label_boxes: Array, detection_boxes: Array, view: int) -> Pairs:
        """Return the pairs of one frame whose bounds meet, by rising label."""
        labels = to_shapes(label_boxes, view), self.labels.dataset.starts
        return Pairs(
            *pairs_by_frame(
                *labels, to_shapes(detection_boxes, view), self.detections.dataset.starts
            )
        )

    def match(self, pairs: Pairs, *keys: Array) -> Array:
        """Serve pairs in the order of `keys`, the first foremost; return each detection's label."""
        order = np.lexsort((pairs.labels, *reversed(keys)))
        counts = len(self.scores), len(self.labels.counts)
        return take_in_turn(pairs.detections[order], pairs.labels[order], *counts)
