"""Steps through simulated scenes in the Open3D viewer. With no display, writes a picture.

The pedestrians' anchors of this stock config float in the air: press O to look at them.
"""

import lidaranchors as la
from lidaranchors import viz

grid = la.AnchorGrid("openpcdet-kitti-second")


def scene(seed: int, colour_by: str) -> viz.Scene:
    return viz.build_scene(la.simulate_scene(seed), grid, colour_by=colour_by)


try:
    viz.show(scene, count=100, hidden=["ignored"])
except OSError:
    viz.save_3d(scene(0, "height").without(["ignored"]), "lidaranchors-demo/viewer.png")
    print("No window can open here, so the first scene is in lidaranchors-demo/viewer.png")
