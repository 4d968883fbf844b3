"""What an evaluation gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..aliases import Array
from ..datasets.dataset import Dataset
from ..datasets.readings import Stated, advice_for, in_words
from .errors import break_down
from .pairing import Pairing
from .slips import better_convention

_FAR_BETTER = 10  # points of AP

Curves = dict[str, dict[str, tuple[Array, Array]]]  # by class, then name: recall and precision


class FrameMatches(NamedTuple):
    """Indices into one frame's labels and detections. A box that is left out is in none.

    Attributes
    ----------
    matched : (K, 2) int64
        A label and its detection.
    missed, false : arrays of int64
        Labels, and detections.

    Examples
    --------
    >>> import lidaranchors as la
    >>> frame = la.simulate_scene(0)
    >>> la.evaluate(frame, frame).frame(frame.id).missed.size
    0
    """

    matched: Array
    missed: Array
    false: Array


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A protocol's result. Each protocol has a subclass.

    Attributes
    ----------
    metrics : dict
        The figures, laid out for each protocol as the page on evaluation shows.
    curves : dict
        By class and then by name: recall and precision, as two arrays.

    Examples
    --------
    >>> import lidaranchors as la
    >>> frame = la.simulate_scene(0)
    >>> la.evaluate(frame, frame).errors["classes"]["Car"]["lost"]["misses"]
    0.0
    """

    protocol: ClassVar[str]
    metrics: dict[str, Any]
    curves: Curves = field(repr=False)
    pairing: Pairing = field(repr=False)
    label_of: Array = field(repr=False)
    rescore: Callable[[Dataset], Evaluation] | None = field(default=None, repr=False)

    def headlines(self) -> dict[str, float]:
        """Return the main figures out of 100, by their names in a sentence."""
        raise NotImplementedError

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return [self.slip["note"], *self.pairing.notes] if self.slip else list(self.pairing.notes)

    @cached_property
    def errors(self) -> dict[str, Any]:
        """Where AP was lost, the confusion matrix, the worst frames, and likely missing labels."""
        return break_down(self.pairing, self.label_of)

    @cached_property
    def slip(self) -> dict[str, Any] | None:
        """The change of the detections' convention that would give a far better AP, if any."""
        detections = self.pairing.detections.dataset
        if self.rescore is None or not (meant := better_convention(self.pairing, detections)):
            return None
        stated, now = Stated.of(detections), self.headlines()
        mended = stated.read_as(meant).replace(image_labels=None)
        then, changes = self.rescore(mended).headlines(), meant.changes_from(stated.declared)
        for name, figure in then.items():
            if figure > now.get(name, 100) + _FAR_BETTER:
                note = (
                    f"If in the detections {in_words(changes)}, then {name} is {figure:.1f} and "
                    f"not {now[name]:.1f}. `lidaranchors check` tells whether it is the labels "
                    f"that are off. If they are right: {advice_for(detections, changes)}"
                )
                return {
                    "declare": changes,
                    "figure": name,
                    "now": now[name],
                    "then": figure,
                    "note": note,
                }
        return None

    @property
    def left_out(self) -> dict[str, dict[str, int]]:
        """How many "labels" and "detections" did not count, by reason."""
        return {
            side: dict(getattr(self.pairing, side).left_out) for side in ("labels", "detections")
        }

    def frame(self, frame_id: str) -> FrameMatches:
        """Return what was matched in a frame: by 3D IoU, or for nuScenes within 2 m."""
        labels, detections = self.pairing.labels, self.pairing.detections
        own, found = labels.dataset[frame_id].rows, detections.dataset[frame_id].rows
        counts, taken = detections.counts[found], self.label_of[found]
        true = np.flatnonzero(counts & (taken >= 0))
        matched = np.column_stack([taken[true] - own.start, true])
        missed = np.setdiff1d(np.flatnonzero(labels.counts[own]), matched[:, 0])
        return FrameMatches(matched, missed, np.flatnonzero(counts & (taken < 0)))

    def to_dict(self, errors: bool = True) -> dict[str, Any]:
        plain = {**self.metrics, "left_out": self.left_out, "notes": self.notes}
        return plain | {"errors": self.errors, "slip": self.slip} if errors else plain
