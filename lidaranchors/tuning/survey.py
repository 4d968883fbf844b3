"""Runs a grid's real matching over a whole dataset, and keeps what became of each box."""

import itertools
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..anchors.labels import in_range
from ..anchors.matcher import Matcher
from ..boxes.coders import BoxCoder
from ..boxes.convert import wrap_angles
from ..datasets.chunks import chunks_of
from ..datasets.dataset import Dataset
from ..datasets.folders import with_progress
from ..kernels.threads import get_num_threads, run_split

OUTCOMES = ("matched", "forced", "unmatched", "out_of_range")
MATCHED, FORCED, UNMATCHED, OUT_OF_RANGE = range(4)
_AT_ONCE = 128  # boxes; a huge one ties with a great many anchors


class Survey(NamedTuple):
    """One entry per box of the dataset, but for the last."""

    classes: Array  # -1 outside the config
    outcomes: Array  # indices into OUTCOMES
    positives: Array
    best_iou: Array  # by the config's matching IoU
    best_bev: Array
    best_3d: Array
    delta_sums: Array  # (classes, 2, 7): the sums of the positives' offsets, and of their squares


def survey(grid: AnchorGrid, dataset: Dataset) -> Survey:
    count, config = len(dataset.boxes), grid.config
    found = Survey(
        dataset.classes_in(config),
        np.full(count, OUT_OF_RANGE, np.int8),
        np.zeros(count, np.int32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
        np.zeros((len(config.classes), 2, 7)),
    )
    columns = {config.matching.iou: [found.best_iou]}
    columns.setdefault("bev", []).append(found.best_bev)
    columns.setdefault("3d", []).append(found.best_3d)
    finders = [BestIou(grid, iou) for iou in columns]

    def work(first: int, last: int, batch: list[Array]) -> list[Array]:
        sums = []
        for starts in batch[first:last]:
            part = slice(starts[0], starts[-1])
            counts = (found.classes[part] >= 0) & in_range(config, dataset.boxes[part])
            rows = starts[0] + np.flatnonzero(counts)
            boxes = np.ascontiguousarray(dataset.boxes[rows, :7])
            sums.append(_match(grid, boxes, rows, np.searchsorted(rows, starts), found))
            for best_iou, targets in zip(finders, columns.values(), strict=True):
                best = best_iou(boxes, found.classes[rows])
                for column in targets:
                    column[rows] = best
        return sums

    chunks, step = chunks_of(dataset), 4 * get_num_threads()
    for batch in with_progress(
        [chunks[k : k + step] for k in range(0, len(chunks), step)], "Matching"
    ):
        for sums in itertools.chain(*run_split(work, len(batch), 1e7 * len(batch), batch)):
            found.delta_sums[...] += sums
    return found


class BestIou:
    """Finds each box's best IoU, of the sort named, with the anchors that its class meets."""

    def __init__(self, grid: AnchorGrid, iou: str) -> None:
        priors = grid.layout.priors.copy()
        priors["negative_iou"], priors["min_forced_iou"] = 1.0, 0.0  # so that only the best pair up
        self._matcher = Matcher(
            priors, grid.layout.allowed, grid.config.matching.model_copy(update={"iou": iou})
        )

    def __call__(self, boxes: Array, classes: Array) -> Array:
        best = np.zeros(len(boxes))
        for start in range(0, len(boxes), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            pairs = self._matcher.pairs(boxes[part], classes[part])
            edges = np.searchsorted(pairs.boxes, np.arange(_AT_ONCE + 1, dtype=np.int32))
            met = np.flatnonzero(edges[:-1] < edges[1:])
            best[start + met] = np.maximum.reduceat(pairs.ious, edges[met])
        return best


def _match(grid: AnchorGrid, boxes: Array, rows: Array, starts: Array, found: Survey) -> Array:
    """Fill in the outcomes of `rows`, and return their share of `delta_sums`."""
    classes = found.classes[rows]
    parts = [np.empty((0, 3), np.int64), *grid.matcher.match_frames(boxes, classes, starts)]
    owners, anchor_rows, passes = np.concatenate(parts, dtype=np.int64).T.copy()

    found.positives[rows] = counts = np.bincount(owners, minlength=len(rows))
    reached = np.bincount(owners, passes, len(rows)) > 0
    found.outcomes[rows] = np.select([reached, counts > 0], [MATCHED, FORCED], UNMATCHED)

    deltas = BoxCoder().encode(boxes.take(owners, axis=0), grid.layout.anchors_at(anchor_rows))
    deltas[:, 6] = wrap_angles(deltas[:, 6], np.pi)  # the direction bin takes care of half turns
    owner_classes, size = classes[owners], len(found.delta_sums)
    sums = [[np.bincount(owner_classes, d**power, size) for d in deltas.T] for power in (1, 2)]
    return np.moveaxis(np.array(sums), 2, 0)
