"""nuScenes' detection metrics: mAP by centre distance, five error terms, and NDS.

With nuScenes' own tables, all is measured in the global frame, as in the devkit. Other labels
are taken as they are, with the sensor as the ego.
"""

import math
from typing import Any

import numpy as np

from ..aliases import Array
from ..boxes.convert import wrap_angles
from ..config.sections import name_key
from ..datasets.formats.nuscenes import global_boxes
from ..kernels.iou import pairs_by_frame
from ..kernels.shapes import UNROTATED, VOLUME, to_shapes
from .pairing import Pairing, Side
from .result import Curves, Evaluation

# Each class's range in metres, and the categories that it covers.
_CLASSES = {
    "car": (50, "vehicle.car"),
    "truck": (50, "vehicle.truck"),
    "bus": (50, "vehicle.bus.bendy", "vehicle.bus.rigid"),
    "trailer": (50, "vehicle.trailer"),
    "construction_vehicle": (50, "vehicle.construction"),
    "pedestrian": (
        40,
        *(
            f"human.pedestrian.{kind}"
            for kind in ("adult", "child", "construction_worker", "police_officer")
        ),
    ),
    "motorcycle": (40, "vehicle.motorcycle"),
    "bicycle": (40, "vehicle.bicycle"),
    "traffic_cone": (30, "movable_object.trafficcone"),
    "barrier": (30, "movable_object.barrier"),
}
_INDEX = {
    label: k for k, (name, entry) in enumerate(_CLASSES.items()) for label in (name, *entry[1:])
}
_RACK = "static_object.bicycle_rack"
ERRORS = ("trans_err", "scale_err", "orient_err", "vel_err", "attr_err")
_WITHOUT = {"traffic_cone": ERRORS[2:], "barrier": ERRORS[3:]}
_DISTANCES, _ERROR_DISTANCE = (0.5, 1.0, 2.0, 4.0), 2.0
_MOST_A_SAMPLE = 500
_RECALLS, _FIRST_SLOT, _LEAST_PRECISION = np.linspace(0, 1, 101), 11, 0.1


def evaluate_nuscenes(pairing: Pairing) -> Evaluation:
    labels, detections, scores = pairing.labels, pairing.detections, pairing.scores
    if (sizes := np.diff(detections.dataset.starts)).max(initial=0) > _MOST_A_SAMPLE:
        frame = labels.dataset.ids[sizes.argmax()]
        raise ValueError(
            f"sample {frame} has {sizes.max()} detections; nuScenes allows {_MOST_A_SAMPLE}"
        )
    for side in (labels, detections):
        side.classify(lambda name: _INDEX.get(name_key(name), -1))
    pairing.check_classes(list(_CLASSES))
    truth, found = (global_boxes(side.dataset, labels.dataset) for side in (labels, detections))
    _filter(pairing, labels, truth, truth)
    _filter(pairing, detections, found, truth)
    if absent := [
        name for k, name in enumerate(_CLASSES) if k not in labels.classes[labels.counts]
    ]:
        pairing.notes.append(f"With no labels, these enter the means as AP 0: {', '.join(absent)}.")

    squares = (np.hstack([b[:, :3], np.full((len(b), 4), max(_DISTANCES))]) for b in (truth, found))
    pairs = pairing.overlaps(next(squares), next(squares), UNROTATED)
    is_alike = labels.classes[pairs.labels] == detections.classes[pairs.detections]
    pairs = pairs.pick(is_alike & labels.counts[pairs.labels] & detections.counts[pairs.detections])
    gaps = np.linalg.norm(truth[pairs.labels, :2] - found[pairs.detections, :2], axis=1)
    # Of equal scores, the later in the submission goes first.
    places = detections.dataset.box_data.get("place", np.arange(len(scores)))
    order = np.lexsort((-places, -scores))
    turns = np.argsort(order)[pairs.detections]
    matches = {
        d: pairing.match(pairs.pick(gaps < d), turns[gaps < d], gaps[gaps < d]) for d in _DISTANCES
    }

    classes: dict[str, Any] = {}
    curves: Curves = {}
    for index, name in enumerate(_CLASSES):
        rows = order[(detections.counts & (detections.classes == index))[order]]
        count = int((labels.counts & (labels.classes == index)).sum())
        sampled = {
            d: _sample(taken[rows] >= 0, scores[rows], count) for d, taken in matches.items()
        }
        aps = {f"{d:g}": _ap(precision) for d, (precision, _) in sampled.items()}
        true = rows[matches[_ERROR_DISTANCE][rows] >= 0]
        each = _errors(pairing, name, truth, found, matches[_ERROR_DISTANCE][true], true)
        errors = {
            key: None
            if key in _WITHOUT.get(name, ())
            else _mean_error(own, scores[true], sampled[_ERROR_DISTANCE][1])
            for key, own in zip(ERRORS, each, strict=True)
        }
        classes[name] = {
            "labels": count,
            "ap": float(np.mean(list(aps.values()))),
            "ap_by_distance": aps,
            **errors,
        }
        if count:
            curves[name] = {f"within {d:g} m": (_RECALLS, curve[0]) for d, curve in sampled.items()}

    means = {
        key: float(np.mean([c[key] for c in classes.values() if c[key] is not None]))
        for key in ("ap", *ERRORS)
    }
    mean_ap = means.pop("ap")
    score = (5 * mean_ap + sum(max(0.0, 1 - error) for error in means.values())) / 10
    metrics = {"mean_ap": mean_ap, "nd_score": score, "tp_errors": means, "classes": classes}
    return Evaluation("nuscenes", metrics, curves, pairing, matches[_ERROR_DISTANCE])


