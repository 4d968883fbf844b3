"""KITTI's official average precision.

For one class and difficulty, a label is *valid* if it has the class and meets the limits, and
*neutral* if it fails them or is of the neighbouring class. A detection is neutral if it is too low
in the image, whatever its class. A pair with a neutral member is neither true nor false.
Precision is sampled at up to 41 scores, one for each fortieth of recall.
"""

from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.image import from_image_boxes
from ..config.sections import name_key
from ..datasets.camera import IMAGE_BOX, OCCLUSION, TRUNCATION, lacks_image_size
from ..datasets.dataset import Dataset
from ..datasets.formats.kitti_camera import ALPHA, in_camera, level_boxes
from ..datasets.uncalibrated import UncalibratedResults
from ..kernels.evaluation import (
    LEFT_OUT,
    NEUTRAL,
    VALID,
    count_at_thresholds,
    sample_thresholds,
    take_in_turn,
)
from ..kernels.overlap import shared_by
from ..kernels.shapes import BEV, VOLUME
from .pairing import Pairing, Pairs, overlaps_by_frame, pair_frames
from .result import Curves, Evaluation
from .settings import Settings


class _Class(NamedTuple):
    neighbour: str | None
    strict: float
    loose: float  # for BEV and 3D only


_CLASSES = {
    "Car": _Class("van", 0.7, 0.5),
    "Pedestrian": _Class("person_sitting", 0.5, 0.25),
    "Cyclist": _Class(None, 0.5, 0.25),
}
# The least height in pixels, and the most occlusion and truncation.
DIFFICULTIES = {"easy": (40, 0, 0.15), "moderate": (25, 1, 0.3), "hard": (25, 2, 0.5)}
_SLOTS = 41
_NO_ALPHA = -10


class KittiEvaluation(Evaluation):
    protocol = "kitti"

    def headlines(self) -> dict[str, float]:
        return {
            f"{name}'s moderate {key.upper()} R40": own[key]["R40"][1]
            for key in ("3d", "aos")
            for name, own in self.metrics.items()
            if key in own
        }

    def to_dict(self, errors: bool = False) -> dict[str, Any]:
        """By default its keys are class names, and nothing else."""
        return super().to_dict() if errors else self.metrics


def evaluate_kitti(
    labels: Dataset, detections: Dataset | UncalibratedResults, settings: Settings
) -> KittiEvaluation:
    settings.require_defaults(KittiEvaluation.protocol)
    if labels.image_labels is None or labels.camera_from_lidar is None:
        raise ValueError(
            "the kitti protocol needs labels in KITTI's own files or infos, with their image "
            "boxes; use lidar"
        )
    places = {name_key(name): k for k, name in enumerate(_CLASSES)}
    pairing = pair_frames(labels, detections)
    pairing = pairing.classified(list(_CLASSES), lambda name: places.get(name_key(name), -1))
    scorer, label_of = _Scorer(pairing), np.full(len(pairing.scores), -1)
    if pairing.detections.dataset.image_labels is None and lacks_image_size(labels).any():
        pairing = pairing.noting(
            "The image's size is estimated from the calibration and the labels. State it as "
            "image_size in dataset.yaml."
        )
    if not scorer.has_alpha:
        pairing = pairing.noting("The detections give no alpha, so there is no AOS.")

    metrics: dict[str, dict[str, dict[str, list[float]]]] = {}
    curves: Curves = {}
    for index, name in enumerate(_CLASSES):
        if not any(index in box_set.classes for box_set in pairing.box_sets):
            continue
        roles = scorer.roles(index, name)
        slots = scorer.precisions(_CLASSES[name], roles)
        metrics[name] = {
            key: {
                "R40": (100 * rows[:, 1:].mean(axis=1)).tolist(),
                "R11": (100 * rows[:, ::4].mean(axis=1)).tolist(),
            }
            for key, rows in slots.items()
        }
        curves[name] = {
            f"{key} {level}": (np.linspace(0, 1, _SLOTS), row)
            for key, rows in slots.items()
            for level, row in zip(DIFFICULTIES, rows, strict=True)
        }
        taken = scorer.matches(_CLASSES[name].strict, roles["hard"])
        pairing, own = _after_hard_level(pairing, index, roles["hard"], taken)
        pairing, label_of = pairing.noting(*_too_few(name, roles)), np.maximum(label_of, own)
    return KittiEvaluation(metrics, curves, pairing, label_of)


