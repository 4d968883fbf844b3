"""Whether the detections follow another convention than the labels."""

import numpy as np

from ..aliases import Array
from ..datasets.convention import METRES, Convention
from ..datasets.dataset import Dataset
from ..datasets.readings import Stated, turned
from ..kernels.shapes import VOLUME
from .pairing import Pairing, overlaps_by_frame

_MOST_FRAMES, _MOST_A_FRAME = 40, 12
_FAIR_AGREEMENT = 0.3


def better_convention(pairing: Pairing, detections: Dataset) -> Convention | None:
    """Return the reading of the `detections` by which the surest meet their labels far better."""
    labels = pairing.labels.dataset
    indices = np.flatnonzero((np.diff(labels.starts) > 0) & (np.diff(detections.starts) > 0))
    if len(indices) == 0:
        return None
    indices = indices[:: len(indices) // _MOST_FRAMES + 1]
    labels = labels.select(indices)
    stated = Stated.of(_surest(detections.select(indices), labels))

    def agreement(convention: Convention) -> float:
        return _agreement(labels, stated.dataset, stated.boxes(convention))

    def nearness(convention: Convention) -> float:
        return _nearness(labels, stated.dataset, stated.boxes(convention))

    start = stated.declared
    tried = {own: agreement(own) for own in stated.shapes(start)}
    if max(tried.values()) < _FAIR_AGREEMENT:
        units = (start.changed(units=own) for own in METRES)
        placements = [own for unit in units for own in stated.placements(unit)]
        for placement in sorted(placements, key=nearness, reverse=True)[:2]:
            tried |= {own: agreement(own) for own in stated.shapes(placement)}
    half_turns = [turned(own, 180) for own in sorted(tried, key=tried.__getitem__)[-8:]]
    tried |= {own: agreement(own) for own in half_turns}
    best = max(tried, key=lambda own: tried[own] * (1 - 0.015 * len(own.changes_from(start))))
    # A detector that guesses headings gains a little from a half turn, by chance.
    needed = 1.3 if best == turned(start, 180) else 1.08
    return best if tried[best] > max(needed * tried[start], 0.1) else None


def _surest(detections: Dataset, labels: Dataset) -> Dataset:
    """Keep in each frame as many as it has labels."""
    frames = detections.frame_codes
    scores = np.zeros(len(frames)) if detections.scores is None else detections.scores
    ranks = np.lexsort((-scores, frames)).argsort() - detections.starts[frames]
    return detections.filter(ranks < np.minimum(np.diff(labels.starts), _MOST_A_FRAME)[frames])


def _agreement(labels: Dataset, detections: Dataset, boxes: Array) -> float:
    """The mean best 3D IoU, of which a box that faces backwards gets only a part."""
    own, rows, ious = overlaps_by_frame(
        labels.boxes[:, :7], labels.starts, boxes[:, :7], detections.starts, VOLUME
    )
    best = np.zeros(len(boxes))
    np.maximum.at(best, rows, ious * (0.85 + 0.15 * np.cos(labels.boxes[own, 6] - boxes[rows, 6])))
    return float(best.mean())


def _nearness(labels: Dataset, detections: Dataset, boxes: Array) -> float:
    """The same, by centres alone."""
    side = 2 * float(np.median(labels.boxes[:, 3:6]))

    def cubes(own: Array) -> Array:
        return own[:, :7] * [1, 1, 1, 0, 0, 0, 0] + [0, 0, 0, side, side, side, 0]

    return _agreement(labels.replace(boxes=cubes(labels.boxes)), detections, cubes(boxes))
