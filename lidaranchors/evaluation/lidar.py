"""Average precision for any classes, all around the sensor.

By falling score, each detection takes the free label of its class that it overlaps most, if that
IoU reaches the class's threshold. AP is the exact area under the envelope of precision against
recall; equal scores enter together. Heading-weighted AP counts each true positive's share of the
precision as 1 - |yaw error| / pi.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..anchors.labels import in_range
from ..boxes.convert import wrap_angles
from ..boxes.regions import as_region, inside_region
from ..config.schema import Config
from ..config.sections import name_key
from ..datasets.bands import distance_bands, distances
from ..datasets.dataset import Dataset
from ..datasets.uncalibrated import UncalibratedResults
from ..kernels.shapes import BEV, VOLUME
from .curve import Curve
from .pairing import Pairing, pair_frames
from .result import Evaluation
from .settings import Settings

_VEHICLE_AREA = 4.0  # m²; larger classes need an IoU of 0.7, and smaller ones 0.5


class LidarEvaluation(Evaluation):
    protocol = "lidar"

    def headlines(self) -> dict[str, float]:
        mean = self.metrics["mean"]
        return {"the mean 3D AP": mean["ap_3d"], "the heading-weighted AP": mean["aph_3d"]}


def evaluate_lidar(
    labels: Dataset, detections: Dataset | UncalibratedResults, settings: Settings
) -> LidarEvaluation:
    pairing, names = _classified(pair_frames(labels, detections), settings.config)
    sized = [
        box_set.without(box_set.dataset.boxes[:, 3:6].min(axis=1) == 0, "a size is 0")
        for box_set in pairing.box_sets
    ]
    pairing = pairing._replace(labels=sized[0], detections=sized[1])
    thresholds = _thresholds(pairing, names, settings.iou_thresholds)
    bev, solid = (_View(pairing, view, thresholds, settings) for view in (BEV, VOLUME))

    counted, found = solid.labels, solid.detections
    label_distances = distances(labels.boxes)
    edges = distance_bands(float(label_distances[counted.counts].max(initial=1)))
    classes, curves = {}, {}
    for index, name in enumerate(names):
        if len(own := label_distances[counted.counts & (counted.classes == index)]):
            figures, curves[name] = _score_class(
                bev.outcomes(index), solid.outcomes(index), own, edges
            )
            classes[name] = {"iou_threshold": float(thresholds[index]), **figures}
        else:
            found = found.without(found.classes == index, f"class {name} has no labels")
    if not classes:
        raise ValueError(f"no label is left to evaluate: {counted.left_out}")
    means = {
        key: float(np.mean([c[key] for c in classes.values()]))
        for key in ("ap_bev", "ap_3d", "aph_3d")
    }
    pairing = pairing._replace(labels=counted, detections=found)
    return LidarEvaluation({"classes": classes, "mean": means}, curves, pairing, solid.label_of)


class _View:
    """The matches by one IoU, and the labels and detections that then count."""

    def __init__(self, pairing: Pairing, view: int, thresholds: Array, settings: Settings) -> None:
        (labels, detections), scores = pairing.box_sets, pairing.scores
        truth, found = labels.dataset.boxes, detections.dataset.boxes
        pairs = pairing.overlaps(truth, found, view)
        own = labels.classes[pairs.labels]
        counts = labels.counts[pairs.labels] & detections.counts[pairs.detections]
        pairs = pairs.pick(
            counts & (own == detections.classes[pairs.detections]) & (pairs.ious >= thresholds[own])
        )
        self.label_of = pairing.match(
            pairs, -scores[pairs.detections], pairs.detections, -pairs.ious
        )

        # A true positive counts where its label stands, so that no pair is split by a border.
        is_true = self.label_of >= 0
        standing = np.where(is_true[:, None], truth[self.label_of, :7], found[:, :7])
        for reason, holds in _borders(settings):
            labels = labels.without(~holds(truth), reason)
            detections = detections.without(~holds(standing), reason)
        if (point_counts := labels.dataset.point_counts) is not None:
            labels = labels.without(point_counts == 0, "holds no point")
            is_empty = is_true & (point_counts[self.label_of] == 0)
            detections = detections.without(is_empty, "matches a label that holds no point")
        is_labelled = labels.dataset.in_labelled_area(found, detections.dataset.frame_codes)
        self.labels = labels
        self.detections = detections.without(~is_true & ~is_labelled, "outside the labelled area")

        yaw_errors = np.abs(wrap_angles(found[:, 6] - standing[:, 6]))
        self._outcomes = _Outcomes(scores, is_true, distances(standing), yaw_errors)
        self._by_score = np.argsort(-scores, kind="stable")

    def outcomes(self, class_index: int) -> "_Outcomes":
        is_own = self.detections.counts & (self.detections.classes == class_index)
        rows = self._by_score[is_own[self._by_score]]
        return _Outcomes(*(column[rows] for column in self._outcomes))


def _borders(settings: Settings) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    """Yield each reason to leave out a place, with a test of which centres are within."""
    if settings.region is not None:
        yield "outside the region", partial(inside_region, as_region(settings.region))
    if settings.config is not None:
        yield "outside the config's range", partial(in_range, settings.config)


def _classified(pairing: Pairing, config: Config | None) -> tuple[Pairing, list[str]]:
    if config is not None:
        names = config.class_names
        return pairing.classified(names, lambda name: config.class_indices([name])[0]), names
    spellings: dict[str, str] = {}
    for name in itertools.chain(*(box_set.dataset.counts() for box_set in pairing.box_sets)):
        spellings.setdefault(name_key(name), name)
    places, names = dict(zip(spellings, itertools.count())), list(spellings.values())
    return pairing.classified(names, lambda name: places.get(name_key(name), -1)), names


def _thresholds(
    pairing: Pairing, names: list[str], given: float | Mapping[str, float] | None
) -> Array:
    areas, thresholds = pairing.labels.dataset.boxes[:, 3:5].prod(axis=1), np.full(len(names), 0.5)
    for index in np.unique(pairing.labels.classes[pairing.labels.counts]):
        if np.median(areas[pairing.labels.classes == index]) >= _VEHICLE_AREA:
            thresholds[index] = 0.7
    keys = [name_key(name) for name in names]
    if not isinstance(given, Mapping):
        given = {} if given is None else dict.fromkeys(names, given)
    for name, value in given.items():
        if name_key(name) not in keys or not 0 < value <= 1:
            raise ValueError(
                f"an IoU threshold must be above 0, at most 1, and for one of {', '.join(names)}; "
                f"not {value} for {name}"
            )
        thresholds[keys.index(name_key(name))] = value
    return thresholds


class _Outcomes(NamedTuple):
    """One class's detections, by falling score."""

    scores: Array
    hits: Array
    distances: Array
    yaw_errors: Array

    def band_ap(self, label_distances: Array, low: float, high: float) -> float | None:
        rows = (self.distances >= low) & (self.distances < high)
        labels = int(((label_distances >= low) & (label_distances < high)).sum())
        return Curve.of(self.scores[rows], self.hits[rows], labels).area() if labels else None


