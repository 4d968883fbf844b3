"""Precision against recall."""

from typing import NamedTuple

import numpy as np

from ..aliases import Array


class Curve(NamedTuple):
    recall: Array
    precision: Array
    scores: Array

    @classmethod
    def of(cls, scores: Array, hits: Array, labels: int, weights: Array | None = None) -> "Curve":
        """`scores` must fall."""
        ends = np.flatnonzero(np.r_[scores[1:] != scores[:-1], True][: len(scores)])
        credit = np.cumsum(hits if weights is None else hits * weights)[ends]
        return cls(np.cumsum(hits)[ends] / max(labels, 1), credit / (ends + 1), scores[ends])

    def area(self) -> float:
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return round(100 * float(np.diff(self.recall, prepend=0) @ envelope), 10)

    def f1(self) -> Array:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)
