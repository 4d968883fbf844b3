"""Puts a scene and a camera into an Open3D visualizer, on screen or off."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from ..aliases import Array
from .camera import HALF_VIEW, Camera
from .geometry import load_open3d, to_open3d
from .scene import BACKGROUND, Scene

_BOLD_PIXELS = 2.2


class Stage:
    def __init__(self, visualizer: Any, size: tuple[int, int], visible: bool) -> None:
        self._o3d, self.visualizer, self.size = load_open3d(), visualizer, size
        self._o3d.utility.set_verbosity_level(self._o3d.utility.VerbosityLevel.Error)
        if not visualizer.create_window("lidaranchors", *size, visible=visible):
            raise OSError("Open3D could not start OpenGL")
        options = visualizer.get_render_option()
        options.background_color, options.point_size = to_rgb(BACKGROUND), 2.0
        options.light_on, options.mesh_show_back_face = False, True
        self._origin, self._extent = np.zeros(3), 1.0

    @property
    def nearest(self) -> float:
        """The distance from the camera within which nothing is drawn."""
        return self._extent / 500

    def aim(self, camera: Camera) -> None:
        """Move the camera. Call `show` afterwards: the origin moves with it."""
        # OpenGL has float32, too coarse for map coordinates. Open3D scales zoom and clipping by
        # the bounds of a geometry, so it gets some of known size.
        self._origin, self._extent = camera.target, 3 * camera.distance
        half = np.full(3, self._extent / 2)
        self.visualizer.clear_geometries()
        self.visualizer.reset_view_point(True)
        self.visualizer.add_geometry(self._o3d.geometry.AxisAlignedBoundingBox(-half, half))
        control = self.visualizer.get_view_control()
        control.set_constant_z_near(self.nearest)
        control.set_constant_z_far(100 * self._extent)
        control.set_lookat(np.zeros(3))
        control.set_up(camera.axes[1])
        control.set_front(camera.axes[2])
        control.set_zoom(camera.distance * HALF_VIEW / self._extent)

    def show(self, scene: Scene) -> None:
        """Replace what is drawn, and leave the camera as it is."""
        self.visualizer.clear_geometries()
        metres_a_pixel = 2 * HALF_VIEW * self._extent / 3 / self.size[1]
        for geometry in to_open3d(scene, _BOLD_PIXELS * metres_a_pixel):
            if not geometry.is_empty():
                self.visualizer.add_geometry(geometry.translate(-self._origin), False)

    def capture(self) -> Array:
        """Return the view as (H, W, 3) bytes."""
        pixels = np.asarray(self.visualizer.capture_screen_float_buffer(True))
        return (pixels * 255).round().astype(np.uint8)
