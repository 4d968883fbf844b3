"""What training and deployment share: the config, the scenes and their pillars. No PyTorch."""

import numpy as np

import lidaranchors as la
from lidaranchors.datasets.simulator import STREET, Population

# KITTI's anchors on a smaller map: 128 x 128 pillars, and 64 x 64 cells.
CONFIG = la.load_config("kitti").replace(
    range={"x": [0, 40.96], "y": [-20.48, 20.48], "z": [-4, 2]},
    voxel_size=[0.32, 0.32, 6],
    detection={"nms_threshold": 0.05},
)
FEATURES = 7

# A yard whose vehicles and sensor height are not KITTI's.
YARD = {
    "Car": Population((5.9, 2.2, 2.4), 16),
    "Pedestrian": Population((0.7, 0.7, 1.7), 9, "person"),
    "Cyclist": Population((2.6, 1.1, 1.5), 6, "rider"),
}
FLEETS = {"street": (STREET, 1.73), "yard": (YARD, 2.9)}


def scene(seed: int, fleet: str = "street") -> la.Frame:
    objects, height = FLEETS[fleet]
    area = {"x_range": (3, 38), "y_range": (-18, 18)}
    return la.simulate_scene(seed, fleet=objects, sensor_height=height, azimuth_steps=1024, **area)


def pillars(points: np.ndarray) -> np.ndarray:
    """Describe the points above each voxel of the ground, as a (FEATURES, H, W) image."""
    low, high = np.array([CONFIG.range.x, CONFIG.range.y, CONFIG.range.z]).T
    scaled = (points[:, :3] - low) / CONFIG.voxel_size
    width, height, _ = shape = np.round((high - low) / CONFIG.voxel_size).astype(int)
    inside = ((scaled >= 0) & (scaled < shape)).all(axis=1)
    (x, y, z), shine = scaled[inside].T, points[inside, 3]
    pillar, size = y.astype(int) * width + x.astype(int), width * height

    counts, top, bottom = np.bincount(pillar, minlength=size), np.zeros(size), np.ones(size)
    np.maximum.at(top, pillar, z)
    np.minimum.at(bottom, pillar, z)
    means = [
        np.bincount(pillar, v, size) / counts.clip(1) for v in (x % 1 - 0.5, y % 1 - 0.5, shine)
    ]
    image = [counts > 0, np.log1p(counts) / 3, top, 3 * (top - bottom).clip(0), *means]
    return np.array(image, np.float32).reshape(FEATURES, height, width)
