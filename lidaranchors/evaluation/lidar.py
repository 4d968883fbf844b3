"""Average precision for any classes, all around the sensor.

By falling score, each detection takes the free label of its class that it overlaps most, if that
IoU reaches the class's threshold. AP is the exact area under the envelope of precision against
recall; equal scores enter together. Heading-weighted AP counts each true positive's share of the
precision as 1 - |yaw error| / pi.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.convert import wrap_angles
from ..boxes.regions import as_region, inside_region
from ..config.schema import Config
from ..config.sections import name_key
from ..datasets.bands import distance_bands, distances
from ..kernels.shapes import BEV, VOLUME
from .pairing import Pairing
from .result import Evaluation

_VEHICLE_AREA = 4.0  # m²; larger classes need an IoU of 0.7, and smaller ones 0.5


class _Curve(NamedTuple):
    recall: Array
    precision: Array
    scores: Array

    @classmethod
    def of(cls, scores: Array, hits: Array, labels: int, weights: Array | None = None) -> "_Curve":
        """`scores` must fall."""
        ends = np.flatnonzero(np.r_[scores[1:] != scores[:-1], True][: len(scores)])
        credit = np.cumsum(hits if weights is None else hits * weights)[ends]
        return cls(np.cumsum(hits)[ends] / max(labels, 1), credit / (ends + 1), scores[ends])

    def area(self) -> float:
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return round(100 * float(np.diff(self.recall, prepend=0) @ envelope), 10)


def evaluate_lidar(
    pairing: Pairing,
    config: Config | None,
    iou_thresholds: float | Mapping[str, float] | None,
    region: Any,
) -> Evaluation:
    labels, detections = pairing.labels, pairing.detections
    names = _classify(pairing, config)
    pairing.check_classes(names)
    truth, found = labels.dataset.boxes, detections.dataset.boxes
    for side in (labels, detections):
        side.leave_out(side.dataset.boxes[:, 3:6].min(axis=1) == 0, "a size is 0")
    thresholds = _thresholds(pairing, names, iou_thresholds)

    matches = {}
    for key, view in (("bev", BEV), ("3d", VOLUME)):
        pairs = pairing.overlaps(truth, found, view)
        own = labels.classes[pairs.labels]
        counts = labels.counts[pairs.labels] & detections.counts[pairs.detections]
        pairs = pairs.pick(
            counts & (own == detections.classes[pairs.detections]) & (pairs.ious >= thresholds[own])
        )
        matches[key] = pairing.match(
            pairs, -pairing.scores[pairs.detections], pairs.detections, -pairs.ious
        )
    # A true positive counts where its label stands, so that no pair is split by a border.
    standing = {
        key: np.vstack([found[:, :7], truth[:, :7]])[
            np.where(taken >= 0, taken + len(found), np.arange(len(found)))
        ]
        for key, taken in matches.items()
    }
    counted = dict.fromkeys(matches, detections.counts.copy())
    if region is not None:
        polygon = as_region(region)
        counted = {key: counted[key] & inside_region(polygon, standing[key]) for key in matches}
        labels.leave_out(~inside_region(polygon, truth), "outside the region")
        detections.leave_out(~counted["3d"], "outside the region")

    edges = distance_bands(float(distances(truth)[labels.counts].max(initial=1)))
    by_score, classes, curves = np.argsort(-pairing.scores, kind="stable"), {}, {}
    for index, name in enumerate(names):
        label_distances = distances(truth[labels.counts & (labels.classes == index)])
        rows = {
            key: by_score[(counted[key] & (detections.classes == index))[by_score]]
            for key in matches
        }
        if len(label_distances):
            outcomes = {
                key: _Outcomes(
                    pairing.scores[own],
                    matches[key][own] >= 0,
                    distances(standing[key][own]),
                    np.abs(wrap_angles(found[own, 6] - standing[key][own, 6])),
                )
                for key, own in rows.items()
            }
            figures, curves[name] = _score_class(
                outcomes["bev"], outcomes["3d"], label_distances, edges
            )
            classes[name] = {"iou_threshold": float(thresholds[index]), **figures}
        else:
            detections.leave_out(detections.classes == index, f"class {name} has no labels")
    if not classes:
        raise ValueError(f"no label is left to evaluate: {dict(labels.left_out)}")
    means = {
        key: float(np.mean([c[key] for c in classes.values()]))
        for key in ("ap_bev", "ap_3d", "aph_3d")
    }
    return Evaluation("lidar", {"classes": classes, "mean": means}, curves, pairing, matches["3d"])


def _classify(pairing: Pairing, config: Config | None) -> list[str]:
    sides = pairing.labels, pairing.detections
    spellings: dict[str, str] = {}
    for name in itertools.chain(*(side.dataset.counts() for side in sides)):
        spellings.setdefault(name_key(name), name)
    places = dict(zip(spellings, itertools.count()))
    for side in sides:
        side.classify(
            lambda name: (
                config.class_indices([name])[0] if config else places.get(name_key(name), -1)
            )
        )
    return config.class_names if config else list(spellings.values())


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
        return _Curve.of(self.scores[rows], self.hits[rows], labels).area() if labels else None


def _score_class(
    bev: _Outcomes, solid: _Outcomes, label_distances: Array, edges: Array
) -> tuple[dict[str, Any], Any]:
    count = len(label_distances)
    curves = {
        "BEV": _Curve.of(bev.scores, bev.hits, count),
        "3D": _Curve.of(solid.scores, solid.hits, count),
        "3D, heading-weighted": _Curve.of(
            solid.scores, solid.hits, count, 1 - solid.yaw_errors / math.pi
        ),
    }
    recall, precision, scores = curves["3D"]
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    at_best = {"f1": f1, "score_threshold": scores, "precision": precision, "recall": recall}
    figures = {
        "labels": count,
        "detections": len(solid.scores),
        **dict(zip(("ap_bev", "ap_3d", "aph_3d"), map(_Curve.area, curves.values()), strict=True)),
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
