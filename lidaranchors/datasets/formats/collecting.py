"""Gathers frames and boxes one at a time, for formats that hold many frames in a file."""

from typing import Any, NamedTuple

import numpy as np

from ...aliases import Array
from ..coded import Coded
from ..dataset import Dataset
from ..rotations import from_angles, set_upright, set_upright_by_angles
from ..sweeps import SweepFiles
from .text import check_numbers

MOST_FRAMES = 1_000_000  # of one sequence, where a file only numbers them
THREE_JS = "zyx"  # the order of the angles in the labelling tools that run in a browser


class _Frame(NamedTuple):
    name: str
    sequence: str
    sweep: str | None
    timestamp: float


class _Box(NamedTuple):
    frame: int
    name: str
    numbers: list[float]
    where: str  # in its file
    track_id: str
    score: float | None
    points: int


class Collector:
    def __init__(self) -> None:
        self._frames: list[_Frame] = []
        self._boxes: list[_Box] = []

    def frame(
        self, name: str, sequence: str = "", sweep: str | None = None, timestamp: float = np.nan
    ) -> int:
        self._frames.append(_Frame(name, sequence, sweep, timestamp))
        return len(self._frames) - 1

    def box(
        self,
        frame: int,
        name: Any,
        numbers: list[Any],
        where: str,
        track_id: Any = None,
        score: Any = None,
        points: Any = None,
    ) -> None:
        """`numbers` are the centre, the size, and three angles or a rotation matrix's rows."""
        if name is None or not str(name).strip():
            raise ValueError("a box has no class")
        track = "" if track_id is None else str(track_id)
        score, points = None if score is None else float(score), -1 if points is None else points
        row = list(map(float, numbers))
        self._boxes.append(_Box(frame, str(name).strip(), row, where, track, score, int(points)))

    def dataset(self, angles: str | None) -> Dataset:
        """`angles` is their order, or None for matrices. Ids name their sequence if they must."""
        frames, boxes = self._frames, self._boxes
        ids = [own.name for own in frames]
        if len(set(ids)) < len(ids):
            ids = [f"{own.sequence}/{own.name}" if own.sequence else own.name for own in frames]
        rows = np.array([own.numbers for own in boxes], float).reshape(-1, 9 if angles else 15)
        check_numbers(rows, rows[:, 3:6], lambda row: boxes[row].where)
        if angles:
            upright, tilts = set_upright_by_angles(rows, angles)
        else:
            upright, tilts = set_upright(rows[:, :3], rows[:, 3:6], rows[:, 6:].reshape(-1, 3, 3))
        sweeps = {name: own.sweep for name, own in zip(ids, frames, strict=True) if own.sweep}
        return Dataset(
            upright,
            Coded.of([own.name for own in boxes]),
            Coded(ids, np.array([own.frame for own in boxes], int)),
            scores_of([own.score for own in boxes]),
            points=SweepFiles(sweeps),
            tilts=tilts,
            track_ids=_if_known([own.track_id for own in boxes], ""),
            point_counts=_if_known([own.points for own in boxes], -1),
            sequences=_if_known([own.sequence for own in frames], ""),
            timestamps=_if_known([own.timestamp for own in frames], np.nan),
        )


def scores_of(scores: list[float | None]) -> list[float | None] | None:
    """Once people have added a box to pre-labels, they are labels."""
    return scores if scores and None not in scores else None


def _if_known(values: list[Any], unknown: Any) -> list[Any] | None:
    return None if all(own is unknown or own == unknown for own in values) else values


def frame_count(last: int) -> int:
    if not -1 <= last < MOST_FRAMES:
        raise ValueError(f"frame {last:,} is outside the limit of 0 to {MOST_FRAMES:,}")
    return last + 1


def matrix_of(angles: list[float], order: str) -> Array:
    return from_angles(np.array([angles], float), order)[0]
