"""Anchors, targets and detections for one frame: simulated, or from a KITTI folder.

python demos/assign_and_detect.py [KITTI_FOLDER [FRAME]] [--output DIR]
"""

import argparse
from pathlib import Path

import numpy as np

import lidaranchors as la
from lidaranchors import viz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kitti", nargs="?")
parser.add_argument("frame", nargs="?", default="000010")
parser.add_argument("--output", type=Path, default=Path("lidaranchors-demo"))
options = parser.parse_args()

frame = la.read_dataset(options.kitti)[options.frame] if options.kitti else la.simulate_scene(4)
grid = la.AnchorGrid("kitti")
classes = np.array(grid.config.class_indices(frame.names))  # -1 for Van, Tram and the like
boxes, classes = frame.boxes[classes >= 0], classes[classes >= 0]

targets = grid.assign(boxes, classes)
print(f"{len(boxes)} labels have {len(targets.positive)} of {len(grid):,} anchors")

# A stand-in for a network: the targets plus noise.
dense, rng = targets.dense(), np.random.default_rng(0)
class_logits = np.where(dense.labels[:, None] == [1, 2, 3], 3.0, -8.0)
box_deltas = dense.deltas + rng.normal(0, 0.015, dense.deltas.shape)
found = grid.detect(class_logits, box_deltas, np.eye(2)[dense.direction])
best = la.iou_3d(boxes, found.boxes).max(axis=1, initial=0)
print(f"{len(found)} detections from stand-in predictions; 3D IoU by label: {best.round(2)}")

scene = viz.build_scene(frame, grid, found)
viz.save_bev(scene, options.output / f"{frame.id}-bev.png")
try:
    viz.save_3d(scene.without(["grid", "ignored"]), options.output / f"{frame.id}-3d.png")
except (ImportError, OSError) as error:
    print(f"No 3D picture. {error}")
print(f"The pictures are in {options.output}")
