"""Checking and fitting anchors."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import lidaranchors as la
from lidaranchors.datasets.coded import Coded

from . import mmdet3d_peer as peer
from .scenes import labels_for, shared
from .timing import Case


def cases(rng: np.random.Generator) -> Iterator[Case]:
    preset, train = "mmdet3d-kitti-second", la.read_dataset(shared("data/kitti"), "train")
    grid = la.AnchorGrid(preset)
    assign, frames = peer.assigner(peer.build_head(preset), grid), []
    for index in rng.choice(len(train), 100, replace=False):
        classes = train.classes_in(grid.config)[train[index].rows]
        labels = train[index].boxes[classes >= 0], classes[classes >= 0]
        frames.append(peer.instances(*labels))
        peer.check_targets(grid.assign(*labels), assign(frames[-1]))

    def assign_100_frames() -> None:
        for frame in frames:
            assign(frame)

    peers = {"MMDetection3D's assigner, scaled from 100 frames": assign_100_frames}
    yield Case(
        "Check, KITTI train",
        partial(la.check_anchors, grid, train),
        peers,
        500,
        peer_scale=len(train) / 100,
    )
    peers = {"MMDetection3D's assigner on 100 frames": assign_100_frames}
    yield Case("Fit, KITTI train", partial(la.fit_anchors, train, preset), peers, 1)

    yield Case("Fit, KITTI train, no config, 8 classes", partial(la.fit_anchors, train))

    for count in (1_000_000, 10_000_000):
        boxes, classes = labels_for(rng, grid, count)
        ids = Coded(list(map(str, range(count // 40))), np.arange(count) // 40)
        dataset = la.Dataset(boxes, Coded(grid.config.class_names, classes), ids)
        yield Case(
            f"Check, {count:,} boxes", partial(la.check_anchors, grid, dataset), is_slow=True
        )
        yield Case(f"Fit, {count:,} boxes", partial(la.fit_anchors, dataset, preset), is_slow=True)
