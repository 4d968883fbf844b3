"""Training with PyTorch."""

from collections.abc import Iterator

import numpy as np
import torch

import lidaranchors as la
from lidaranchors.nn import AnchorHead, HeadOutput

from . import mmdet3d_peer as peer
from .scenes import cars, labels_for, network_maps
from .timing import Case


def cases(rng: np.random.Generator) -> Iterator[Case]:
    preset, batch = "mmdet3d-kitti-pointpillars", 4
    head, their_head = AnchorHead(preset, 384), peer.build_head(preset)
    frames = [labels_for(rng, head.grid, 20) for _ in range(batch)]
    instances = [peer.instances(*frame) for frame in frames]
    maps = [torch.tensor(part, requires_grad=True) for part in network_maps(rng, head.grid, batch)]

    def ours() -> torch.Tensor:
        targets = [head.grid.assign(*frame) for frame in frames]
        total = head.loss(HeadOutput(*([part] for part in maps)), targets)["total"]
        torch.autograd.grad(total, maps)
        return total

    def theirs() -> torch.Tensor:
        losses = their_head.loss_by_feat(*([part] for part in maps), instances, [peer.META] * batch)
        total = sum(sum(parts) for parts in losses.values())
        torch.autograd.grad(total, maps)
        return total

    torch.testing.assert_close(ours(), theirs(), rtol=1e-4, atol=0)
    yield Case(
        f"Targets, loss and backward, KITTI, {batch} frames", ours, {"MMDetection3D": theirs}, 10
    )

    for count in (1000, 100_000):
        a = cars(rng, count, 50)
        b = la.decode(rng.normal(0, 0.1, a.shape), a)
        pair = [torch.tensor(boxes, dtype=torch.float32, requires_grad=True) for boxes in (a, b)]
        yield Case(
            f"3D IoU, forward and backward, {count:,} pairs",
            lambda pair=pair: torch.autograd.grad(la.iou_3d(*pair, paired=True).sum(), pair),
        )
