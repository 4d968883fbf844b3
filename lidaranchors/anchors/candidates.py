"""The first step of detection: from class logits to the few anchors worth decoding."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.arrays import as_limit, describe_fault, plain
from ..config.sections import Detection
from ..kernels import candidates as kernels
from ..kernels.checks import is_sound
from ..kernels.threads import run_split
from .contenders import Contenders, sample_of, sparse_contenders
from .maps import OutputMap
from .outputs import ROW_STEPS, NetworkOutput

_MOST_BACKGROUND_PROBABILITY = 0.05


class Candidates(NamedTuple):
    """One frame's, best first."""

    rows: Array
    classes: Array
    scores: Array
    values: list[Array]  # (n, K) float64 for each output beside the logits


class CandidatePicker:
    """Applies a threshold and a top-k. `allowed`, unless empty, flags the rows that take part."""

    def __init__(
        self, maps: Sequence[OutputMap], class_count: int, settings: Detection, allowed: Array
    ) -> None:
        self._maps, self._class_count = maps, class_count
        self._settings, self._allowed = settings, allowed
        self._cutoff = _least_passing_logit(settings.score_threshold, settings.strict_threshold)
        self._rules = (
            np.array([0, *(output_map.rows.stop for output_map in maps)]),
            np.array([output_map.level for output_map in maps]),
            class_count,
            settings.candidates == "best_class",
            settings.first == "top_k",
            settings.nms_across_classes,
            as_limit(settings.top_k, "top_k"),
        )
        # A head gives its own classes' scores. Among rows for all classes, the others are void.
        every = np.arange(class_count)
        self._columns = [
            {len(every): np.where(np.isin(every, own), every, -1), len(own): np.array(own)}
            for own in (output_map.classes for output_map in maps)
        ]

    def prepare(self, logits: NetworkOutput, others: Sequence[NetworkOutput]) -> Contenders | None:
        """Check a batch, and list its contenders unless its logits can be scanned in place."""
        for part, columns in zip(logits.parts, self._columns, strict=True):
            if part.width not in columns:
                raise ValueError(
                    f"{logits.name} has {part.width} values an anchor, but must have "
                    f"{min(columns)}, one per class"
                )
        listed = None
        if logits.is_on_device:
            from .on_device import Rules, device_contenders

            classes = [c[part.width] for part, c in zip(logits.parts, self._columns, strict=True)]
            rules = Rules(self._cutoff, self._settings, classes, self._allowed)
            listed = device_contenders(logits, others, rules)
        elif logits.cells:
            listed = sparse_contenders(logits, others, self._cutoff)
        first = logits.parts[0].values
        if listed or (first.size and 0 <= first.flat[0] <= 1):
            _refuse_probabilities(listed.sample if listed else sample_of(logits), logits.name)
        return listed

    def pick(
        self,
        logits: NetworkOutput,
        others: Sequence[NetworkOutput],
        listed: Contenders | None,
        frame: int,
        maps: Sequence[int],
    ) -> Candidates:
        """Return one frame's candidates from some of the maps."""
        own = np.empty(0, int) if listed is None else np.flatnonzero(listed.frames == frame)
        if listed is not None:
            own = own[listed.rows[own].argsort()]
        parts = [self._keys(logits, listed, own, index, frame) for index in maps]
        keys = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if len(self._allowed):
            keys = keys[self._allowed[(keys & 0xFFFFFFFF) // self._class_count]]
        keys.sort()
        rows, classes, scores = kernels.choose_candidates(keys, *self._rules)

        if listed is not None:
            chosen = own[listed.rows[own].searchsorted(rows)]
            values = [plain(column[chosen]) for column in listed.others]
        elif len(maps) == 1:
            own_rows = rows - self._maps[maps[0]].first_row
            values = [plain(output.parts[maps[0]].at(frame, own_rows)) for output in others]
        else:
            values = [_from_several_maps(output, frame, rows) for output in others]
        for output, found in zip(others, values, strict=True):
            if not is_sound(found, False):
                raise ValueError(describe_fault(found, output.label(frame), rows))
        return Candidates(rows, classes, scores, values)

    def _keys(
        self, logits: NetworkOutput, listed: Contenders | None, own: Array, index: int, frame: int
    ) -> Array:
        """`own` has the frame's places among the `listed`, by rising row."""
        output_map, width = self._maps[index], logits.parts[index].width
        if listed is None:
            flat, steps = logits.flat(index, frame)
        else:
            own = own[
                slice(*listed.rows[own].searchsorted([output_map.first_row, output_map.rows.stop]))
            ]
            flat, steps = listed.logits[own, :width].reshape(-1), ROW_STEPS
        bitmap = np.empty(-(-len(flat) // kernels.WORD), np.uint64)
        cost = 0.25 * len(flat) * (logits.frames == 1)  # in a batch, the frames are split
        counts = run_split(kernels.mark_passing, len(bitmap), cost, flat, self._cutoff, bitmap)
        positions, values = kernels.read_marked(flat, bitmap, sum(counts))
        if listed is not None:
            own_rows = listed.rows[own[positions // width]] - output_map.first_row
            positions = own_rows * width + positions % width

        columns = self._columns[index][width]
        keys, bad_row = kernels.make_keys(
            positions, values, columns, self._class_count, output_map.first_row, *steps
        )
        if bad_row >= 0:
            raise ValueError(f"{logits.label(frame)}, row {bad_row}: a logit is not finite")
        return keys


def _from_several_maps(output: NetworkOutput, frame: int, rows: Array) -> Array:
    values = np.empty((len(rows), output.parts[0].width))
    for part in output.parts:
        first = part.output_map.first_row
        inside = np.flatnonzero((rows >= first) & (rows < part.output_map.rows.stop))
        values[inside] = part.at(frame, rows[inside] - first)
    return values


def _refuse_probabilities(sample: Array, name: str) -> None:
    """Most anchors are background, which has a logit far below 0 and a probability near it."""
    is_bounded = len(sample) >= 32 and sample.min() >= 0 and sample.max() <= 1
    if is_bounded and 0 < np.median(sample) < _MOST_BACKGROUND_PROBABILITY:
        raise ValueError(
            f"{name} look like probabilities, as they lie from 0 to 1 and mostly near 0; give the "
            "values from before the sigmoid"
        )


def _least_passing_logit(threshold: float, strict: bool) -> float:
    """Return the least float32 whose sigmoid reaches the threshold, or exceeds it if `strict`."""
    if threshold == 0:
        return float(np.finfo(np.float32).min)
    logit = math.log(threshold / (1 - threshold))
    nearest = np.float32(logit)
    falls_short = float(nearest) < logit or (strict and float(nearest) == logit)
    return float(np.nextafter(nearest, np.float32(np.inf)) if falls_short else nearest)
