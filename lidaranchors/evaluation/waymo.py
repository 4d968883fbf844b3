"""Waymo's AP and APH, at both levels, by class and by range."""

import math
from typing import Any

import numpy as np

from ..aliases import Array
from ..boxes.convert import wrap_angles
from ..boxes.points import count_points
from ..datasets.dataset import Dataset
from ..datasets.folders import with_progress
from ..datasets.formats.waymo import TYPES, type_of
from ..datasets.uncalibrated import UncalibratedResults
from ..kernels.shapes import VOLUME
from ..kernels.sorting import stable_order
from ..kernels.waymo import area_under, match_as_they_come
from .pairing import Pairing, Pairs, pair_frames
from .result import Curves, Evaluation
from .settings import Settings

_CLASSES = list(TYPES[1:])
_THRESHOLDS = np.array([0.7, 0.5, 0.5, 0.5])
_CUTOFFS = (np.arange(101) * 0.01).astype(np.float32)  # it holds scores as float32
RANGES = {"0-30": 0, "30-50": 30, "50+": 50}
LEVELS = ("L1", "L2")
_MOST_POINTS_AT_LEVEL_2 = 5
_LEAST_SIDE = 0.01  # a thinner box overlaps nothing


class WaymoEvaluation(Evaluation):
    protocol = "waymo"

    def headlines(self) -> dict[str, float]:
        mean = self.metrics["mean"]["L2"]
        return {f"100 x the mean {key.upper()} at level 2": 100 * mean[key] for key in mean}


def evaluate_waymo(
    labels: Dataset, detections: Dataset | UncalibratedResults, settings: Settings
) -> WaymoEvaluation:
    settings.require_defaults(WaymoEvaluation.protocol)
    pairing = pair_frames(_with_empty_frames(labels, detections), detections)
    pairing, is_hard = _with_levels(pairing.classified(_CLASSES, lambda name: type_of(name) - 1))
    if len(pairing.scores) and not 0 <= pairing.scores.min() <= pairing.scores.max() <= 1:
        pairing = pairing.noting("Some scores lie outside 0 to 1, where Waymo's cutoffs are.")
    scorer, (truth, found) = _Scorer(pairing, is_hard), pairing.box_sets
    whole, label_of = scorer.curves(truth.classes, found.classes, len(_CLASSES))
    bands = [
        box_set.classes * len(RANGES) + _bands(box_set.dataset.boxes)
        for box_set in pairing.box_sets
    ]
    banded, _ = scorer.curves(bands[0], bands[1], len(_CLASSES) * len(RANGES))

    classes = dict(zip(_CLASSES, map(_figures, whole), strict=True))
    by_range = iter(map(_figures, banded))
    ranges = {name: {band: next(by_range) for band in RANGES} for name in _CLASSES}
    present = [_CLASSES[k] for k in np.flatnonzero(np.bincount(truth.classes[truth.counts]))]
    ranked = [name for name in present if name != "Sign"] or _CLASSES
    mean = {
        level: {
            key: float(np.mean([classes[n][level][key] for n in ranked])) for key in ("ap", "aph")
        }
        for level in LEVELS
    }
    curves: Curves = {
        name: {
            f"{key} {level}": (own[k, 0][own[k, 0] > 0], own[k, row][own[k, 0] > 0])
            for k, level in enumerate(LEVELS)
            for row, key in ((1, "AP"), (2, "APH"))
        }
        for name, own in zip(_CLASSES, whole, strict=True)
        if name in present
    }
    if (in_zone := found.dataset.in_no_label_zone) is not None:
        found = found.without(in_zone & (label_of < 0), "overlaps a no-label zone")
    metrics = {"classes": classes, "mean": mean, "ranges": ranges}
    return WaymoEvaluation(metrics, curves, pairing._replace(detections=found), label_of)


def _with_empty_frames(labels: Dataset, detections: Dataset | UncalibratedResults) -> Dataset:
    """Waymo's file has no trace of a frame with no labels, but detections there are false."""
    if labels.difficulties is None or labels.sequences is None:
        return labels
    known, drives = set(labels.ids), set(labels.sequences.tolist()) - {""}
    more = [own for own in detections.ids if own not in known and own.rpartition("/")[0] in drives]
    return labels.on_frames([*labels.ids, *more]) if more else labels


def _with_levels(pairing: Pairing) -> tuple[Pairing, Array]:
    """Leave out the labels that hold no point, and flag those of level 2."""
    labels = pairing.labels.dataset
    if (counts := labels.point_counts) is None:
        counts = np.full(len(labels.boxes), -1)
        for frame in with_progress([own for own in labels if own.has_points], "Counting points"):
            counts[frame.rows] = count_points(frame.points(), frame.boxes)
    if (counts < 0).any():
        note = f"{(counts < 0).sum():,} labels have no point count, and are taken to be of level 1."
        pairing = pairing.noting(note)
    is_hard = (counts >= 0) & (counts <= _MOST_POINTS_AT_LEVEL_2)
    if labels.difficulties is not None:
        is_hard = np.where(labels.difficulties > 0, labels.difficulties > 1, is_hard)
    return pairing._replace(labels=pairing.labels.without(counts == 0, "holds no point")), is_hard


