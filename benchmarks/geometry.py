"""IoU and NMS."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import powerboxes
import torch
from mmcv import ops

import lidaranchors as la
from lidaranchors.aliases import Array

from .scenes import cars, proposals, real_frame
from .timing import Case


def for_powerboxes(boxes: Array) -> Array:
    return np.column_stack([*boxes.T[[0, 1, 3, 4]], np.degrees(boxes[:, 6])])


def for_mmcv(boxes: Array) -> torch.Tensor:
    return torch.tensor(boxes[:, [0, 1, 3, 4, 6]], dtype=torch.float32).contiguous()


def check_ious(ours: Array, theirs: Array) -> None:
    """The peers get a few pairs wrong, so one in a thousand of those that overlap may differ."""
    wrong = np.count_nonzero(np.abs(ours - np.asarray(theirs)) > 1e-3)
    assert wrong <= np.count_nonzero(ours) / 1000, f"{wrong} pairs differ"


def check_kept(ours: Array, theirs: Array) -> None:
    """One IoU that is wrong near the threshold changes a few boxes."""
    differing = np.setxor1d(ours, np.asarray(theirs))
    assert len(differing) <= len(ours) / 50, f"{len(differing)} of {len(ours)} kept boxes differ"


def cases(rng: np.random.Generator) -> Iterator[Case]:
    labels = real_frame(77)
    for name, a, b, target in [
        ("1000 x 1000, all overlapping", cars(rng, 1000, 1), cars(rng, 1000, 1), 15),
        (f"4096 proposals x {len(labels)} real labels", proposals(rng, labels, 4096), labels, 3),
        ("2000 x 2000 over 150 m", cars(rng, 2000, 150), cars(rng, 2000, 150), 3),
        ("50 x 50, tracking", tracks := real_frame(50)[:50], proposals(rng, tracks, 50), 2),
    ]:
        theirs = for_powerboxes(a), for_powerboxes(b)
        peers = {
            "powerboxes, threaded": partial(powerboxes.parallel_rotated_iou_distance, *theirs),
            "powerboxes": partial(powerboxes.rotated_iou_distance, *theirs),
            "mmcv": partial(ops.box_iou_rotated, for_mmcv(a), for_mmcv(b)),
        }
        bev = partial(la.iou_bev, a, b)
        for peer, call in peers.items():
            check_ious(bev(), call() if peer == "mmcv" else 1 - call())
        yield Case(f"BEV IoU {name}", bev, peers, target)
        yield Case(f"3D IoU {name}", partial(la.iou_3d, a, b), {"our BEV IoU": bev}, 0.77)

    a = cars(rng, 200_000, 100)
    b = a + rng.normal(0, [0.5, 0.5, 0.1, 0.1, 0.1, 0.1, 0.3], a.shape)
    peers = {"mmcv": partial(ops.box_iou_rotated, for_mmcv(a), for_mmcv(b), aligned=True)}
    paired = partial(la.iou_bev, a, b, paired=True)
    check_ious(paired(), peers["mmcv"]())
    yield Case("BEV IoU, 200,000 paired", paired, peers, 10)

    for count, threshold, target in [(4096, 0.01, 10), (4096, 0.7, 10), (300, 0.1, 6)]:
        boxes, scores = proposals(rng, labels, count), rng.random(count)
        theirs = for_powerboxes(boxes), scores, threshold, 0.0
        peers = {
            "powerboxes, R-tree": partial(powerboxes.rtree_rotated_nms, *theirs),
            "powerboxes": partial(powerboxes.rotated_nms, *theirs),
            "mmcv": partial(
                ops.nms_rotated, for_mmcv(boxes), torch.tensor(scores).float(), threshold
            ),
        }
        ours = partial(la.nms, boxes, scores, threshold)
        for peer, call in peers.items():
            check_kept(ours(), call()[1] if peer == "mmcv" else call())
        yield Case(f"NMS, {count} proposals, threshold {threshold}", ours, peers, target)
