"""From boxes that are turned about all three axes to upright ones."""

import numpy as np

from ..aliases import Array

LARGE_TILT = np.radians(15)  # steeper than nearly any road


def from_quaternions(quaternions: Array) -> Array:
    """Return (N, 3, 3) matrices for (N, 4) quaternions in the order w, x, y, z."""
    with np.errstate(all="ignore"):  # a zero quaternion gives NaN, which the caller reports
        w, x, y, z = quaternions.T / np.sqrt(np.einsum("nk,nk->n", quaternions, quaternions))
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.array(rows).transpose(2, 0, 1)


def from_angles(angles: Array, order: str) -> Array:
    """Return (N, 3, 3) matrices for (N, 3) radians about the fixed x, y and z, taken in `order`."""
    matrices = np.tile(np.eye(3), (len(angles), 1, 1))
    for axis in map("xyz".index, order):
        halves, quaternions = angles[:, axis] / 2, np.zeros((len(angles), 4))
        quaternions[:, 0], quaternions[:, 1 + axis] = np.cos(halves), np.sin(halves)
        matrices = from_quaternions(quaternions) @ matrices
    return matrices


def poses_of(quaternions: Array, translations: Array) -> Array:
    """Return (N, 4, 4) rigid transforms."""
    poses = np.tile(np.eye(4), (len(translations), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = from_quaternions(quaternions), translations
    return poses


def yaws_of(matrices: Array) -> Array:
    """Return where each rotation takes +x, as seen from above."""
    return np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])


def set_upright(centres: Array, sizes: Array, rotations: Array) -> tuple[Array, Array]:
    """Return the nearest upright (N, 7) boxes, and by how many radians each leaned.

    The side that is nearest to vertical becomes the height, so a quarter turn loses nothing.
    """
    boxes = np.column_stack([centres, sizes, yaws_of(rotations)])
    rises = np.abs(rotations[:, 2])
    steepest = np.maximum(np.maximum(rises[:, 0], rises[:, 1]), rises[:, 2])
    if len(lying := np.flatnonzero(rises[:, 2] < steepest)):
        rolled = lying[rises[lying, 1] > rises[lying, 0]]
        pitched = np.setdiff1d(lying, rolled)
        boxes[rolled, 3:6] = sizes[rolled][:, [0, 2, 1]]
        boxes[pitched, 3:6] = sizes[pitched][:, [2, 1, 0]]
        # The width stayed level, and the length is now a quarter turn from it.
        boxes[pitched, 6] = np.arctan2(-rotations[pitched, 0, 1], rotations[pitched, 1, 1])
    return boxes, np.arccos(np.minimum(steepest, 1))


def set_upright_by_angles(rows: Array, order: str) -> tuple[Array, Array]:
    """Do the same for (N, 9) centres, sizes and angles. A slight lean keeps its angle about z."""
    rotations = from_angles(rows[:, 6:9], order)
    boxes, tilts = set_upright(rows[:, :3], rows[:, 3:6], rotations)
    is_slight = np.cos(rows[:, 6:8]).min(axis=1) > np.cos(LARGE_TILT)
    boxes[is_slight, 6] = rows[is_slight, 8]
    return boxes, tilts
