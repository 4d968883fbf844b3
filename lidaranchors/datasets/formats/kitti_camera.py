"""Boxes between KITTI's camera frame and the LiDAR frame.

The rectified camera has x right, y down and z forward. A label gives the bottom centre, and its
length points along (cos ry, 0, -sin ry). Centre and heading both go through the whole transform.
"""

import numpy as np

from ...aliases import Array
from ...boxes.convert import corners, wrap_angles
from ..camera import IMAGE_BOX, calibration_of, image_sizes_of
from ..columns import unknown_entries
from ..dataset import Dataset

# Columns of `Dataset.camera_boxes`. The size is height, width, length.
ALPHA, SIZE, LOCATION, ROTATION = 0, slice(1, 4), slice(4, 7), 7


def level_boxes(camera_boxes: Array) -> Array:
    """Return (N, 7) boxes on the camera's own axes: x right, then forward, then up."""
    (x, down, z), sizes = camera_boxes[:, LOCATION].T, camera_boxes[:, SIZE][:, ::-1]
    return np.column_stack([x, z, sizes[:, 2] / 2 - down, sizes, -camera_boxes[:, ROTATION]])


def from_level(boxes: Array) -> Array:
    """Invert `level_boxes`, but for alpha."""
    x, z, up, length, width, height, yaw = boxes.T
    return np.column_stack([0 * x, height, width, length, x, height / 2 - up, z, -yaw])


def to_lidar(camera_boxes: Array, camera_from_lidar: Array, frames: Array) -> Array:
    """Return (N, 7) boxes, given each frame's transform and each box's frame."""
    back = np.linalg.inv(camera_from_lidar)[frames, :3]
    centres = camera_boxes[:, LOCATION] - camera_boxes[:, SIZE][:, :1] * [0, 0.5, 0]
    centres = np.einsum("nij,nj->ni", back[:, :, :3], centres) + back[:, :, 3]
    turn = camera_boxes[:, ROTATION, None]
    x, y = (back[:, :2, 0] * np.cos(turn) - back[:, :2, 2] * np.sin(turn)).T
    return np.column_stack([centres, camera_boxes[:, SIZE][:, ::-1], np.arctan2(y, x)])


def from_lidar(boxes: Array, camera_from_lidar: Array) -> Array:
    """Invert `to_lidar`, given each box's transform."""
    turns, shifts = camera_from_lidar[:, :3, :3], camera_from_lidar[:, :3, 3]
    centres, stated = (
        np.einsum("nij,nj->ni", turns, boxes[:, :3]) + shifts,
        np.empty((len(boxes), 8)),
    )
    stated[:, LOCATION] = centres + boxes[:, 5:6] * [0, 0.5, 0]
    stated[:, SIZE] = boxes[:, 5:2:-1]
    # The heading that is level in the camera's frame, and that from above points along yaw.
    heading = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])[..., None]
    x, z = np.linalg.solve(np.linalg.inv(turns)[:, :2, ::2], heading)[..., 0].T
    stated[:, ROTATION] = np.arctan2(-z, x)
    stated[:, ALPHA] = wrap_angles(stated[:, ROTATION] - np.arctan2(centres[:, 0], centres[:, 2]))
    return stated


def project(boxes: Array, image_from_lidar: Array, image_sizes: Array) -> Array:
    """Return (N, 4) image boxes, given each box's (3, 4) projection and image size."""
    turns, shifts = image_from_lidar[..., :3], image_from_lidar[:, None, :, 3]
    rays = np.einsum("nij,nkj->nki", turns, corners(boxes)) + shifts
    pixels = (rays[..., :2] / np.maximum(rays[..., 2:], 1e-3)).clip(0, image_sizes[:, None] - 1)
    is_seen = (rays[..., 2].mean(axis=1) > 0) & (np.ptp(pixels, axis=1) > 0).all(axis=1)
    # An image box of no size does not count in KITTI's evaluation.
    return np.hstack([pixels.min(axis=1), pixels.max(axis=1)]) * is_seen[:, None]


def in_camera(dataset: Dataset, source: Dataset) -> tuple[Array, Array]:
    """Return `camera_boxes` and `image_labels`: as stated, or else by the `source`'s calibration.

    Truncation and occlusion are -1 where they are not stated.
    """
    solids, pictures = (
        unknown_entries(name, len(dataset.boxes)) if stated is None else stated.copy()
        for name, stated in (
            ("camera_boxes", dataset.camera_boxes),
            ("image_labels", dataset.image_labels),
        )
    )
    lacks_solid, lacks_picture = np.isnan(solids).any(axis=1), np.isnan(pictures).any(axis=1)
    if lacks_solid.any() or lacks_picture.any():
        camera_from_lidar, image_from_camera = calibration_of(source)
        indices = np.array([source.index_of(name) for name in dataset.ids])[dataset.frame_codes]
        own = indices[lacks_solid]
        solids[lacks_solid] = from_lidar(dataset.boxes[lacks_solid], camera_from_lidar[own])
        own, pictures[lacks_picture] = indices[lacks_picture], -1
        pictures[lacks_picture, IMAGE_BOX] = project(
            dataset.boxes[lacks_picture],
            (image_from_camera @ camera_from_lidar)[own],
            image_sizes_of(source)[own],
        )
    return solids, pictures


def is_labelled_in_view(labels: Dataset) -> bool:
    """Tell whether, as in KITTI itself, hardly any label lies wholly beside the image."""
    if labels.camera_boxes is None or labels.scores is not None or len(labels.boxes) == 0:
        return False
    frames, (x, _, depth) = labels.frame_codes, labels.camera_boxes[:, LOCATION].T
    focal, centre = calibration_of(labels)[1][frames, 0, :3:2].T
    radius = np.hypot(labels.boxes[:, 3], labels.boxes[:, 4]) / 2
    farthest, width = depth + radius, image_sizes_of(labels)[frames, 0]
    is_seen = (focal * (x + radius) > -centre * farthest) & (
        focal * (x - radius) < (width - centre) * farthest
    )
    return bool((is_seen & (farthest > 0)).mean() >= 0.99)
