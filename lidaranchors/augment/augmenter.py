"""All of a config's augmentation in one call."""

from __future__ import annotations

import math

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..anchors.labels import class_indices_of
from ..boxes.arrays import like_input
from ..config.load import ConfigSource, load_config
from ..datasets.uncalibrated import AnyFrames
from ..kernels.moving import move_boxes, move_points, pick_points
from .bank import ObjectBank
from .noise import jittered
from .scenes import as_scene, like_scene, limits_of, sensor_of, state_from
from .transforms import EVERYWHERE, NO_LIMITS, NO_OWNERS, STILL, centres_within, motion_of


class Augmenter:
    """Pastes, adds noise to objects, flips, turns, scales, shifts, crops, thins and shuffles.

    The config's `augmentation` sets each step. It never changes, and may be shared.

    Parameters
    ----------
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.
    dataset : Dataset, optional
        Objects to paste are cut from it here, so make this before a loader forks its workers.
    pasted_columns : int, optional
        Pasted points take so many columns from the dataset, by default all, and have 0 in the
        others.

    Examples
    --------
    >>> augment = Augmenter("kitti")
    >>> car, rng = [[20, 0, -1, 4, 2, 1.5, 0]], np.random.default_rng(0)
    >>> points, boxes, classes = augment([[20, 0, -1, 0.5]], car, ["Car"], rng)
    >>> np.allclose(points[:, :3], boxes[:, :3]), classes
    (True, array([0]))
    """

    def __init__(
        self,
        config: ConfigSource,
        dataset: AnyFrames | None = None,
        *,
        pasted_columns: int | None = None,
    ) -> None:
        self.config = load_config(config)
        own = self._settings = self.config.augmentation
        if own.unsupported is not None:
            raise ValueError(
                f"the config's augmentation is not one of ours: {own.unsupported}. To use our "
                "default, use config.replace(augmentation=None)"
            )
        self.bank = None if dataset is None else ObjectBank(dataset, self.config, pasted_columns)
        self._area = EVERYWHERE if self.bank is None or own.keep_unlabelled else self.bank.area
        self._limits, self._sensor = limits_of(self.config), sensor_of(self.config).tolist()
        flips, degrees = _suited_to(self._limits - self._sensor)
        self.flip = flips if own.flip is None else own.flip
        self.rotate_deg = own.rotate_deg or (-degrees, degrees)

    def __call__(
        self,
        points: ArrayOrTensor,
        boxes: ArrayOrTensor,
        names: ArrayOrTensor,
        rng: np.random.Generator,
        *,
        keep_others: bool = False,
    ) -> tuple[ArrayOrTensor, ArrayOrTensor, ArrayOrTensor]:
        """Return an augmented copy of one frame.

        Parameters
        ----------
        points : (P, 3+) array or tensor
            x, y and z in metres, then any features.
        boxes : (M, 7+) array or tensor
            One frame's labels, in metres and radians.
        names : (M,) names or indices
            Give all labels. Those outside the config are obstacles.
        rng : numpy.random.Generator
            The result depends on nothing else.
        keep_others : bool
            Keep those in the result, as class -1.

        Returns
        -------
        points, boxes, classes : (Q, 3+), (K, 7+) and (K,)
            The classes are indices.
        """
        (cloud, rows), state, own = as_scene(points, boxes), state_from(rng), self._settings
        classes = class_indices_of(self.config, names, len(rows))
        owners, added = NO_OWNERS, cloud[:0]
        if self.bank is not None:
            rows, classes, added, owners = self.bank.pasted(cloud, rows, classes, state)

        motion = self._motion(rng)
        if own.object_noise is None:
            cloud = self._joined(cloud, owners, added, motion, self._limits)
        else:
            cloud = self._joined(cloud, owners, added, STILL, NO_LIMITS)
            cloud, rows = jittered(cloud, rows, own.object_noise, state)
            cloud = self._joined(cloud[:0], NO_OWNERS, cloud, motion, self._limits)
        if own.shuffle or own.keep_points < 1:
            cloud = pick_points(cloud, round(own.keep_points * len(cloud)), own.shuffle, state)

        rows = move_boxes(rows, motion)
        kept = centres_within(rows, self._limits) & (keep_others or classes >= 0)
        return *like_scene(cloud, rows[kept], points, boxes), like_input(
            classes[kept], boxes, names
        )

    def _motion(self, rng: np.random.Generator) -> Array:
        own, (x, y, turn, stretch) = self._settings, rng.random(4).tolist()
        signs = [
            -1 if axis in self.flip and draw < 0.5 else 1 for axis, draw in (("x", x), ("y", y))
        ]
        (low, high), (least, most) = self.rotate_deg, own.scale
        offset = (rng.standard_normal(3) * own.shift).tolist() if any(own.shift) else own.shift
        angle, factor = math.radians(low + (high - low) * turn), least + (most - least) * stretch
        return motion_of(signs, angle, factor, offset, self._sensor)

    def _joined(
        self, scene: Array, owners: Array, added: Array, motion: Array, limits: Array
    ) -> Array:
        """Return the scene's points that stay and the added ones, moved and cropped."""
        out = np.empty((len(scene) + len(added), scene.shape[1]), scene.dtype)
        count = move_points(scene, owners, self._area, motion, limits, out)
        count += move_points(added, NO_OWNERS, EVERYWHERE, motion, limits, out[count:])
        return out[:count]


def _suited_to(limits: Array) -> tuple[tuple[str, ...], float]:
    """Return the flips and the largest turn that keep most of a range on itself."""
    (low, high), sides = limits[:, :2], (limits[1] - limits[0])[:2]
    is_even = np.abs(low + high) <= sides / 3
    flips = tuple(axis for axis, even in zip("xy", is_even, strict=True) if even)
    if is_even.all() and sides.max() <= 1.5 * sides.min():
        return flips, 180.0
    reaches = np.maximum(np.abs(low), np.abs(high))
    return flips, 45.0 * min(1.0, 2 * float(reaches.min() / reaches.max()))
