"""Anchors, assignment and detection."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import lidaranchors as la
from lidaranchors.aliases import Array

from . import mmdet3d_peer as peer
from .scenes import labels_for, network_maps
from .timing import Case


def cases(rng: np.random.Generator) -> Iterator[Case]:
    preset = "mmdet3d-kitti-pointpillars"
    grid, head = la.AnchorGrid(preset), peer.build_head(preset)
    theirs = partial(head.prior_generator.grid_anchors, grid.config.map_shapes, device="cpu")
    anchors = la.convert_boxes(grid.anchors, target="mmdet3d")
    np.testing.assert_allclose(anchors, theirs()[0].reshape(-1, 7), atol=1e-4)
    yield Case(
        "Anchors, KITTI", lambda: la.AnchorGrid(grid.config).anchors, {"MMDetection3D": theirs}, 4
    )

    yield from assignment(rng, preset, "KITTI", 20, 500, 50)
    yield from assignment(rng, "mmdet3d-waymo-pointpillars", "Waymo", 50, 5000, None)

    for batch, target in ((1, 40), (4, None)):
        maps = network_maps(rng, grid, batch)
        tensors = [torch.from_numpy(part) for part in maps]
        theirs = partial(head.predict_by_feat, *([t] for t in tensors), [peer.META] * batch)
        for kind, given in (("arrays", maps), ("tensors", tensors)):
            for found, expected in zip(grid.detect(*given), theirs(), strict=True):
                peer.check_detections(found, expected)
            name = f"Detect, KITTI, {batch} frame{'s' * (batch > 1)}, maps as {kind}"
            yield Case(name, partial(grid.detect, *given), {"MMDetection3D": theirs}, target)


def assignment(
    rng: np.random.Generator, preset: str, data: str, count: int, target: float, dense: float | None
) -> Iterator[Case]:
    grid = la.AnchorGrid(preset)
    boxes, classes = labels_for(rng, grid, count)
    assign = peer.assigner(peer.build_head(preset), grid)
    peers = {"MMDetection3D": partial(assign, peer.instances(boxes, classes))}
    name, ours = f"Assign, {data}, {count} boxes", partial(grid.assign, boxes, classes)
    peer.check_targets(ours(), peers["MMDetection3D"]())
    yield Case(name, ours, peers, target)
    yield Case(f"{name}, tensors", partial(grid.assign, *tensors(boxes, classes)), peers, target)
    yield Case(f"{name}, dense", lambda: ours().dense(), peers, dense)
    rotated = la.AnchorGrid(grid.config.replace(matching={"iou": "bev", "forced": "own_anchor"}))
    yield Case(
        f"{name}, rotated IoU",
        partial(rotated.assign, boxes, classes),
        {"our nearest axis": ours},
        0.1,
    )


def tensors(boxes: Array, classes: Array) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.tensor(boxes, dtype=torch.float32), torch.tensor(classes)
