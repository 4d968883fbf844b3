"""Trains `AnchorHead` on a small dense backbone, and scores it on unseen simulated scenes.

python demos/own_backbone.py [STEPS]
"""

import sys

import numpy as np
import torch
from torch import nn

import lidaranchors as la
from lidaranchors.nn import AnchorHead

# KITTI's anchors on 128 x 128 pillars, which the backbone halves.
CONFIG = la.load_config("kitti").replace(
    range={"x": [0, 40.96], "y": [-20.48, 20.48]}, voxel_size=[0.32, 0.32, 4]
)


def scene(seed: int) -> la.Frame:
    return la.simulate_scene(seed, x_range=(3, 38), y_range=(-18, 18), azimuth_steps=1024)


def pillar_image(frame: la.Frame) -> torch.Tensor:
    """Return (3, 128, 128): each pillar's count of points, and their mean and greatest height."""
    voxels = la.voxelize(frame.points(), CONFIG, max_points=32, max_voxels=16_000)
    is_point = np.arange(32) < voxels.counts[:, None]
    heights = (voxels.points[..., 2] - CONFIG.range.z[0]) * is_point
    image, (_, y, x) = np.zeros((3, 128, 128), np.float32), voxels.coords.T
    image[:, y, x] = np.log1p(voxels.counts), heights.sum(1) / voxels.counts, heights.max(1)
    return torch.from_numpy(image)


def layer(inputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, 32, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(32), nn.ReLU())


def main(steps: int = 1000) -> None:
    torch.manual_seed(0)
    head = AnchorHead(CONFIG, in_channels=32)
    model = nn.Sequential(layer(3, stride=2), layer(32), layer(32, dilation=2), layer(32), head)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    for step in range(steps):
        frames = [scene(2 * step), scene(2 * step + 1)]
        output = model(torch.stack([pillar_image(frame) for frame in frames]))
        targets = [head.grid.assign(frame.boxes, frame.names) for frame in frames]
        optimiser.zero_grad()
        head.loss(output, targets)["total"].backward()
        optimiser.step()
        schedule.step()

    unseen = [scene(2 * steps + k) for k in range(30)]
    with torch.no_grad():
        found = {own.id: head.detect(model.eval()(pillar_image(own)[None]))[0] for own in unseen}
    detections = la.Dataset.from_detections(found, CONFIG.class_names)
    for name, own in la.evaluate(unseen, detections, iou_thresholds=0.5).metrics["classes"].items():
        print(f"{name}: BEV AP {own['ap_bev']:.1f} at IoU 0.5")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
