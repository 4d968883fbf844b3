"""nuScenes' detection metrics: mAP by centre distance, five error terms, and NDS.

Where the labels have poses, all is measured in the world frame, as in the devkit. Other labels are
taken as they are.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..aliases import Array
from ..boxes.convert import wrap_angles
from ..boxes.points import points_in_boxes
from ..config.sections import name_key
from ..datasets.dataset import Dataset
from ..datasets.formats.nuscenes import world_boxes
from ..datasets.uncalibrated import UncalibratedResults
from ..kernels.shapes import UNROTATED
from .pairing import BoxSet, Pairing, pair_frames
from .result import Curves, Evaluation
from .settings import Settings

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
# What both frameworks submit for each class, when it stands and when it moves.
_ATTRIBUTES = {
    **dict.fromkeys(
        ("car", "truck", "trailer", "construction_vehicle"), ("vehicle.parked", "vehicle.moving")
    ),
    **dict.fromkeys(("motorcycle", "bicycle"), ("cycle.without_rider", "cycle.with_rider")),
    "bus": ("vehicle.stopped", "vehicle.moving"),
    "pedestrian": ("pedestrian.standing", "pedestrian.moving"),
}
_STANDING_SPEED = 0.2  # m/s
_RACK = "static_object.bicycle_rack"
ERRORS = ("trans_err", "scale_err", "orient_err", "vel_err", "attr_err")
_WITHOUT = {"traffic_cone": ERRORS[2:], "barrier": ERRORS[3:]}
_DISTANCES, _ERROR_DISTANCE = (0.5, 1.0, 2.0, 4.0), 2.0
_MOST_A_SAMPLE = 500
_RECALLS, _FIRST_SLOT, _LEAST_PRECISION = np.linspace(0, 1, 101), 11, 0.1


class NuscenesEvaluation(Evaluation):
    protocol = "nuscenes"

    def headlines(self) -> dict[str, float]:
        return {
            "100 x mAP": 100 * self.metrics["mean_ap"],
            "100 x NDS": 100 * self.metrics["nd_score"],
        }


def evaluate_nuscenes(
    given_labels: Dataset, given_detections: Dataset | UncalibratedResults, settings: Settings
) -> NuscenesEvaluation:
    settings.require_defaults(NuscenesEvaluation.protocol)
    pairing = pair_frames(given_labels, given_detections)
    if (sizes := np.diff(pairing.detections.dataset.starts)).max(initial=0) > _MOST_A_SAMPLE:
        frame = given_labels.ids[sizes.argmax()]
        raise ValueError(
            f"sample {frame} has {sizes.max()} detections; nuScenes allows {_MOST_A_SAMPLE}"
        )
    pairing = pairing.classified(list(_CLASSES), lambda name: _INDEX.get(name_key(name), -1))
    truth, found = (_in_world(box_set.dataset, given_labels) for box_set in pairing.box_sets)
    if given_labels.boxes.shape[1] < 9:
        truth[:, 7:9] = np.nan
    labels = _filtered(pairing.labels, truth, given_labels, truth, given_labels.point_counts)
    detections, scores = _filtered(pairing.detections, found, given_labels, truth), pairing.scores
    pairing = pairing._replace(labels=labels, detections=detections)
    pairing = pairing.noting(*_caveats(pairing))

    squares = (np.hstack([b[:, :3], np.full((len(b), 4), max(_DISTANCES))]) for b in (truth, found))
    pairs = pairing.overlaps(next(squares), next(squares), UNROTATED)
    is_alike = labels.classes[pairs.labels] == detections.classes[pairs.detections]
    pairs = pairs.pick(is_alike & labels.counts[pairs.labels] & detections.counts[pairs.detections])
    gaps = np.linalg.norm(truth[pairs.labels, :2] - found[pairs.detections, :2], axis=1)
    # Of equal scores, the later in the submission goes first.
    frame_places = pairing.frame_order[detections.dataset.frame_codes]
    order = np.lexsort((-np.arange(len(scores)), -frame_places, -scores))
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
    return NuscenesEvaluation(metrics, curves, pairing, matches[_ERROR_DISTANCE])


def _in_world(dataset: Dataset, labels: Dataset) -> Array:
    """Return (N, 9) boxes, whose velocity is NaN where it is unknown."""
    boxes = world_boxes(dataset, labels.world_from_lidar)
    if dataset.has_velocity is not None:
        boxes[~dataset.has_velocity, 7:9] = np.nan
    return boxes


def _filtered(
    box_set: BoxSet, boxes: Array, labels: Dataset, truth: Array, point_counts: Array | None = None
) -> BoxSet:
    """Return a side less what the devkit leaves out."""
    egos = np.tile(np.eye(4), (len(labels), 1, 1))
    if labels.world_from_lidar is not None:
        egos = labels.world_from_lidar
    if labels.ego_from_lidar is not None:
        egos = egos @ np.linalg.inv(labels.ego_from_lidar)
    away = np.linalg.norm(boxes[:, :2] - egos[box_set.dataset.frame_codes, :2, 3], axis=1)
    ranges = np.array([entry[0] for entry in _CLASSES.values()])[box_set.classes]
    box_set = box_set.without(away >= ranges, "beyond its class's range")
    if point_counts is not None:
        box_set = box_set.without(point_counts == 0, "holds no point")
    is_cycle = np.isin(box_set.classes, [_INDEX["bicycle"], _INDEX["motorcycle"]])
    is_rack = np.array([name == _RACK for name in labels.class_names], bool)[labels.name_codes]
    is_racked = _in_racks(
        boxes, is_cycle, box_set.dataset, truth[is_rack], labels.frame_codes[is_rack]
    )
    return box_set.without(is_racked, "in a bicycle rack")


def _in_racks(
    boxes: Array, is_cycle: Array, dataset: Dataset, racks: Array, rack_frames: Array
) -> Array:
    is_racked = np.zeros(len(boxes), bool)
    for frame in np.unique(rack_frames).tolist():
        start, stop = dataset.starts[frame : frame + 2]
        if len(rows := start + np.flatnonzero(is_cycle[start:stop])):
            own = racks[slice(*np.searchsorted(rack_frames, [frame, frame + 1])), :7]
            is_racked[rows] = points_in_boxes(boxes[rows, :3], own) >= 0
    return is_racked


def _caveats(pairing: Pairing) -> Iterator[str]:
    labels, detections = pairing.box_sets
    present = set(np.unique(labels.classes[labels.counts]).tolist())
    if absent := [name for k, name in enumerate(_CLASSES) if k not in present]:
        yield f"With no labels, these enter the means as AP 0: {', '.join(absent)}."
    if labels.dataset.attributes is None:
        yield "The labels have no attributes, so that error is 1, and NDS at most 0.9."
    elif detections.dataset.attributes is None:
        yield (
            "The detections have no attributes, so each takes one from its class and its speed, "
            "as in OpenPCDet and MMDetection3D."
        )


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
    right, said = (box_set.dataset.attributes for box_set in pairing.box_sets)
    right = np.full(len(rows), "") if right is None else right[label_rows]
    standing, moving = _ATTRIBUTES.get(name, ("", ""))
    by_speed = np.where(np.hypot(b[:, 7], b[:, 8]) > _STANDING_SPEED, moving, standing)
    said = by_speed if said is None else said[rows]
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
