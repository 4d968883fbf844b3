"""What a dataset's camera sees."""

from typing import TYPE_CHECKING

import numpy as np

from ..aliases import Array

if TYPE_CHECKING:
    from .dataset import Dataset

# Columns of `Dataset.image_labels`.
TRUNCATION, OCCLUSION, IMAGE_BOX = 0, 1, slice(2, 6)


def calibration_of(dataset: "Dataset") -> tuple[Array, Array]:
    """Return each frame's `camera_from_lidar` and `image_from_camera`."""
    if dataset.camera_from_lidar is None or dataset.image_from_camera is None:
        raise ValueError("KITTI's files need a calibration: give labels that were read with one")
    return dataset.camera_from_lidar, dataset.image_from_camera


def lacks_image_size(dataset: "Dataset") -> Array:
    sizes = dataset.image_sizes
    return np.ones(len(dataset), bool) if sizes is None else sizes.min(axis=1) < 0


def image_sizes_of(dataset: "Dataset") -> Array:
    """Return each frame's width and height in pixels, estimated where they are not known.

    The estimate is centred on the optical axis, and holds the labels' image boxes.
    """
    if not (is_unknown := lacks_image_size(dataset)).any():
        return np.asarray(dataset.image_sizes)
    sizes = np.ceil(2 * np.abs(calibration_of(dataset)[1][:, :2, 2]))
    if dataset.image_labels is not None:
        corners = dataset.image_labels[is_unknown[dataset.frame_codes], IMAGE_BOX][:, 2:]
        sizes = np.maximum(sizes, np.ceil(np.nanmax(corners, axis=0, initial=0)) + 1)
    known = sizes if dataset.image_sizes is None else dataset.image_sizes
    return np.where(is_unknown[:, None], sizes, known)


def in_view(dataset: "Dataset", points: Array, indices: Array | int) -> Array:
    """Tell which points lie between the image's left and right edges, in their frames or in one."""
    camera_from_lidar, image_from_camera = calibration_of(dataset)
    projection = image_from_camera[indices] @ camera_from_lidar[indices]
    rays = np.einsum("...ij,...j->...i", projection[..., :3], points[:, :3]) + projection[..., 3]
    across, depth = rays[:, 0], rays[:, 2]
    return (depth > 0) & (across >= 0) & (across <= depth * image_sizes_of(dataset)[indices, 0])
