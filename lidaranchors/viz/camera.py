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
        """Come as close as still shows all (K, 3) points, looking along +x."""
        tilt = math.radians(90 if from_above else 38)
        c, s = math.cos(tilt), math.sin(tilt)
        axes = np.array([[0, -1, 0], [s, 0, c], [-c, 0, s]])
        local = subject @ axes.T
        # Slide each of the view's four side planes inwards until it touches a point.
        slopes = 0.94 * HALF_VIEW * np.array([aspect, 1])
        highs = (local[:, :2] + local[:, 2:] * slopes).max(axis=0)
        lows = (local[:, :2] - local[:, 2:] * slopes).min(axis=0)
        eye_depth, depth = ((highs - lows) / (2 * slopes)).max(), local[:, 2].mean()
        return cls(np.r_[(highs + lows) / 2, depth] @ axes, axes, float(eye_depth - depth))
