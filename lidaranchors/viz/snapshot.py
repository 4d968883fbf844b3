"""A 3D picture with no display and no GPU.

Open3D runs in a child process, where a graphics driver that aborts takes nothing else with it.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from pathlib import Path

from PIL import Image

from ..aliases import Pathish
from ..files import writing
from .camera import Camera
from .geometry import SYSTEM_LIBRARIES, load_open3d
from .legend import legend_image
from .scene import Scene
from .stage import Stage

_OVERSAMPLING = 2
_TIME_LIMIT_S = 300


def save_3d(
    scene: Scene, path: Pathish, *, size: tuple[int, int] = (1600, 900), from_above: bool = False
) -> None:
    """Write a 3D picture, with no display and no GPU.

    Parameters
    ----------
    scene : Scene
        From `build_scene`.
    path : path
        Ending in .png or .jpg.
    size : (width, height)
        In pixels.
    from_above : bool
        Look straight down.

    Raises
    ------
    ImportError
        If Open3D cannot load.

    Examples
    --------
    >>> from lidaranchors import simulate_scene, viz
    >>> scene = viz.build_scene(simulate_scene(0, beams=16))
    >>> save_3d(scene, "frame.png", size=(320, 200))
    """
    if Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ValueError(f"{path}: a 3D picture's name must end in .png or .jpg")
    load_open3d()
    camera = Camera.framing(scene.subject(close=True), size[0] / size[1], from_above)
    environment = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    with writing(path) as scratch:
        job = pickle.dumps((scene, camera, size, scratch))
        command = [sys.executable, "-P", "-m", __name__]
        child = subprocess.run(
            command, input=job, env=environment, capture_output=True, timeout=_TIME_LIMIT_S
        )
        if child.returncode:
            cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(
                f"Open3D could not render ({cause or f'exit status {child.returncode}'}). "
                f"On Debian or Ubuntu: {SYSTEM_LIBRARIES}"
            )


def _render(scene: Scene, camera: Camera, size: tuple[int, int], path: Path) -> None:
    large = (_OVERSAMPLING * size[0], _OVERSAMPLING * size[1])
    stage = Stage(load_open3d().visualization.Visualizer(), large, visible=False)
    options = stage.visualizer.get_render_option()
    options.point_size = _OVERSAMPLING * (2.0 if len(scene.points) > 20_000 else 4.0)
    options.line_width = _OVERSAMPLING
    stage.size = size
    stage.aim(camera)
    stage.show(scene)
    picture = Image.fromarray(stage.capture()).resize(size, Image.Resampling.BOX)
    picture.paste(legend_image(scene))
    picture.save(path)


if __name__ == "__main__":
    _render(*pickle.load(sys.stdin.buffer))