class _Roles(NamedTuple):
    """VALID, NEUTRAL or LEFT_OUT for each box, for one class and difficulty."""

    labels: Array
    detections: Array


def _too_few(name: str, roles: dict[str, _Roles]) -> list[str]:
    counts = {level: int((own.labels == VALID).sum()) for level, own in roles.items()}
    return [
        f"{name}, {level}: with {count} objects, even a perfect detector gets an R40 of "
        f"{2.5 * max(count - 1, 0):g}. The lidar protocol has no such limit."
        for level, count in counts.items()
        if count < _SLOTS
    ]


def _after_hard_level(
    pairing: Pairing, index: int, roles: _Roles, taken: Array
) -> tuple[Pairing, Array]:
    """Return the pairing less one class's boxes that did not count, and its detections' labels."""
    labels, detections = pairing.box_sets
    is_own, is_found = labels.classes == index, detections.classes == index
    served, label_of = np.flatnonzero(taken >= 0), np.full(len(is_found), -1)
    mine = served[is_found[taken[served]]]
    label_of[taken[mine]] = mine

    is_low = roles.detections == NEUTRAL
    labels = labels.without(is_own & (roles.labels == NEUTRAL), "beyond the hard level")
    labels = labels.without(
        is_own & np.append(is_low, False)[taken], "found by a detection under 25 pixels high"
    )
    detections = detections.without(is_found & is_low, "under 25 pixels high")
    on_neutral = (label_of >= 0) & (roles.labels[label_of] == NEUTRAL)
    detections = detections.without(on_neutral, "matches a label that does not count")
    return pairing._replace(labels=labels, detections=detections), label_of


def _pictured(corners: Array) -> Array:
    """Some detectors write an image box back to front, where it overlaps nothing."""
    return from_image_boxes(np.hstack([corners[:, :2], np.maximum(corners[:, :2], corners[:, 2:])]))


