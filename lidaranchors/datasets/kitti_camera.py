"""KITTI's calibration, and boxes between its camera frame and the LiDAR frame.

The rectified camera has x right, y down and z forward. A label gives the bottom centre, and its
length points along (cos ry, 0, -sin ry). Centre and heading both go through the whole transform.
"""

import functools
import re

import numpy as np

from ..aliases import Array
from ..files import read_text

# Columns of a label line, after its name.
TRUNCATION, OCCLUSION, ALPHA, ROTATION = 0, 1, 2, 13
IMAGE_BOX, SIZE, LOCATION = slice(3, 7), slice(7, 10), slice(10, 13)  # size is h, w, l

_MATRICES = {"p2": (3, 4), "r0_rect": (3, 3), "tr_velo_to_cam": (3, 4)}
_OTHER_SPELLINGS = {"r_rect": "r0_rect", "tr_velo_cam": "tr_velo_to_cam"}


def read_calibration(path: str) -> Array:
    """Return (2, 4, 4): LiDAR to rectified camera, then the projection P2."""
    try:
        return _parse_calibration(read_text(path))
    except LookupError as error:
        raise ValueError(f"{path}{error.args[0]}") from None


@functools.lru_cache(maxsize=256)  # a recording day shares one calibration
def _parse_calibration(text: str) -> Array:
    found = {}
    for number, line in enumerate(text.splitlines(), 1):
        # With spaces, tabs or semicolons between numbers, a comma inside one is a decimal mark.
        if re.search(r"\d[ \t;]+[-+\d]", line):
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        name, *fields = re.split(r'[\s:;,"]+', line.strip(' \t;,"'))
        key = _OTHER_SPELLINGS.get(name.lower(), name.lower())
        if key in _MATRICES:
            rows, columns = _MATRICES[key]
            found[key] = matrix = np.eye(4)
            try:
                matrix[:rows, :columns] = np.array(fields, float).reshape(rows, columns)
                np.asarray_chkfinite(matrix)
            except ValueError:
                raise LookupError(
                    f", line {number}: {name} needs {rows * columns} numbers"
                ) from None
    if missing := [key for key in _MATRICES if key not in found]:
        raise LookupError(f": the calibration has no {missing[0].capitalize()} line")
    to_camera = found["r0_rect"] @ found["tr_velo_to_cam"]
    if np.abs(to_camera).max() > 1e9 or abs(np.linalg.det(to_camera)) < 1e-6:
        raise LookupError(": R0_rect and Tr_velo_to_cam do not make a rigid transform")
    return np.stack([to_camera, found["p2"]])


def to_lidar(labels: Array, to_camera: Array, frames: Array) -> Array:
    """Return boxes for (N, 14) label rows, given each frame's transform and each row's frame."""
    back = np.linalg.inv(to_camera)[frames, :3]
    centres = labels[:, LOCATION] - labels[:, SIZE][:, :1] * [0, 0.5, 0]
    centres = np.einsum("nij,nj->ni", back[:, :, :3], centres) + back[:, :, 3]
    turn = labels[:, ROTATION, None]
    x, y = (back[:, :2, 0] * np.cos(turn) - back[:, :2, 2] * np.sin(turn)).T
    return np.column_stack([centres, labels[:, SIZE][:, ::-1], np.arctan2(y, x)])
