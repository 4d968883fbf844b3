"""How well a config's anchors serve a dataset."""

from __future__ import annotations

import itertools
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid, as_grid
from ..config.foreign import Foreign
from ..config.load import ConfigSource, read_foreign
from ..datasets.bands import distance_bands, distances
from ..datasets.dataset import Dataset
from ..datasets.uncalibrated import AnyFrames, as_dataset
from ..diagnosis.config_checks import config_findings, with_paste
from ..diagnosis.finding import Finding
from ..diagnosis.labels import LabelCheck, check_labels
from .anchor_checks import class_findings, range_findings
from .sizes import Sizes, sample
from .survey import MATCHED, OUT_OF_RANGE, OUTCOMES, Survey, survey
from .trial import has_volume, positive_threshold, serving_priors

_OFFSETS = ("x", "y", "z", "length", "width", "height", "yaw")
_LEAST_FITTING = 5
_MOST_DIAGNOSED = 200_000  # boxes of a class; findings are estimates from a sample anyway
# What would merely follow from a cause that we cannot undo before judging the anchors.
_FOLLOWS = {
    "world_frame": ("range", "height"),
    "tilt": ("range", "height"),
    "no_points": ("range", "height", "size", "size_groups", "cell", "yaw", "direction_edge"),
    "constant_yaw": ("yaw", "direction_edge", "size_groups"),
    "network": ("cell",),
    "anchor_range": ("cell",),
}


@dataclass(frozen=True)
class ClassCheck:
    """One class's figures. Means are over the objects in range, and None without any.

    Attributes
    ----------
    objects : int
        All its labels.
    matched, forced, unmatched, out_of_range : float
        Shares of those, which add up to 1: with a positive anchor at or above the threshold; with
        forced ones only; with none; with a centre outside the range, so that training drops it.
    reach : float
        The recall at the threshold: the share whose best IoU is that high, neighbours aside.
    positives_per_object, best_bev_iou, best_3d_iou : float
        Means.
    best_possible_recall, anchors_above_threshold : float
        YOLOv5's, over all three sides, with a ratio of 4.
    targets : dict
        The mean and deviation of each offset.
    by_distance, by_yaw, least_fitting : list of dict
        Bands in metres and in degrees, and the five worst objects.

    Examples
    --------
    >>> from lidaranchors import simulate_scene
    >>> check_anchors("kitti", simulate_scene(0)).classes["Car"].out_of_range
    0.0
    """

    objects: int
    matched: float
    forced: float
    unmatched: float
    out_of_range: float
    reach: float | None
    positives_per_object: float | None
    best_bev_iou: float | None
    best_3d_iou: float | None
    best_possible_recall: float | None
    anchors_above_threshold: float | None
    targets: dict[str, dict[str, float]]
    by_distance: list[dict[str, Any]]
    by_yaw: list[dict[str, Any]]
    least_fitting: list[dict[str, Any]]


@dataclass(frozen=True)
class Check:
    """What `check_anchors` found.

    Attributes
    ----------
    classes : dict of ClassCheck
        By name.
    findings : list of Finding
        Causes, and then the most costly first.
    outside_config : dict of int
        How many labels bear each other name.
    notes : list of str
        Facts that are no faults.

    Examples
    --------
    >>> from lidaranchors import simulate_scene
    >>> list(check_anchors("kitti", simulate_scene(0)).classes)
    ['Car', 'Pedestrian', 'Cyclist']
    """

    classes: dict[str, ClassCheck]
    findings: list[Finding]
    outside_config: dict[str, int]
    grid: AnchorGrid = field(repr=False, compare=False)
    dataset: Dataset = field(repr=False, compare=False)
    objects: Survey = field(repr=False, compare=False)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {
            "frames": len(self.dataset),
            "anchors": len(self.grid),
            "classes": {name: asdict(entry) for name, entry in self.classes.items()},
            "outside_config": self.outside_config,
            "findings": [finding._asdict() for finding in self.findings],
            "notes": self.notes,
        }


def check_anchors(
    config: ConfigSource | AnchorGrid, dataset: AnyFrames, *, points: bool = True
) -> Check:
    """Run the config's real matching rule on every frame, and say what to change.

    The findings are those of `check_config` and `check_labels` too. A cause comes first, and the
    anchors are judged as if it were mended.

    Parameters
    ----------
    config : Config, preset name, path, mapping or AnchorGrid
        A framework's own config also has its network checked.
    dataset : Dataset or list of Frame
        The labels, with any sweeps.
    points : bool
        Load up to 32 sweeps, to test the labels against.

    Returns
    -------
    Check
        Figures for each class, and findings.

    Examples
    --------
    >>> from lidaranchors import simulate_scene
    >>> check = check_anchors("openpcdet-kitti-second", [simulate_scene(1)])
    >>> [finding.class_name for finding in check.findings if finding.kind == "height"]
    ['Pedestrian', 'Cyclist']
    """
    grid, dataset = as_grid(config), as_dataset(dataset)
    foreign = None if isinstance(config, AnchorGrid) else read_foreign(config)
    labels = check_labels(dataset, grid.config, points=points)
    findings = all_findings(grid, foreign, labels)
    return replace(measure(grid, dataset), findings=findings, notes=labels.notes)


