"""KITTI's official average precision.

For one class and difficulty, a label is *valid* if it has the class and meets the limits, and
*neutral* if it fails them or is of the neighbouring class. A detection is neutral if it is too low
in the image, whatever its class. A pair with a neutral member is neither true nor false.
Precision is sampled at up to 41 scores, one for each fortieth of recall.
"""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.image import from_image_boxes
from ..config.sections import name_key
from ..datasets.formats.kitti import camera_rows
from ..datasets.formats.kitti_camera import (
    ALPHA,
    IMAGE_BOX,
    LOCATION,
    OCCLUSION,
    ROTATION,
    SIZE,
    TRUNCATION,
)
from ..kernels.evaluation import (
    LEFT_OUT,
    NEUTRAL,
    VALID,
    count_at_thresholds,
    sample_thresholds,
    take_in_turn,
)
from ..kernels.iou import pairs_by_frame
from ..kernels.shapes import BEV, VOLUME, to_shapes
from .pairing import Pairing, Pairs
from .result import Curves, Evaluation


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


def evaluate_kitti(pairing: Pairing) -> Evaluation:
    labels, detections = pairing.labels, pairing.detections
    if "dont_care" not in labels.dataset.frame_data:
        raise ValueError("the kitti protocol needs labels in KITTI's own files; use lidar")
    keys = [name_key(name) for name in _CLASSES]
    for side in (labels, detections):
        side.classify(lambda name: keys.index(name_key(name)) if name_key(name) in keys else -1)
    pairing.check_classes(list(_CLASSES))

    scorer = _Scorer(pairing)
    metrics: dict[str, dict[str, dict[str, list[float]]]] = {}
    curves: Curves = {}
    for index, name in enumerate(_CLASSES):
        if index in labels.classes or index in detections.classes:
            slots = scorer.score_class(index, name)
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
    return Evaluation("kitti", metrics, curves, pairing, scorer.label_of)


def _level_boxes(rows: Array) -> Array:
    """Return boxes on the camera's own axes: x right, then forward, then up."""
    (x, down, z), sizes = rows[:, LOCATION].T, rows[:, SIZE][:, ::-1]
    return np.column_stack([x, z, sizes[:, 2] / 2 - down, sizes, -rows[:, ROTATION]])


def _pictured(corners: Array) -> Array:
    """Some detectors write an image box back to front, where it overlaps nothing."""
    return from_image_boxes(np.hstack([corners[:, :2], np.maximum(corners[:, :2], corners[:, 2:])]))


class _Scorer:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing, labels = pairing, pairing.labels.dataset
        truth = self._truth = camera_rows(labels, None)
        found = self._found = camera_rows(pairing.detections.dataset, labels)
        solids = _level_boxes(truth), _level_boxes(found)
        pictured = _pictured(truth[:, IMAGE_BOX]), _pictured(found[:, IMAGE_BOX])
        self._pairs = {
            "3d": pairing.overlaps(*solids, VOLUME),
            "bev": pairing.overlaps(*solids, BEV),
            "2d": pairing.overlaps(*pictured, BEV),
        }
        self._cover = self._dont_care_cover(pictured[1])
        self._has_alpha = len(found) == 0 or (found[:, ALPHA] != _NO_ALPHA).any()
        if not self._has_alpha:
            pairing.notes.append("The detections give no alpha, so there is no AOS.")
        self.label_of = np.full(len(found), -1)

    def _dont_care_cover(self, boxes: Array) -> Array:
        """Return the largest share of each detection's image box that one DontCare box covers."""
        by_frame = self._pairing.labels.dataset.frame_data["dont_care"]
        regions = _pictured(np.concatenate(by_frame))
        starts = np.cumsum([0, *map(len, by_frame)])
        own = to_shapes(boxes, BEV), self._pairing.detections.dataset.starts
        rows, others, ious = pairs_by_frame(*own, to_shapes(regions, BEV), starts)
        areas, cover = boxes[rows, 3:5].prod(axis=1), np.zeros(len(boxes))
        shared = ious / (1 + ious) * (areas + regions[others, 3:5].prod(axis=1))
        np.maximum.at(cover, rows, shared / areas)
        return cover

    def score_class(self, index: int, name: str) -> dict[str, Array]:
        """Return (3, 41) precisions for each metric: a row per difficulty."""
        pairing, rules, truth = self._pairing, _CLASSES[name], self._truth
        is_own, is_found = pairing.labels.classes == index, pairing.detections.classes == index
        spellings, codes = pairing.labels.dataset.class_names, pairing.labels.dataset.name_codes
        is_neighbour = np.array([name_key(n) == rules.neighbour for n in spellings], bool)[codes]
        label_heights, heights = (
            np.diff(rows[:, IMAGE_BOX][:, 1::2])[:, 0] for rows in (truth, self._found)
        )

        slots: dict[str, list[Array]] = {
            key: [] for key in ("3d", "bev", "2d", "aos", "3d_loose", "bev_loose")
        }
        for level, (height, occlusion, truncation) in DIFFICULTIES.items():
            is_clear = (truth[:, OCCLUSION] <= occlusion) & (truth[:, TRUNCATION] <= truncation)
            roles = (
                np.select(
                    [is_own & is_clear & (label_heights > height), is_own | is_neighbour],
                    [VALID, NEUTRAL],
                    LEFT_OUT,
                ),
                np.select([np.abs(heights) < height, is_found], [NEUTRAL, VALID], LEFT_OUT),
            )
            if (count := int((roles[0] == VALID).sum())) < _SLOTS:
                pairing.notes.append(
                    f"{name}, {level}: with {count} objects, even a perfect detector gets an R40 "
                    f"of {2.5 * max(count - 1, 0):g}. The lidar protocol has no such limit."
                )
            for key in ("3d", "bev", "2d"):
                precision, orientation = self._sample(key, rules.strict, *roles)
                slots[key].append(precision)
            slots["aos"].append(orientation)
            for key in ("3d", "bev"):
                slots[f"{key}_loose"].append(self._sample(key, rules.loose, *roles)[0])
        self._record(is_own, is_found, rules.strict, *roles)
        return {
            key: np.array(rows) for key, rows in slots.items() if key != "aos" or self._has_alpha
        }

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
        similarity = (
            1 + np.cos(self._truth[pairs.labels, ALPHA] - self._found[pairs.detections, ALPHA])
        ) / 2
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

    def _record(
        self, is_own: Array, is_found: Array, least: float, label_roles: Array, roles: Array
    ) -> None:
        """Keep the 3D matches of the hardest level, at any score, and why boxes did not count."""
        pairs = self._candidates("3d", least, label_roles, roles)
        taken = take_in_turn(pairs.labels, pairs.detections, len(label_roles), len(roles))
        served = np.flatnonzero(taken >= 0)
        mine = served[is_found[taken[served]]]
        self.label_of[taken[mine]] = mine

        labels, detections = self._pairing.labels, self._pairing.detections
        labels.leave_out(is_own & (label_roles == NEUTRAL), "beyond the hard level")
        detections.leave_out(is_found & (roles == NEUTRAL), "under 25 pixels high")
        labels.leave_out(
            is_own & (taken >= 0) & np.append(roles == NEUTRAL, False)[taken],
            "found by a detection under 25 pixels high",
        )
        on_neutral = is_found & (self.label_of >= 0) & (label_roles[self.label_of] == NEUTRAL)
        detections.leave_out(on_neutral, "matches a label that does not count")
