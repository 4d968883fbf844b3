"""Keeps an image in the corner of Open3D's plain window, as a quad just in front of the camera."""

from typing import Any

import numpy as np
from PIL import Image

from .geometry import load_open3d
from .stage import Stage


class Overlay:
    def __init__(self, stage: Stage, image: Image.Image) -> None:
        o3d = self._o3d = load_open3d()
        self._stage, self._seen = stage, np.zeros((4, 3))
        # OpenGL wants rows of a multiple of four bytes.
        image = image.crop((0, 0, image.width // 4 * 4, image.height))
        self._pixels = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * image.size
        faces = np.array([[0, 2, 1], [0, 3, 2]], np.int32)
        self._quad: Any = o3d.geometry.TriangleMesh(
            o3d.utility.Vector3dVector(self._seen), o3d.utility.Vector3iVector(faces)
        )
        self._quad.triangle_uvs = o3d.utility.Vector2dVector(
            (self._pixels / image.size)[faces.ravel()]
        )
        self._quad.triangle_material_ids = o3d.utility.IntVector([0, 0])
        self._quad.textures = [o3d.geometry.Image(np.array(image))]
        stage.visualizer.add_geometry(self._quad, False)
        self.follow_camera()

    def follow_camera(self) -> None:
        camera = self._stage.visualizer.get_view_control().convert_to_pinhole_camera_parameters()
        if not camera.intrinsic.width > 0:  # minimised, or an orthographic view
            return
        rays = np.linalg.solve(
            camera.intrinsic.intrinsic_matrix, np.c_[self._pixels - 0.5, np.ones(4)].T
        ).T
        turn, shift = camera.extrinsic[:3, :3], camera.extrinsic[:3, 3]
        corners = (rays * 1.1 * self._stage.nearest - shift) @ turn
        if not np.array_equal(corners, self._seen):
            self._seen, self._quad.vertices = corners, self._o3d.utility.Vector3dVector(corners)
            self._stage.visualizer.update_geometry(self._quad)
