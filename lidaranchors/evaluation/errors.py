"""Where AP was lost: each detection and label that did not match is given one cause."""

from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.iou import iou_3d
from ..kernels.shapes import BEV
from .curve import Curve
from .pairing import Pairing

# In the order in which they are mended, to see what each gives back.
CAUSES = ("position", "size", "height", "heading", "wrong_class", "duplicates", "background")
WRONG_CLASS, DUPLICATE, BACKGROUND, TRUE = 4, 5, 6, -1
_COLUMNS = ([0, 1], [3, 4], [2, 5], [6])  # of the first four causes
_SAME_OBJECT = 0.1  # BEV IoU
_LISTED = 10


class _Blame(NamedTuple):
    """One entry per detection."""

    causes: Array  # an index into CAUSES, or TRUE
    labels: Array  # the label that it found or all but found, or -1


def break_down(pairing: Pairing, label_of: Array) -> dict[str, Any]:
    """Return the `errors` of `docs/evaluation.md`, given a protocol's matches."""
    blame, classes = _blame(pairing, label_of), {}
    sure = np.full(len(pairing.names) + 1, np.inf)  # the last is for classes not evaluated
    for index, name in enumerate(pairing.names):
        if (pairing.labels.counts & (pairing.labels.classes == index)).any():
            classes[name], sure[index] = _lost_ap(pairing, blame, index)
    is_sure = pairing.detections.counts & (pairing.scores >= sure[pairing.detections.classes])
    return {
        "classes": classes,
        "confusion": _confusion(pairing, blame, is_sure),
        "worst_frames": _worst_frames(pairing, blame, is_sure),
        "unlabelled": _unlabelled(pairing, is_sure & (blame.causes == BACKGROUND)),
    }


def _blame(pairing: Pairing, label_of: Array) -> _Blame:
    labels, detections = pairing.box_sets
    truth, found = labels.dataset.boxes[:, :7], detections.dataset.boxes[:, :7]
    is_false = detections.counts & (label_of < 0)
    pairs = pairing.overlaps(truth, found, BEV)
    pairs = pairs.pick(is_false[pairs.detections] & (pairs.ious >= _SAME_OBJECT))
    is_other = labels.classes[pairs.labels] != detections.classes[pairs.detections]
    is_free = labels.counts.copy()
    is_free[label_of[label_of >= 0]] = False

    # A free label goes to its surest detection, and to one of its own class before any other.
    free = pairs.pick(is_free[pairs.labels])
    keys = is_other[is_free[pairs.labels]], -pairing.scores[free.detections], -free.ious
    claimed = pairing.match(free, *keys)
    causes = np.where(label_of >= 0, TRUE, BACKGROUND)
    causes[pairs.detections[is_other]] = WRONG_CLASS
    causes[pairs.detections[~is_other]] = DUPLICATE
    rows = np.flatnonzero(claimed >= 0)
    is_own = labels.classes[claimed[rows]] == detections.classes[rows]
    causes[rows] = np.where(is_own, _worst_part(found[rows], truth[claimed[rows]]), WRONG_CLASS)
    return _Blame(causes, np.maximum(label_of, claimed))


def _worst_part(found: Array, truth: Array) -> Array:
    """Return which part of each box, if it alone were wrong, would cost the most IoU."""
    ious = []
    for columns in _COLUMNS:
        partly = truth.copy()
        partly[:, columns] = found[:, columns]
        ious.append(iou_3d(partly, truth, paired=True))
    return np.argmin(ious, axis=0)


def _lost_ap(pairing: Pairing, blame: _Blame, index: int) -> tuple[dict[str, Any], float]:
    """Return a class's figures, and the score from which its detections count as confident."""
    labels, detections = pairing.box_sets
    count = int((labels.counts & (labels.classes == index)).sum())
    is_own = detections.counts & (detections.classes == index)
    has_own_label = (blame.labels >= 0) & (labels.classes[blame.labels] == index)
    rows = np.flatnonzero(is_own | (detections.counts & has_own_label))
    rows = rows[np.argsort(-pairing.scores[rows], kind="stable")]
    causes, is_own, has_own_label = blame.causes[rows], is_own[rows], has_own_label[rows]

    def curve(last_mended: int) -> Curve:
        is_mended = causes <= last_mended
        hits = is_mended & has_own_label
        is_kept = hits | (is_own & ~is_mended)
        return Curve.of(pairing.scores[rows][is_kept], hits[is_kept], count)

    curves = [curve(last) for last in range(TRUE, len(CAUSES))]
    areas = [own.area() for own in curves]
    loose = curves[WRONG_CLASS + 1]  # in which a box on an object is a hit
    sure = float(loose.scores[loose.f1().argmax()]) if loose.f1().any() else -np.inf
    names, cases = (*CAUSES, "misses"), np.bincount(causes + 1, minlength=len(CAUSES) + 1)[1:]
    figures = {
        "ap": areas[0],
        "lost": dict(zip(names, np.diff([*areas, 100]).round(8).tolist(), strict=True)),
        "cases": dict(zip(names, [*cases.tolist(), count - int(has_own_label.sum())], strict=True)),
        "confident_from": sure if np.isfinite(sure) else None,
    }
    return figures, sure


def _confusion(pairing: Pairing, blame: _Blame, is_sure: Array) -> dict[str, Any]:
    """Rows are labels and columns detections. The last of each stands for none."""
    labels, detections = pairing.box_sets
    none, taken = len(pairing.names), blame.labels[is_sure]
    is_missed = labels.counts.copy()
    is_missed[taken[taken >= 0]] = False
    matrix = np.zeros((none + 1, none + 1), np.int64)
    rows = np.where(taken >= 0, labels.classes[taken], none)
    np.add.at(matrix, (rows, detections.classes[is_sure]), 1)
    matrix[:, none] += np.bincount(labels.classes[is_missed], minlength=none + 1)
    shown = np.r_[np.flatnonzero((matrix + matrix.T)[:none].sum(axis=1)), none]
    names = [pairing.names[k] for k in shown[:-1]]
    return {"classes": names, "matrix": matrix[np.ix_(shown, shown)].tolist()}


def _worst_frames(pairing: Pairing, blame: _Blame, is_sure: Array) -> list[dict[str, Any]]:
    def by_frame(box_set: int, flags: Array) -> Array:
        dataset = pairing.box_sets[box_set].dataset
        return np.bincount(dataset.frame_codes[flags], minlength=len(dataset))

    labels, is_true = by_frame(0, pairing.labels.counts), blame.causes == TRUE
    missed, false = labels - by_frame(1, is_sure & is_true), by_frame(1, is_sure & ~is_true)
    columns = {"labels": labels, "missed": missed, "false": false}
    return [
        {"frame": pairing.labels.dataset.ids[k], **{key: int(c[k]) for key, c in columns.items()}}
        for k in np.argsort(-(missed + false), kind="stable")[:_LISTED]
        if missed[k] + false[k]
    ]


def _unlabelled(pairing: Pairing, flags: Array) -> list[dict[str, Any]]:
    dataset, rows = pairing.detections.dataset, np.flatnonzero(flags)
    rows = rows[np.argsort(-pairing.scores[rows], kind="stable")][: 5 * _LISTED]
    return [
        {
            "frame": dataset.ids[frame],
            "class": pairing.names[pairing.detections.classes[row]],
            "score": float(pairing.scores[row]),
            "box": dataset.boxes[row, :7].tolist(),
        }
        for row, frame in zip(rows, dataset.frame_codes[rows], strict=True)
    ]