def _filter(pairing: Pairing, side: Side, boxes: Array, truth: Array) -> None:
    labels = pairing.labels.dataset
    ego = labels.frame_data.get("ego", np.zeros((len(labels), 2)))[side.dataset.frame_codes, :2]
    ranges = np.array([entry[0] for entry in _CLASSES.values()])[side.classes]
    side.leave_out(np.linalg.norm(boxes[:, :2] - ego, axis=1) >= ranges, "beyond its class's range")
    if side is pairing.labels and "point_count" in labels.box_data:
        side.leave_out(labels.box_data["point_count"] == 0, "holds no point")

    is_rack = np.array([name == _RACK for name in labels.class_names], bool)[labels.name_codes]
    is_cycle = np.isin(side.classes, [_INDEX["bicycle"], _INDEX["motorcycle"]])
    centres = np.hstack([boxes[:, :3], np.full((len(boxes), 4), 1e-9) * is_cycle[:, None]])
    racks = truth[:, :7] * is_rack[:, None]
    rows, _, ious = pairs_by_frame(
        to_shapes(centres, VOLUME), side.dataset.starts, to_shapes(racks, VOLUME), labels.starts
    )
    side.leave_out(np.isin(np.arange(len(boxes)), rows[ious > 0]), "in a bicycle rack")


def _sample(hits: Array, scores: Array, count: int) -> tuple[Array, Array]:
    """Return precision and score at each hundredth of recall, with no envelope."""
    if not hits.any():
        return 0 * _RECALLS, 0 * _RECALLS
    true = np.cumsum(hits)
    precision, recall = true / np.arange(1, len(hits) + 1), true / count
    at_slots = np.interp(_RECALLS, recall, precision, right=0)
    return at_slots, np.interp(_RECALLS, recall, scores, right=0)


def _ap(precision: Array) -> float:
    return float(
        (precision[_FIRST_SLOT:] - _LEAST_PRECISION).clip(0).mean() / (1 - _LEAST_PRECISION)
    )


def _errors(
    pairing: Pairing, name: str, truth: Array, found: Array, label_rows: Array, rows: Array
) -> list[Array]:
    """Return each of ERRORS for the true positives; NaN where the label cannot tell."""
    a, b = truth[label_rows], found[rows]
    shared = np.minimum(a[:, 3:6], b[:, 3:6]).prod(axis=1)
    union = a[:, 3:6].prod(axis=1) + b[:, 3:6].prod(axis=1) - shared
    right, said = (
        side.dataset.box_data["attribute"][own]
        if "attribute" in side.dataset.box_data
        else np.full(len(own), "")
        for side, own in ((pairing.labels, label_rows), (pairing.detections, rows))
    )
    return [
        np.linalg.norm(a[:, :2] - b[:, :2], axis=1),
        1 - shared / np.maximum(union, 1e-300),
        np.abs(wrap_angles(a[:, 6] - b[:, 6], math.pi if name == "barrier" else math.tau)),
        np.linalg.norm(a[:, 7:9] - b[:, 7:9], axis=1),
        np.where(right == "", np.nan, right != said),
    ]


def _mean_error(errors: Array, scores: Array, slot_scores: Array) -> float:
    is_known, reached = ~np.isnan(errors), np.flatnonzero(slot_scores)
    if not is_known.any() or reached.max(initial=0) < _FIRST_SLOT:
        return 1.0
    running = np.nancumsum(errors) / np.maximum(np.cumsum(is_known), 1)
    return float(
        np.interp(slot_scores[_FIRST_SLOT : reached[-1] + 1], scores[::-1], running[::-1]).mean()
    )
