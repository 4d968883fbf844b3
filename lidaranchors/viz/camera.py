"""Where the 3D view looks from."""

import math
from typing import NamedTuple

import numpy as np

from ..aliases import Array

HALF_VIEW = math.tan(math.radians(30))  # Open3D's vertical field of view is 60 degrees


class Camera(NamedTuple):
    target: Array
    axes: Array  # rows: right, up, and towards the viewer
    distance: float

    @classmethod
    def framing(cls, subject: Array, aspect: float, from_above: bool = False) -> "Camera":
        """Come as close as still shows all (K, 3) points, looking along +x or, if they
        stretch that way, across it."""
        tilt = math.radians(90 if from_above else 38)
        c, s = math.cos(tilt), math.sin(tilt)
        axes = np.array([[0, -1, 0], [s, 0, c], [-c, 0, s]])
        if np.ptp(subject[:, 0]) > 1.5 * np.ptp(subject[:, 1]):
            turn = math.radians(90 if from_above else 62)
            c, s = math.cos(turn), math.sin(turn)
            axes = axes @ [[c, s, 0], [-s, c, 0], [0, 0, 1]]
        local = subject @ axes.T
        # Slide each of the view's four side planes inwards until it touches a point.
        slopes = 0.94 * HALF_VIEW * np.array([aspect, 1])
        highs = (local[:, :2] + local[:, 2:] * slopes).max(axis=0)
        lows = (local[:, :2] - local[:, 2:] * slopes).min(axis=0)
        eye_depth, depth = ((highs - lows) / (2 * slopes)).max(), local[:, 2].mean()
        centre, ahead = (highs + lows) / 2, eye_depth - local[:, 2:]
        for _ in range(8):  # where there is room to spare, share it out as the eye sees it
            seen = (local[:, :2] - centre) / ahead
            centre += (seen.max(axis=0) + seen.min(axis=0)) / 2 * ahead.min()
        return cls(np.r_[centre, depth] @ axes, axes, float(eye_depth - depth))
