"""A dataset's labelled area, as a map of cells that kernels can look points up in."""

import numpy as np
import shapely

from ..aliases import Array
from ..datasets.camera import calibration_of, image_sizes_of
from ..datasets.dataset import Dataset
from ..kernels.moving import AreaMap
from .transforms import EVERYWHERE

_SIDE = 512
_MOST_VIEWS = 64


def labelled_area_of(dataset: Dataset | None, limits: Array, sensor: Array) -> AreaMap:
    """A cell is inside if all of it is labelled in every frame, and outside if none is in any."""
    if dataset is None or dataset.labelled_area is None or len(dataset) == 0:
        return EVERYWHERE
    # Far enough for whatever a turn or a scale may bring into the range.
    radius = 1.25 * float(np.hypot(*np.abs(limits - sensor).max(axis=0)[:2]))
    step, area = 2 * radius / _SIDE, dataset.labelled_area
    views = _camera_views(dataset, 4 * radius) if isinstance(area, str) else [area]
    x, y = sensor[:2, None] - radius + step * (np.arange(_SIDE) + 0.5)
    cells = np.zeros((_SIDE, _SIDE), np.uint8)
    for own in (
        shapely.union_all(views).buffer(step),
        shapely.intersection_all(views).buffer(-step),
    ):
        shapely.prepare(own)
        cells += shapely.intersects_xy(own, x, y[:, None])
    return AreaMap(cells, float(sensor[0] - radius), float(sensor[1] - radius), 1 / step)


def _camera_views(dataset: Dataset, depth: float) -> list[shapely.Polygon]:
    """Return triangles on the ground between the image's left and right edges."""
    camera_from_lidar, image_from_camera = calibration_of(dataset)
    # From (x, y, 1) at z = 0 to (pixel times depth, depth, 1), with the pixel from 0 to 1.
    rows = (image_from_camera @ camera_from_lidar)[:, [0, 2]][:, :, [0, 1, 3]]
    rows[:, 0] /= image_sizes_of(dataset)[:, :1]
    distinct = np.unique(rows.round(5), axis=0)
    views = []
    for own in distinct[:: -(-len(distinct) // _MOST_VIEWS)]:
        corners = np.array([[0, 0], [0, depth], [depth, depth]]) - own[:, 2]
        views.append(shapely.Polygon(np.linalg.solve(own[:, :2], corners.T).T))
    return views