def _bands(boxes: Array) -> Array:
    squares = np.einsum("nk,nk->n", boxes[:, :3], boxes[:, :3])
    return np.sum([squares >= start**2 for start in RANGES.values()], axis=0) - 1


def _is_solid(boxes: Array) -> Array:
    return np.minimum(np.minimum(boxes[:, 3], boxes[:, 4]), boxes[:, 5]) > _LEAST_SIDE


def _figures(curves: Array) -> dict[str, Any]:
    return {
        level: {"ap": area_under(precisions, recalls), "aph": area_under(weighted, recalls)}
        for level, (recalls, precisions, weighted) in zip(LEVELS, curves, strict=True)
    }


class _Scorer:
    def __init__(self, pairing: Pairing, is_hard: Array) -> None:
        self._labels, self._detections = labels, detections = pairing.box_sets
        truth, found = labels.dataset.boxes, detections.dataset.boxes
        # The highest cutoff that each detection reaches, or -1.
        scores = pairing.scores.clip(-1, 1).astype(np.float32)
        nearest = np.rint(100 * scores).clip(0).astype(np.int64)
        self._slots = nearest - (scores < _CUTOFFS[nearest])
        self._counts, self._is_hard = detections.counts & (self._slots >= 0), is_hard
        # Frame by frame, so that the matching stays in the cache.
        keys = detections.dataset.frame_codes * 128 + 100 - self._slots
        self._by_score = stable_order(keys.astype(np.int32)).astype(np.int64)
        in_zone = detections.dataset.in_no_label_zone
        self._can_be_false = self._counts if in_zone is None else self._counts & ~in_zone

        pairs = pairing.overlaps(truth, found, VOLUME)
        least = np.where(labels.counts & _is_solid(truth), _THRESHOLDS[labels.classes], np.inf)
        counts = (pairs.ious >= least[pairs.labels]) & (self._counts & _is_solid(found))[
            pairs.detections
        ]
        rows = np.flatnonzero(counts)
        self._pairs: Pairs = pairs.pick(rows[stable_order(pairs.detections[rows].astype(np.int32))])

    def curves(self, label_groups: Array, groups: Array, count: int) -> tuple[Array, Array]:
        """Match within groups; return their curves, and each detection's label at cutoff 0.

        The curves are (groups, levels, 3, cutoffs): recall, precision, and that by heading.
        """
        is_own = label_groups[self._pairs.labels] == groups[self._pairs.detections]
        pairs = self._pairs.pick(np.flatnonzero(is_own))
        sizes = np.bincount(pairs.detections, minlength=len(groups))
        order = self._by_score[sizes[self._by_score] > 0]
        weights = np.round(pairs.ious * 1e6).astype(np.int64)
        held, changes = match_as_they_come(
            np.r_[0, sizes.cumsum()], pairs.labels, weights, order, len(label_groups)
        )

        def from_cutoff(rows: Array, values: Array | None = None) -> Array:
            """Sum, for each group and cutoff, the `values` of the detections that reach it."""
            places = groups[rows] * len(_CUTOFFS) + self._slots[rows]
            sums = np.bincount(places, values, count * len(_CUTOFFS)).reshape(count, -1)
            return sums[:, ::-1].cumsum(axis=1)[:, ::-1]

        newcomers, moved, signs = changes[:, 0], pairs.pick(changes[:, 1]), changes[:, 2]
        truth, found = self._labels.dataset.boxes, self._detections.dataset.boxes
        turns = np.abs(wrap_angles(truth[moved.labels, 6] - found[moved.detections, 6]))
        true, headings = (
            from_cutoff(newcomers, signs),
            from_cutoff(newcomers, signs * (1 - turns / math.pi)),
        )
        saved = from_cutoff(newcomers, signs * self._can_be_false[moved.detections])
        claimed = np.maximum(true + from_cutoff(np.flatnonzero(self._can_be_false)) - saved, 1)

        curves = np.empty((count, len(LEVELS), 3, len(_CUTOFFS)))
        curves[:, :, 1], curves[:, :, 2] = (true / claimed)[:, None], (headings / claimed)[:, None]
        # A match is true at both levels, but only a label of the level is missed.
        for level, due in enumerate((self._labels.counts & ~self._is_hard, self._labels.counts)):
            totals = np.bincount(label_groups[due], minlength=count)[:, None]
            missed = totals - from_cutoff(newcomers, signs * due[moved.labels])
            curves[:, level, 0] = true / np.maximum(true + missed, 1)
        label_of = np.full(len(groups), -1)
        label_of[pairs.detections[held[held >= 0]]] = np.flatnonzero(held >= 0)
        return curves, label_of