def _score_class(
    bev: _Outcomes, solid: _Outcomes, label_distances: Array, edges: Array
) -> tuple[dict[str, Any], Any]:
    count = len(label_distances)
    curves = {
        "BEV": Curve.of(bev.scores, bev.hits, count),
        "3D": Curve.of(solid.scores, solid.hits, count),
        "3D, heading-weighted": Curve.of(
            solid.scores, solid.hits, count, 1 - solid.yaw_errors / math.pi
        ),
    }
    recall, precision, scores = curves["3D"]
    f1 = curves["3D"].f1()
    at_best = {"f1": f1, "score_threshold": scores, "precision": precision, "recall": recall}
    figures = {
        "labels": count,
        "detections": len(solid.scores),
        **dict(zip(("ap_bev", "ap_3d", "aph_3d"), map(Curve.area, curves.values()), strict=True)),
        "flipped": float((bev.yaw_errors[bev.hits] > math.pi / 2).mean())
        if bev.hits.any()
        else None,
        "best_f1": {k: float(v[f1.argmax()]) for k, v in at_best.items()} if f1.any() else None,
        "by_distance": [
            {
                "from": low,
                "to": high,
                "ap_bev": bev.band_ap(label_distances, low, high),
                "ap_3d": solid.band_ap(label_distances, low, high),
            }
            for low, high in itertools.pairwise(edges.tolist())
        ],
    }
    return figures, {name: curve[:2] for name, curve in curves.items()}
