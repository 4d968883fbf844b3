"""CenterPoint, image anchors and second stages."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import lidaranchors as la
from tests.config import centerpoint
from tests.tuning import yolov5

from . import mmdet3d_peer as peer
from .scenes import cars, proposals, real_frame, shared
from .timing import Case


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from centres(rng)

    pixels = la.read_dataset(shared("data/kitti")).image_labels[:, 2:6]
    sizes = (pixels[:, 2:] - pixels[:, :2]) * 640 / 1242
    seed, scores = int(rng.integers(2**31)), []
    ours = partial(la.fit_image_anchors, sizes, seed=seed)

    def theirs() -> None:
        scores.append(yolov5.auto_anchor(sizes, 9, np.random.default_rng(seed))[1])

    yield Case("Fit 9 anchors to KITTI's 2D boxes", ours, {"YOLOv5 in SciPy and NumPy": theirs}, 10)
    if scores:
        assert ours().fitness >= scores[0] - 0.005
        print(f"| Its fitness: {ours().fitness:.4f}, and the peer's {scores[0]:.4f} |||||||")

    retinanet = partial(la.image_anchors, "retinanet", (800, 1344))
    yield Case("RetinaNet's anchors, 800 x 1344", retinanet)
    yield Case(
        "Assign 20 boxes to them",
        partial(
            la.assign_boxes,
            retinanet(),
            rng.choice(pixels, 20),
            [0] * 20,
            negative_iou=0.4,
            force_best=True,
        ),
    )
    labels = real_frame(77)
    some = proposals(rng, labels, 512)
    yield Case(
        "Assign and sample 512 proposals",
        partial(la.assign_boxes, some, labels, [0] * len(labels), sample=128),
    )


def centres(rng: np.random.Generator) -> Iterator[Case]:
    boxes, classes = np.c_[cars(rng, 50, 104), rng.normal(size=(50, 2))], rng.integers(0, 10, 50)
    for nms_type in ("rotate", "circle"):
        config = centerpoint.mmdet3d(nms_type)
        grid, model = la.CenterGrid(config), config["model"]
        head = peer.build(
            model["pts_bbox_head"], model["train_cfg"]["pts"], model["test_cfg"]["pts"]
        )
        if nms_type == "rotate":
            ours = partial(grid.assign, boxes, classes)
            theirs = partial(head.get_targets_single, peer.instances(boxes, classes))
            heatmaps, rows, _, masks = theirs()  # the race counts only if both give the same
            np.testing.assert_allclose(ours().heatmap, torch.cat(heatmaps), atol=1e-6)
            by_class = ours().regression[np.argsort(ours().classes, kind="stable")]
            np.testing.assert_allclose(
                by_class, torch.cat(rows)[torch.cat(masks).bool()], atol=1e-4
            )
            yield Case(
                "CenterPoint targets, nuScenes, 50 boxes", ours, {"MMDetection3D": theirs}, 20
            )

        logits = [
            torch.tensor(rng.normal(-7, 1.5, (1, len(task), *grid.shape))).float()
            for task in grid.tasks
        ]
        maps = [torch.tensor(rng.normal(0.5, 0.5, (1, 10, *grid.shape))).float() for _ in logits]
        keys = ("reg", "height", "dim", "rot", "vel")
        outputs = [
            [
                {
                    "heatmap": scores,
                    **dict(zip(keys, values.split([2, 1, 3, 2, 2], dim=1), strict=True)),
                }
            ]
            for scores, values in zip(logits, maps, strict=True)
        ]
        ours = partial(grid.detect, logits, maps)
        theirs = partial(head.predict_by_feat, outputs, [peer.META])
        peer.check_detections(ours()[0], theirs()[0])
        yield Case(f"CenterPoint decoding, {nms_type} NMS", ours, {"MMDetection3D": theirs})
