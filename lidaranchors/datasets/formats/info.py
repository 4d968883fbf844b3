"""One frame of a framework's pickle."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...aliases import Array


class Info(NamedTuple):
    id: str
    names: list[str]
    boxes: Array
    carried: dict[str, Any]  # by the names of a dataset's columns
    sweep_files: tuple[str, ...] = ()  # where its sweep may be, below one of the usual folders
    point_width: int = 4


def kitti_columns(fields: Mapping[str, Any]) -> dict[str, Array]:
    """Return `image_labels` and `camera_boxes` for both frameworks' arrays of KITTI's numbers."""
    length_height_width = np.reshape(fields["dimensions"], (-1, 3))
    solid = [length_height_width[:, [1, 2, 0]], np.reshape(fields["location"], (-1, 3))]
    picture = [fields["truncated"], fields["occluded"], np.reshape(fields["bbox"], (-1, 4))]
    return {
        "image_labels": np.column_stack(picture).astype(float),
        "camera_boxes": np.column_stack([fields["alpha"], *solid, fields["rotation_y"]]).astype(
            float
        ),
    }
