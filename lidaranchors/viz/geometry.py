"""A scene as Open3D geometries."""

from __future__ import annotations

import importlib.util
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from ..aliases import Array
from ..files import require
from .scene import Scene

# The four sides of a square rod, between the corners at its start (0-3) and at its end (4-7).
_ROD = np.array(
    [
        face
        for k in range(4)
        for face in ((k, (k + 1) % 4, k + 4), ((k + 1) % 4, (k + 1) % 4 + 4, k + 4))
    ]
)


SYSTEM_LIBRARIES = "apt install libusb-1.0-0 libgl1 libegl1 libegl-mesa0 libgl1-mesa-dri"


def load_open3d() -> Any:
    try:
        return require("open3d", "view", "The 3D view")
    except ImportError as error:
        if importlib.util.find_spec("open3d") is None:
            raise
        cause = str(error.__cause__).partition(":")[0]
        raise ImportError(
            f"Open3D lacks {cause}. On Debian or Ubuntu: {SYSTEM_LIBRARIES}"
        ) from None


def to_open3d(scene: Scene, line_width: float = 0.07) -> list[Any]:
    """Return a scene as Open3D geometries.

    Parameters
    ----------
    scene : Scene
        From `build_scene`.
    line_width : float
        Of bold lines, in metres.

    Returns
    -------
    list
        The point cloud, then a line set for each layer, or a mesh for a bold one.

    Examples
    --------
    >>> from lidaranchors import simulate_scene, viz
    >>> scene = viz.build_scene(simulate_scene(0, beams=16))
    >>> len(to_open3d(scene)) == 1 + len(scene.layers)
    True
    """
    o3d = load_open3d()
    vectors = o3d.utility.Vector3dVector
    cloud = o3d.geometry.PointCloud(vectors(np.ascontiguousarray(scene.points)))
    cloud.colors = vectors(np.ascontiguousarray(scene.point_colours))
    geometries = [cloud]
    for layer in scene.layers:
        segments = layer.segments().astype(float)
        if layer.bold:  # drivers are free to ignore a line's width, and most do
            faces = (_ROD + 8 * np.arange(len(segments))[:, None, None]).reshape(-1, 3)
            vertices = vectors(_rods(segments, line_width))
            shape = o3d.geometry.TriangleMesh(
                vertices, o3d.utility.Vector3iVector(faces.astype("i4"))
            )
        else:
            ends = o3d.utility.Vector2iVector(
                np.arange(2 * len(segments), dtype="i4").reshape(-1, 2)
            )
            shape = o3d.geometry.LineSet(vectors(segments.reshape(-1, 3)), ends)
        geometries.append(shape.paint_uniform_color(to_rgb(layer.colour)))
    return geometries


def _rods(segments: Array, width: float) -> Array:
    """Return eight vertices for each segment, which is either level or upright."""
    along = segments[:, 1] - segments[:, 0]
    turn = np.arctan2(along[:, 1], along[:, 0])
    side = np.column_stack([-np.sin(turn), np.cos(turn), 0 * turn])
    other = np.where(along[:, 2:] == 0, [0, 0, 1], side[:, [1, 0, 2]] * [1, -1, 0])
    ring = 0.6 * width * np.stack([side, other, -side, -other], axis=1)
    return (segments[:, :, None] + ring[:, None]).reshape(-1, 3)
