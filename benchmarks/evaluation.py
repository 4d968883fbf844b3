"""Evaluation."""

import importlib.util
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import lidaranchors as la
from lidaranchors.aliases import Array

from .scenes import shared
from .timing import Case

CLASSES = ["Car", "Pedestrian", "Cyclist"]


def overlaps_by_us(first: Array, second: Array, criterion: int = -1) -> Array:
    """Stand in for the peer's CUDA kernel: (x, z, l, w, ry) to IoU, or else to the shared area."""
    a, b = (
        np.c_[r[:, :2], 0 * r[:, 0], r[:, 2:4], 1 + 0 * r[:, 0], -r[:, 4]].clip(
            [-np.inf] * 3 + [0] * 3 + [-np.inf], None
        )
        for r in (first, second)
    )
    ious = la.iou_bev(a, b)
    if criterion != -1:
        rows, columns = np.nonzero(ious)
        areas = a[rows, 3] * a[rows, 4] + b[columns, 3] * b[columns, 4]
        ious[rows, columns] *= areas / (1 + ious[rows, columns])
    return ious


def load_peer() -> Any:
    """Load MMDetection3D's KITTI evaluator alone; its package would import two more SDKs."""
    root = Path(importlib.util.find_spec("mmdet3d").origin).parent
    package, overlap = ModuleType("kitti_utils"), ModuleType("kitti_utils.rotate_iou")
    package.__path__ = [str(root / "evaluation/functional/kitti_utils")]
    overlap.rotate_iou_gpu_eval = overlaps_by_us
    sys.modules.update({"kitti_utils": package, "kitti_utils.rotate_iou": overlap})
    return importlib.import_module("kitti_utils.eval").kitti_eval


def for_peer(dataset: la.Dataset) -> list[dict[str, Array]]:
    frames = []
    for frame, regions in zip(dataset, dataset.dont_care, strict=True):
        blank = np.tile(
            [-1, -1, -10, 0, 0, 0, 0, -1, -1, -1, -1e3, -1e3, -1e3, -10], (len(regions), 1)
        )
        blank[:, 3:7] = regions
        pictures, solids = dataset.image_labels[frame.rows], dataset.camera_boxes[frame.rows]
        lines = np.hstack([pictures[:, :2], solids[:, :1], pictures[:, 2:], solids[:, 1:]])
        rows = np.vstack([lines, blank])
        columns = {
            "truncated": 0,
            "occluded": 1,
            "alpha": 2,
            "bbox": [3, 4, 5, 6],
            "rotation_y": 13,
        }
        columns |= {"dimensions": [9, 7, 8], "location": [10, 11, 12]}
        names = np.array([*frame.names, *["DontCare"] * len(regions)], str)
        frames.append(
            {
                "name": names,
                "score": frame.scores,
                **{k: np.ascontiguousarray(rows[:, c]) for k, c in columns.items()},
            }
        )
    return frames


def with_small_classes(
    rng: np.random.Generator, labels: la.Dataset, cars: la.Dataset
) -> la.Dataset:
    """Point-GNN found only cars; add noisy copies of the other two classes' labels."""
    others = labels.filter(np.isin(labels.names, CLASSES[1:]))
    both = cars.on_frames(labels.ids), others

    def with_noisy(own: Array, theirs: Array) -> Array:
        return np.vstack([own, theirs + rng.normal(0, 0.05, theirs.shape)])

    return la.Dataset(
        np.concatenate([part.boxes for part in both]),
        np.concatenate([part.names for part in both]),
        np.concatenate([np.array(part.ids)[part.frame_codes] for part in both]),
        np.r_[both[0].scores, rng.random(len(others.boxes))],
        ids=labels.ids,
        image_labels=with_noisy(*(part.image_labels for part in both)),
        camera_boxes=with_noisy(*(part.camera_boxes for part in both)),
        dont_care=np.empty((len(labels), 0, 4)),
    )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    labels = la.read_dataset(shared("data/kitti"), "val")
    cars = la.read_dataset(shared("data/kitti_pointgnn"), calibration=labels)
    found = with_small_classes(rng, labels, cars)
    ours = partial(la.evaluate, labels, found, "kitti")
    theirs = partial(load_peer(), for_peer(labels), for_peer(found), CLASSES, ["bbox", "bev", "3d"])

    metrics, expected = ours().metrics, theirs()[1]
    for name in CLASSES:  # the race counts only if both give the same numbers
        for key, kind in {
            "3d": "3D_{}_strict",
            "bev_loose": "BEV_{}_loose",
            "2d": "2D_{}_strict",
        }.items():
            levels = [kind.format(f"AP40_{level}") for level in ("easy", "moderate", "hard")]
            np.testing.assert_allclose(
                metrics[name][key]["R40"],
                [expected[f"KITTI/{name}_{k}"] for k in levels],
                atol=1e-6,
            )
    yield Case("KITTI protocol, val, 3 classes", ours, {"MMDetection3D with our IoU": theirs}, 20)
    yield Case("lidar protocol, KITTI val", partial(la.evaluate, labels, cars))
    yield Case("nuScenes protocol, KITTI val", partial(la.evaluate, labels, cars, "nuscenes"))
