"""Tries each reading of the labels against the sweeps."""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..datasets.convention import Convention
from ..datasets.readings import Stated, turned
from ..kernels.fitting import fit_to_points, ground_beneath
from .label_cues import standard_errors
from .objects import CAR, category_of

_MOST_CELLS_A_SIDE = 2048
_PLACEMENTS_TRIED = 3
GOOD_FIT = 0.2
_SURE = 2.5  # standard errors


class Fit(NamedTuple):
    """Each has one entry per box."""

    fits: Array
    points: Array
    roofs: Array  # where the highest points lie, from -0.5 at the back to 0.5 at the front


class PointFit:
    """Some frames' labels, and those points of their `sweeps` that stand above the ground.

    Such points are thinned to an even density, so that near objects do not decide. `scale` is
    the objects' usual middle side.
    """

    def __init__(self, stated: Stated, sweeps: list[Array], scale: float) -> None:
        self.stated, self._scale = stated, scale
        raised = [_above_ground(points, scale) for points in sweeps]
        starts, frames = np.cumsum([0, *map(len, raised)]), stated.dataset.frame_codes
        self._points = np.vstack(raised)
        self._spans = np.column_stack([starts[frames], starts[frames + 1]])

    def __call__(self, convention: Convention) -> Fit:
        return self._of(self.stated.boxes(convention))

    def _of(self, boxes: Array) -> Fit:
        return Fit(*fit_to_points(np.ascontiguousarray(boxes[:, :7]), self._spans, self._points).T)

    def best(self, expected: Convention) -> Convention:
        """Return the reading nearest to `expected` that no other clearly beats."""
        tried = {own: self(own).fits for own in self.stated.shapes(expected)}
        if max(fits.mean() for fits in tried.values()) < 1.5 * GOOD_FIT:
            placements = sorted(self.stated.placements(expected), key=self._crowding, reverse=True)
            for start in placements[:_PLACEMENTS_TRIED]:
                tried |= {own: self(own).fits for own in self.stated.shapes(start)}
        top = max(tried.values(), key=np.mean)
        if not is_beyond_chance(top):
            return expected
        rivals = [own for own, fits in tried.items() if not clearly_better(top, fits)]

        def oddity(own: Convention) -> tuple[int, bool, float]:
            changes = own.changes_from(expected)
            # Two readings give each footprint. The expected sizes tell which side is the length.
            return len(changes) + 2 * ("sizes" in changes), "sizes" in changes, -tried[own].mean()

        plainest = min(rivals, key=oddity)
        if plainest == expected:
            return expected
        # Something is wrong anyway, so a second slip needs less proof than the first.
        return max(rivals, key=lambda own: tried[own].mean() / top.mean() - 0.01 * oddity(own)[0])

    def _crowding(self, convention: Convention) -> float:
        """How many points lie about the boxes' centres, whatever their sizes, z and yaw."""
        boxes = self.stated.boxes(convention.changed(z="centre"))
        boxes[:, 3:7] = 2 * self._scale, 2 * self._scale, 2.5 * self._scale, 0
        return float((self._of(boxes).points ** 0.2).mean())

    def facing_forward(self, convention: Convention, needed: float) -> Convention:
        """Return the reading, or its half turn if cars' roofs then lie clearly further back."""
        dataset = self.stated.dataset
        is_car = np.array([category_of(name) is CAR for name in dataset.class_names])
        roofs = self(convention).roofs[is_car[dataset.name_codes]]
        is_backwards = standard_errors(roofs[roofs != 0]) > needed
        return turned(convention, 180) if is_backwards else convention

    def shifted(self, start: Convention) -> Convention:
        """Return `start` with the origin by which the boxes fit best."""
        best = start.changed(origin=tuple(start.origin + self._likeliest_offset(start)))
        fit = self(best).fits.mean()
        for step in self._scale / 2.0 ** np.array([1, 1, 2, 2, 3, 4, 5, 6]):
            for move in np.vstack([np.eye(3), -np.eye(3)]) * step:
                other = best.changed(origin=tuple(best.origin + move))
                if (own := self(other).fits.mean()) > fit:
                    best, fit = other, own
        return best.changed(origin=tuple(round(float(value), 2) + 0.0 for value in best.origin))

    def _likeliest_offset(self, start: Convention) -> Array:
        """Each box votes for the offsets that would put it on some points of its sweep."""
        boxes, votes = self.stated.boxes(start), []
        for box, (first, last) in list(zip(boxes, self._spans, strict=True))[:100]:
            spots = self._points[first:last][:, [0, 1, 3]]
            offsets = box[:3] - [0, 0, box[5] / 2] - spots
            cells = np.floor(offsets[:, :2] / self._scale) @ [1, 2**26]
            cells, rows = np.unique(cells, return_index=True)
            votes.append(np.column_stack([cells, offsets[rows]]))
        cast = np.vstack(votes)
        if len(cast) == 0:
            return np.zeros(3)
        cells, counts = np.unique(cast[:, 0], return_counts=True)
        offsets = [
            np.median(cast[cast[:, 0] == c, 1:], axis=0) for c in cells[counts.argsort()[-30:]]
        ]
        moves = (boxes - np.r_[offset, np.zeros(boxes.shape[1] - 3)] for offset in offsets)
        return offsets[int(np.argmax([self._of(moved).fits.mean() for moved in moves]))]


def is_beyond_chance(fits: Array) -> bool:
    """Of a thousand wrong readings, one fits a few boxes fairly well."""
    return bool(fits.mean() > 0.12 + 0.5 / np.sqrt(len(fits)))


def clearly_better(fits: Array, others: Array) -> bool:
    gains = fits - others
    if fits.mean() > max(3 * others.mean(), GOOD_FIT) and len(fits) >= 3:
        return True
    # Where a few boxes gain much and the rest little, the count of gains is the surer sign.
    wins, losses = (gains > 0.02).sum(), (gains < -0.02).sum()
    sureness = max(standard_errors(gains), (wins - losses) / np.sqrt(wins + losses + 1e-9))
    return bool(gains.mean() > 0.04 * fits.mean() and sureness > _SURE + 100 / len(fits) ** 2)


def _above_ground(points: Array, scale: float) -> Array:
    """Return (P, 4): a point of each small voxel, by rising x, and the ground's height there."""
    if len(points) == 0:
        return np.empty((0, 4))
    xyz = np.array(points[:, :3].T, float, order="C")  # NumPy is slow along rows of three
    cells = (xyz - np.median(xyz[:, :: len(points) // 1000 + 1], axis=1, keepdims=True)) / scale
    is_near = (np.abs(cells) < _MOST_CELLS_A_SIDE / 2).all(axis=0)
    if not is_near.all():
        xyz, cells = xyz.compress(is_near, axis=1), cells.compress(is_near, axis=1)
    cells -= cells.min(axis=1, initial=0, keepdims=True)
    level = cells[:2].astype(np.int64)
    ground = ground_beneath(level.T.copy(), xyz[2], *(level.max(axis=1, initial=0) + 1))
    raised = np.flatnonzero(xyz[2] > ground + max(0.2 * scale, min(0.12, scale / 2)))
    x, y, z = (cells.take(raised, axis=1) * 10).astype(np.int64)
    kept = raised[np.unique(x + (y << 16) + (z << 32), return_index=True)[1]]
    kept = kept[xyz[0, kept].argsort()]
    return np.column_stack([*xyz[:, kept], ground[kept]])
