"""KITTI's calibration, and boxes between its camera frame and the LiDAR frame.

The rectified camera has x right, y down and z forward. A label gives the bottom centre, and its
length points along (cos ry, 0, -sin ry). Centre and heading both go through the whole transform.
"""

import functools
import re

import numpy as np

from ...aliases import Array
from ...boxes.convert import corners, wrap_angles
from ...files import read_text

# Columns of a label line, after its name.
TRUNCATION, OCCLUSION, ALPHA, ROTATION = 0, 1, 2, 13
IMAGE_BOX, SIZE, LOCATION = slice(3, 7), slice(7, 10), slice(10, 13)  # size is h, w, l

_LAST_PIXEL = (1241, 374)  # of the usual image; the calibration does not say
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


def from_lidar(boxes: Array, calibration: Array) -> Array:
    """Invert `to_lidar`, given each box's (2, 4, 4) calibration, and draw each box's image box."""
    to_camera, labels = calibration[:, 0], np.full((len(boxes), 14), -1.0)
    centres = np.einsum("nij,nj->ni", to_camera[:, :3, :3], boxes[:, :3]) + to_camera[:, :3, 3]
    labels[:, LOCATION] = centres + boxes[:, 5:6] * [0, 0.5, 0]
    labels[:, SIZE] = boxes[:, 5:2:-1]
    # The heading that is level in the camera's frame, and that from above points along yaw.
    heading = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])[..., None]
    x, z = np.linalg.solve(np.linalg.inv(to_camera)[:, :2, 0:3:2], heading)[..., 0].T
    labels[:, ROTATION] = np.arctan2(-z, x)
    labels[:, ALPHA] = wrap_angles(labels[:, ROTATION] - np.arctan2(centres[:, 0], centres[:, 2]))

    project = (calibration[:, 1] @ to_camera)[:, :3]
    rays = np.einsum("nij,nkj->nki", project[..., :3], corners(boxes)) + project[:, None, :, 3]
    pixels = (rays[..., :2] / np.maximum(rays[..., 2:], 1e-3)).clip(0, _LAST_PIXEL)
    labels[:, IMAGE_BOX] = np.hstack([pixels.min(axis=1), pixels.max(axis=1)])
    is_seen = (centres[:, 2] > 0) & (np.ptp(pixels, axis=1) > 0).all(axis=1)
    labels[~is_seen, IMAGE_BOX] = 0  # too small to count, in KITTI's evaluation
    return labels