def measure(grid: AnchorGrid, dataset: Dataset) -> Check:
    """Return the figures alone, with no findings."""
    objects = survey(grid, dataset)
    classes = {
        name: _summarise(grid, index, dataset, objects, np.flatnonzero(objects.classes == index))
        for index, name in enumerate(grid.config.class_names)
    }
    return Check(classes, [], dataset.counts_outside(grid.config), grid, dataset, objects)


def all_findings(grid: AnchorGrid, foreign: Foreign | None, labels: LabelCheck) -> list[Finding]:
    config, boxes, rng = grid.config, labels.mended.boxes, np.random.default_rng(0)
    classes, causes = labels.mended.classes_in(config), config_findings(config, foreign)
    found = list(range_findings(config, boxes[classes >= 0]))
    for index in range(len(config.classes)):
        rows = np.flatnonzero(classes == index)
        some = boxes[sample(rows, _MOST_DIAGNOSED, rng)]
        for finding in class_findings(grid, index, some):
            found.append(finding._replace(objects=round(finding.objects * len(rows) / len(some))))
    causes += labels.causes
    silenced = {kind for cause in causes for kind in _FOLLOWS.get(cause.kind, ())}
    found = [with_paste(own, config, foreign) for own in found if own.kind not in silenced]
    return causes + sorted(labels.others + found, key=lambda finding: -finding.objects)


def mean(values: Array) -> float | None:
    return float(values.mean(dtype=float)) if len(values) else None


def _summarise(
    grid: AnchorGrid, index: int, dataset: Dataset, objects: Survey, rows: Array
) -> ClassCheck:
    shares = np.bincount(objects.outcomes[rows], minlength=len(OUTCOMES)) / max(len(rows), 1)
    inside = rows[objects.outcomes[rows] != OUT_OF_RANGE]

    def by(values: Array, edges: Array) -> list[dict[str, Any]]:
        bands = (
            (low, high, inside[(values >= low) & (values < high)])
            for low, high in itertools.pairwise(edges.tolist())
        )
        return [
            {
                "from": low,
                "to": high,
                "objects": len(own),
                "matched": mean(objects.outcomes[own] == MATCHED),
                "best_3d_iou": mean(objects.best_3d[own]),
            }
            for low, high, own in bands
        ]

    away = distances(dataset.boxes)[inside]
    off_axis = np.degrees(np.arccos(np.abs(np.cos(dataset.boxes[inside, 6])))).clip(0, 90 - 1e-9)
    corners = itertools.product(grid.config.range.x, grid.config.range.y)
    recall, above = _ratio_scores(grid, index, dataset.boxes, rows)
    return ClassCheck(
        objects=len(rows),
        **dict(zip(OUTCOMES, shares.tolist(), strict=True)),
        reach=mean(objects.best_iou[inside] >= np.float32(positive_threshold(grid.config, index))),
        positives_per_object=mean(objects.positives[inside]),
        best_bev_iou=mean(objects.best_bev[inside]),
        best_3d_iou=mean(objects.best_3d[inside]),
        best_possible_recall=recall,
        anchors_above_threshold=above,
        targets=_spread(objects.delta_sums[index], int(objects.positives[inside].sum())),
        by_distance=by(away, distance_bands(max(math.hypot(*corner) for corner in corners))),
        by_yaw=by(off_axis, np.arange(0, 91, 15)),
        least_fitting=_least_fitting(dataset, objects, inside),
    )


def _ratio_scores(
    grid: AnchorGrid, index: int, boxes: Array, rows: Array
) -> tuple[float | None, float | None]:
    priors = serving_priors(grid, index)
    anchors = np.unique(priors[["length", "width", "height"]].tolist(), axis=0)
    totals = np.zeros(2)
    for start in range(0, len(rows), 2**18):
        part = boxes[rows[start : start + 2**18]]
        if len(solid := part[has_volume(part), 3:6]):
            totals += len(solid) * np.array(Sizes(solid).ratio_scores(anchors)[1:])
    recall, above = (totals / max(len(rows), 1)).tolist()
    return (recall, above) if len(rows) else (None, None)


def _spread(sums: Array, count: int) -> dict[str, dict[str, float]]:
    means, squares = (sums / max(count, 1)).tolist()
    return {
        name: {"mean": centre, "deviation": math.sqrt(max(square - centre**2, 0))}
        for name, centre, square in zip(_OFFSETS, means, squares, strict=True)
        if count
    }


def _least_fitting(dataset: Dataset, objects: Survey, rows: Array) -> list[dict[str, Any]]:
    if len(rows) > _LEAST_FITTING:
        rows = rows[np.argpartition(objects.best_iou[rows], _LEAST_FITTING)[:_LEAST_FITTING]]
    rows = rows[np.lexsort((rows, objects.best_iou[rows]))]
    frames = np.searchsorted(dataset.starts, rows, "right") - 1
    return [
        {
            "frame": dataset.ids[frame],
            "box_index": int(row - dataset.starts[frame]),
            "box": dataset.boxes[row, :7].tolist(),
            "best_iou": float(objects.best_iou[row]),
        }
        for row, frame in zip(rows, frames, strict=True)
    ]