class _Scorer:
    """Holds the overlaps, which all classes and difficulties share."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing, labels = pairing, pairing.labels.dataset
        solids, self._pictures = zip(
            *(in_camera(box_set.dataset, labels) for box_set in pairing.box_sets), strict=True
        )
        self._alphas = [own[:, ALPHA] for own in solids]
        self.has_alpha = len(self._alphas[1]) == 0 or (self._alphas[1] != _NO_ALPHA).any()
        truth, found = map(level_boxes, solids)
        drawn, pictured = (_pictured(own[:, IMAGE_BOX]) for own in self._pictures)
        self._pairs = {
            "3d": pairing.overlaps(truth, found, VOLUME),
            "bev": pairing.overlaps(truth, found, BEV),
            "2d": pairing.overlaps(drawn, pictured, BEV),
        }
        self._cover = self._dont_care_cover(pictured)

    def _dont_care_cover(self, boxes: Array) -> Array:
        """Return the largest share of each detection's image box that one DontCare box covers."""
        cover, by_frame = np.zeros(len(boxes)), self._pairing.labels.dataset.dont_care
        if by_frame is None:
            return cover
        regions, starts = _pictured(np.concatenate(by_frame)), np.cumsum([0, *map(len, by_frame)])
        own_starts = self._pairing.detections.dataset.starts
        rows, others, ious = overlaps_by_frame(boxes, own_starts, regions, starts, BEV)
        rows, others, ious = rows[ious > 0], others[ious > 0], ious[ious > 0]
        areas = boxes[rows, 3:5].prod(axis=1)
        shared = shared_by(ious, areas, regions[others, 3:5].prod(axis=1))
        np.maximum.at(cover, rows, shared / areas)
        return cover

    def roles(self, index: int, name: str) -> dict[str, _Roles]:
        labels, truth = self._pairing.labels.dataset, self._pictures[0]
        is_own, is_found = (box_set.classes == index for box_set in self._pairing.box_sets)
        is_neighbour = [name_key(own) == _CLASSES[name].neighbour for own in labels.class_names]
        takes_part = is_own | np.array(is_neighbour, bool)[labels.name_codes]
        label_heights, heights = (
            np.diff(own[:, IMAGE_BOX][:, 1::2])[:, 0] for own in self._pictures
        )
        roles = {}
        for level, (height, occlusion, truncation) in DIFFICULTIES.items():
            is_clear = (truth[:, OCCLUSION] <= occlusion) & (truth[:, TRUNCATION] <= truncation)
            is_valid = is_own & is_clear & (label_heights > height)
            roles[level] = _Roles(
                np.select([is_valid, takes_part], [VALID, NEUTRAL], LEFT_OUT),
                np.select([np.abs(heights) < height, is_found], [NEUTRAL, VALID], LEFT_OUT),
            )
        return roles

    def precisions(self, rules: _Class, roles: dict[str, _Roles]) -> dict[str, Array]:
        """Return (3, 41) precisions for each metric: a row per difficulty."""

        def sampled(key: str, least: float) -> Array:
            return np.stack([self._sample(key, least, *own) for own in roles.values()], axis=1)

        slots = {key: sampled(key, rules.strict)[0] for key in ("3d", "bev")}
        slots["2d"], orientation = sampled("2d", rules.strict)
        if self.has_alpha:
            slots["aos"] = orientation
        return slots | {f"{key}_loose": sampled(key, rules.loose)[0] for key in ("3d", "bev")}

    def matches(self, least: float, roles: _Roles) -> Array:
        """Return each label's detection in 3D, at any score, or -1."""
        pairs = self._candidates("3d", least, *roles)
        return take_in_turn(pairs.labels, pairs.detections, *map(len, roles))

    def _candidates(self, key: str, least: float, label_roles: Array, roles: Array) -> Pairs:
        """Return the pairs that match, in the order in which the count serves them."""
        pairs = self._pairs[key]
        takes_part = (label_roles[pairs.labels] != LEFT_OUT) & (roles[pairs.detections] != LEFT_OUT)
        pairs = pairs.pick(np.flatnonzero((pairs.ious > least) & takes_part))
        preference = np.where(roles[pairs.detections] == VALID, -pairs.ious, 0)
        return pairs.pick(np.lexsort((pairs.detections, preference, pairs.labels)))

    def _sample(self, key: str, least: float, label_roles: Array, roles: Array) -> Array:
        """Return the 41 slots of precision, and of orientation similarity."""
        pairs, scores = self._candidates(key, least, label_roles, roles), self._pairing.scores
        surest = pairs.pick(np.lexsort((pairs.detections, -scores[pairs.detections], pairs.labels)))
        taken = take_in_turn(surest.labels, surest.detections, len(label_roles), len(roles))
        taken = taken[(label_roles == VALID) & (taken >= 0)]
        true_scores = -np.sort(-scores[taken[roles[taken] == VALID]])
        thresholds = sample_thresholds(true_scores, int((label_roles == VALID).sum()))[:_SLOTS]

        can_be_false = (roles == VALID) & ((self._cover <= least) | (key != "2d"))
        is_true = (label_roles[pairs.labels] == VALID) & (roles[pairs.detections] == VALID)
        turns = self._alphas[0][pairs.labels] - self._alphas[1][pairs.detections]
        similarity = (1 + np.cos(turns)) / 2
        true, saved, similar = count_at_thresholds(
            *pairs[:2],
            is_true,
            can_be_false[pairs.detections],
            similarity,
            scores[pairs.detections],
            thresholds,
        ).T
        at_risk = np.sort(scores[can_be_false])
        false = len(at_risk) - np.searchsorted(at_risk, thresholds) - saved
        slots = np.zeros((2, _SLOTS))
        slots[:, : len(thresholds)] = np.array([true, similar]) / np.maximum(true + false, 1)
        return np.maximum.accumulate(slots[:, ::-1], axis=1)[:, ::-1]
