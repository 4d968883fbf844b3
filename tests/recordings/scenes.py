"""The network output that a recording is made with, and what is kept of its gradient."""

import numpy as np

import lidaranchors as la

ANCHOR_PRESETS = [
    f"{framework}-{model}"
    for framework in ("openpcdet", "mmdet3d")
    for model in (
        "kitti-pointpillars",
        "kitti-second",
        "waymo-pointpillars",
        "nuscenes-pointpillars",
    )
]
CENTRE_PRESETS = ["openpcdet-waymo-centerpoint", "mmdet3d-nuscenes-centerpoint"]
FRAMES = 3


def grid_of(preset):
    return la.CenterGrid(preset) if preset in CENTRE_PRESETS else la.AnchorGrid(preset)


def network_output(grid, hot):
    """Return maps for each quantity: noise, with high scores at `hot` (map, flat position)."""
    rng = np.random.Generator(np.random.PCG64(0))
    if isinstance(grid, la.CenterGrid):
        widths = [None, grid.code_size]
    else:
        widths = [
            None,
            grid.coder.code_size,
            *[grid.coder.direction_bins] * bool(grid.coder.direction_bins),
        ]
    output = []
    for width in widths:
        shapes = [
            (FRAMES, m.anchors_per_cell * (width or len(m.classes)), *m.shape) for m in grid.maps
        ]
        noise = [rng.random(shape, np.float32) - np.float32(0.5) for shape in shapes]
        output.append([0.5 * own if width else 7 * own - 7 for own in noise])
    for index, position in hot:
        output[0][index].flat[position] += 7
    return output


def digest(gradient):
    """Return a map's sums over each frame and channel, weighted so that each cell counts apart."""
    values = np.asarray(gradient, float).reshape(*gradient.shape[:2], -1)
    return np.stack([np.abs(values).sum(axis=2), values @ np.cos(np.arange(values.shape[2]))])
