"""A whole config from labels alone, as the start of a fit."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..aliases import Array
from ..anchors.grid import AnchorGrid
from ..config.foreign import spans_of
from ..config.load import load_config
from ..config.schema import MAX_ANCHORS, Config
from ..config.sections import Range, name_key
from ..config.validation import suggest, validated
from ..datasets.dataset import Dataset
from ..datasets.declaring import with_merges
from ..datasets.description import Declared
from .sizes import sample
from .trial import Trial, has_volume, with_changes

_STRIDE = 2
_CELL_MULTIPLE = 16  # 32 voxels, so that a backbone can halve the map four more times
_MOST_CELLS_A_SIDE = 512
_MOST_PRIORS_A_CLASS = 24
_CELLS_ACROSS_AN_OBJECT = 2
_ROUND_CELLS = (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8)
_YAW_CHOICES = ((0,), (90,), (0, 90), (0, 45, 90, 135))
_THRESHOLDS = ((0.6, 0.45), (0.5, 0.35), (0.4, 0.25))


def draft_config(
    dataset: Dataset,
    cell: float | None,
    limits: Sequence[float] | None,
    classes: Sequence[str] | Mapping[str, Sequence[str]] | None,
    rng: np.random.Generator,
) -> Config:
    merges = None if classes is None else _as_merges(classes)
    if merges is not None:
        dataset = _of_classes(dataset, merges)
    is_used = has_volume(dataset.boxes)
    if not is_used.any():
        raise ValueError("the dataset has no labels with a size to fit anchors to")
    groups = _by_class(dataset, np.flatnonzero(is_used), rng)
    if merges is not None:
        groups = {name: groups[name] for name in merges}
    boxes = dataset.boxes[sample(np.flatnonzero(is_used), 200_000, rng)]
    *spans, z = _spans(boxes) if limits is None else _given_spans(limits)
    cell = cell or _choose_cell(groups, spans)

    fields: dict[str, Any] = {
        "format": 1,
        "range": {"x": _fill_cells(spans[0], cell), "y": _fill_cells(spans[1], cell), "z": z},
        "voxel_size": [cell / _STRIDE, cell / _STRIDE, z[1] - z[0]],
        "stride": _STRIDE,
        "classes": {
            name: {
                "sizes": [[float(f"{side:.4g}") for side in np.median(own[:, 3:6], axis=0)]],
                "bottom_z": round(float(np.median(own[:, 2] - own[:, 5] / 2)), 3),
            }
            for name, own in groups.items()
        },
    }
    grid = AnchorGrid(fields)
    trials = [Trial(grid, [k], own, rng) for k, own in enumerate(groups.values())]
    weights = [math.sqrt(len(own)) for own in groups.values()]
    yaws = _choose_yaws(trials, weights)
    for entry in fields["classes"].values():
        entry["yaws_deg"] = yaws
        entry["positive_iou"], entry["negative_iou"] = _choose_thresholds(entry["sizes"][0], cell)
    for name, labels in (merges or {}).items():
        fields["classes"][name] |= {"labels": labels} if labels else {}
    return load_config(fields)


def _as_merges(classes: Sequence[str] | Mapping[str, Sequence[str]]) -> Mapping[str, Sequence[str]]:
    if not isinstance(classes, Mapping):
        classes = dict.fromkeys([classes] if isinstance(classes, str) else classes, ())
    return validated(Declared, {"classes": classes}, "fit").classes


def _of_classes(dataset: Dataset, merges: Mapping[str, Sequence[str]]) -> Dataset:
    merged = dataset.replace(names=with_merges(dataset, merges))
    is_wanted = np.array([name in merges for name in merged.class_names], bool)
    merged = merged.filter(is_wanted[merged.name_codes] & has_volume(merged.boxes))
    for name in merges:
        if name not in merged.counts():
            raise ValueError(f"no label is of class {name!r}; {suggest(name, dataset.counts())}")
    return merged


def _given_spans(limits: Sequence[float]) -> list[tuple[float, float]]:
    if len(limits) != 6:
        raise ValueError(
            "range must be six numbers: x, y and z of its low corner, then its high one"
        )
    return [span for _, span in validated(Range, spans_of(limits), "range")]


def _spans(boxes: Array) -> list[tuple[float, float]]:
    low, high = _bulk(boxes[:, 2])
    headroom = float(np.quantile(boxes[:, 5], 0.9)) / 2 + 0.5
    z = math.floor(low - headroom), math.ceil(high + headroom)
    return [_span(boxes, 0), _span(boxes, 1), z]


def _by_class(dataset: Dataset, rows: Array, rng: np.random.Generator) -> dict[str, Array]:
    """Return a sample of each class, the most common first. Spellings of one name go together."""
    spellings: dict[str, list[int]] = {}
    totals = np.bincount(dataset.name_codes[rows])
    for code in np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist():
        spellings.setdefault(name_key(dataset.class_names[code]), []).append(code)
    codes = dataset.name_codes[rows]
    return {
        dataset.class_names[own[0]]: dataset.boxes[sample(rows[np.isin(codes, own)], 20_000, rng)]
        for own in spellings.values()
    }


def _bulk(values: Array) -> tuple[float, float]:
    """Return the extent of nearly all values, whatever a few wild ones do."""
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    fence = 4 * (high - low) + 100
    first, last = np.quantile(
        values[(values >= low - fence) & (values <= high + fence)], [0.002, 0.998]
    )
    return float(first), float(last)


def _span(boxes: Array, axis: int) -> tuple[float, float]:
    low, high = _bulk(boxes[:, axis])
    margin, far = float(np.median(boxes[:, 3:5].max(axis=1))) / 2, max(-low, high)
    if min(abs(low), abs(high)) > max(2 * (high - low), 500) and low * high > 0:
        return math.floor(low - margin), high + margin  # map coordinates: the origin is no sensor
    # Only the view ahead or behind may be labelled; it takes many labels to be sure of that.
    if len(boxes) >= 30 and min(-low, high) <= 0 and high > low:
        return (0.0, far + margin) if low >= 0 else (-far - margin, 0.0)
    return -far - margin, far + margin


def _fill_cells(span: tuple[float, float], cell: float) -> list[float]:
    low, high = span
    length = math.ceil((high - low) / cell / _CELL_MULTIPLE - 1e-9) * _CELL_MULTIPLE * cell
    start = -length / 2 if low == -high else -length if high == 0 else low
    return [round(start, 9), round(start + length, 9)]


def _choose_cell(groups: dict[str, Array], spans: list[tuple[float, float]]) -> float:
    """Return the round size nearest to half the narrowest common class, if the map allows."""
    most = max(map(len, groups.values()))
    widths = [
        np.median(own[:, 3:5].min(axis=1)) for own in groups.values() if len(own) >= most / 20
    ]
    wanted = min(widths) / _CELLS_ACROSS_AN_OBJECT
    side = min(_MOST_CELLS_A_SIDE, math.sqrt(MAX_ANCHORS / len(groups) / _MOST_PRIORS_A_CLASS))
    least = max(high - low for low, high in spans) / side
    choices = [round(k * 10.0**power, 9) for power in range(-4, 8) for k in _ROUND_CELLS]
    allowed = [cell for cell in choices if cell >= least] or choices[-1:]
    return min(allowed, key=lambda cell: abs(math.log(cell / wanted)))


def _choose_yaws(trials: list[Trial], weights: list[float]) -> tuple[int, ...]:
    """Return the yaws, the same for all classes as the frameworks need, that earn their keep."""

    def worth(degrees: tuple[int, ...]) -> float:
        yaws = tuple(map(math.radians, degrees))
        ious = [
            trial.best_ious([with_changes(trial.sets[0], yaws_rad=yaws)])[0].mean()
            for trial in trials
        ]
        return float(np.average(ious, weights=weights)) - 0.02 * len(degrees)

    return max(_YAW_CHOICES, key=worth)


def _choose_thresholds(size: list[float], cell: float) -> tuple[float, float]:
    """Return the highest pair that leaves a fair margin after the mean offset within a cell."""
    shared = math.prod(max(1 - cell / 4 / side, 0) for side in size[:2])
    return next(
        (pair for pair in _THRESHOLDS if pair[0] + 0.12 <= shared / (2 - shared)), _THRESHOLDS[-1]
    )
