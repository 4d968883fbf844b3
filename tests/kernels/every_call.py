"""Saves what each kernel gives on a small scene, to compare compiled and uncompiled runs."""

import dataclasses
import sys

import numpy as np

import lidaranchors as la
from tests.anchors.test_assign import scene
from tests.anchors.test_detect import noisy_output
from tests.twins import as_maps, small_config


def every_result():
    rng = np.random.default_rng(0)
    boxes, classes = scene(rng, 21, 9)
    scores, points = rng.random(21), rng.uniform(-4, 4, (300, 3)) * [1, 1, 0.2]
    results = {
        "iou": [la.iou_bev(boxes, boxes), la.iou_3d(boxes, boxes[::-1], paired=True)],
        "intersection": [la.intersection_3d(boxes, boxes), la.corners(boxes)],
        "nms": [la.nms(boxes, scores, 0.1), *la.soft_nms(boxes, scores)],
        "voting": [la.vote_boxes(boxes, scores, [0, 1, 2], 0.05)],
        "points": [la.points_in_boxes(points, boxes), *la.point_box_pairs(points, boxes)],
        "coding": [la.decode(la.encode(boxes, boxes[::-1]), boxes, direction=classes)],
        "heatmap": la.CenterGrid(small_config()).assign(boxes, classes),
    }
    for matching in ({}, {"method": "atss"}, {"iou": "nearest_axis", "forced": "last_box"}):
        grid = la.AnchorGrid(small_config(stride=4, matching=matching))
        results[f"assign {matching}"] = grid.assign(boxes, classes)
    maps = [as_maps(grid, part) for part in noisy_output(rng, grid)]
    results["detect"] = [grid.anchors, *dataclasses.astuple(grid.detect(*maps)[0])]

    sweep = np.r_[points, np.c_[rng.uniform(-8, 8, (900, 2)), np.full(900, -1.0)]]
    labels = la.Dataset(boxes, ["Car"] * 21, ["0"] * 21, points={"0": sweep})
    config = small_config(
        classes={"Car": {"paste_min_points": 1}}, augmentation={"object_noise": {}}
    )
    results["augment"] = la.Augmenter(config, labels)(sweep, boxes[:2], ["Car"] * 2, rng)
    for size in (1, 0.01):
        results[f"voxels {size}"] = la.voxelize(
            sweep, config.replace(voxel_size=[size] * 3), 2, 500
        )
    found = la.Dataset(boxes + 0.1, ["Car"] * 21, ["0"] * 21, scores=scores)
    results["evaluate"] = [la.evaluate(labels, found).to_dict()["classes"]["Car"]["ap_3d"]]
    return {f"{name} {k}": own for name, group in results.items() for k, own in enumerate(group)}


if __name__ == "__main__":
    np.savez(sys.argv[1], **every_result())
