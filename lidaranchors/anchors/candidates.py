"""The first step of detection: from class logits to the few anchors worth decoding."""

import math

import numpy as np

from ..aliases import Array
from ..boxes.arrays import as_limit
from ..config.schema import Config
from ..kernels import candidates as kernels
from ..kernels.threads import run_split
from .layout import Layout
from .outputs import ROW_STEPS, NetworkOutput


class CandidatePicker:
    def __init__(self, config: Config, layout: Layout) -> None:
        settings = self._settings = config.detection
        self._layout, self._class_count = layout, len(config.classes)
        self._cutoff = _least_passing_logit(settings.score_threshold, settings.strict_threshold)
        self._rules = (
            settings.candidates == "best_class",
            settings.first == "top_k",
            settings.nms_across_classes,
            as_limit(settings.top_k, "top_k"),
        )
        # A head gives its own classes' scores. Among rows for all classes, the others are void.
        every = np.arange(self._class_count)
        self._columns = [
            {len(every): np.where(np.isin(every, own), every, -1), len(own): np.array(own)}
            for own in (place.classes for place in layout.maps)
        ]

    def check(self, logits: NetworkOutput) -> None:
        for width, columns in zip(logits.widths, self._columns, strict=True):
            if width not in columns:
                raise ValueError(
                    f"{logits.name} has {width} values an anchor, but must have {min(columns)}, "
                    "one per class"
                )

    def __call__(
        self, logits: NetworkOutput, frame: int, alone: bool
    ) -> tuple[Array, Array, Array]:
        """Return rows, classes and scores, best first. Only a frame `alone` may use threads."""
        layout = self._layout
        parts = [self._keys(logits, index, frame, alone) for index in range(len(layout.maps))]
        keys = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if len(layout.allowed):
            keys = keys[layout.allowed[(keys & 0xFFFFFFFF) // self._class_count]]
        keys.sort()
        return kernels.choose_candidates(
            keys, layout.blocks, layout.count, self._class_count, *self._rules
        )

    def _keys(self, logits: NetworkOutput, index: int, frame: int, alone: bool) -> Array:
        columns = self._columns[index][logits.widths[index]]
        if (remote := logits.rows_on_device(index, frame)) is None:
            flat, steps = logits.flat(index, frame)
        else:
            from .on_device import contenders

            allowed = self._layout.allowed[self._layout.maps[index].rows]
            rows, values = contenders(remote, columns < 0, allowed, self._cutoff, self._settings)
            flat, steps = values.reshape(-1), ROW_STEPS
        bitmap = np.empty(-(-len(flat) // kernels.WORD), np.uint64)
        cost = 0.25 * len(flat) * alone
        counts = run_split(kernels.mark_passing, len(bitmap), cost, flat, self._cutoff, bitmap)
        positions, values = kernels.read_marked(flat, bitmap, sum(counts))
        if remote is not None:
            positions = rows[positions // len(columns)] * len(columns) + positions % len(columns)

        first_row = self._layout.maps[index].first_row
        keys, bad_row = kernels.make_keys(
            positions, values, columns, self._class_count, first_row, *steps
        )
        if bad_row >= 0:
            raise ValueError(f"{logits.label(frame)}, row {bad_row}: a logit is not finite")
        return keys


def _least_passing_logit(threshold: float, strict: bool) -> float:
    """Return the least float32 whose sigmoid reaches the threshold, or exceeds it if `strict`."""
    if threshold == 0:
        return float(np.finfo(np.float32).min)
    logit = math.log(threshold / (1 - threshold))
    nearest = np.float32(logit)
    falls_short = float(nearest) < logit or (strict and float(nearest) == logit)
    return float(np.nextafter(nearest, np.float32(np.inf)) if falls_short else nearest)
