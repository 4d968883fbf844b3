"""Voxels and augmentation."""

import itertools
import logging
import pickle
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch

import lidaranchors as la
from lidaranchors import augment

from . import mmdet3d_peer as peer
from .scenes import shared
from .timing import Case, in_turn

for sdk in ("lyft_dataset_sdk", "nuscenes"):  # imported by its datasets, and not used here
    for part in ("", "lyftdataset", "utils", "utils.data_classes", "eval.detection.mAP_evaluation"):
        sys.modules.setdefault(f"{sdk}.{part}".rstrip("."), MagicMock())


def cases(rng: np.random.Generator) -> Iterator[Case]:
    cropped = la.read_dataset(shared("data/kitti_sweeps"), "train")
    cropped = cropped.replace(labelled_area=None)  # so that both sides keep the same points
    full = [frame for frame in la.read_dataset(shared("data/kitti")) if frame.has_points]
    sizes = {
        "18,000": [cropped[int(k)] for k in rng.permutation(len(cropped))[:8]],
        "120,000": [frame for frame in full if len(frame.points()) > 100_000],
    }
    with tempfile.TemporaryDirectory() as folder:
        write_database(cropped, Path(folder))
        for size, frames in sizes.items():
            samples = [(frame.points(), frame.boxes, frame.names) for frame in frames]
            yield from voxelising(size, [points for points, _, _ in samples])
            yield from augmenting(size, samples, cropped, folder, rng)


def voxelising(size, clouds) -> Iterator[Case]:
    from mmcv.ops import Voxelization
    from spconv.pytorch.utils import PointToVoxel

    tensors = list(map(torch.from_numpy, clouds))
    for kind, preset, cap in (("pillars", "kitti", 32), ("voxels", "openpcdet-kitti-second", 5)):
        config = la.load_config(preset)
        span = np.array([config.range.x, config.range.y, config.range.z]).T.ravel().tolist()
        peers = {
            "spconv": PointToVoxel(list(config.voxel_size), span, 4, 16_000, cap),
            "mmcv": Voxelization(list(config.voxel_size), span, cap, 16_000),
        }
        ours = partial(la.voxelize, config=config, max_points=cap, max_voxels=16_000)
        for theirs, cloud in itertools.product(peers.values(), tensors):
            assert all(map(torch.equal, ours(cloud), theirs(cloud)))
        timed = {name: in_turn(call, tensors) for name, call in peers.items()}
        yield Case(f"Voxelise {size} points, {kind}", in_turn(ours, clouds), timed, 5)
        yield Case(f"Voxelise {size} points, {kind}, tensors", in_turn(ours, tensors), timed, 5)


def write_database(dataset, folder):
    """MMDetection3D pastes from files, which hold each object's points from its bottom centre."""
    infos = {}
    for frame in dataset:
        points, boxes = frame.points(), la.convert_boxes(frame.boxes, target="mmdet3d")
        members, owners = la.point_box_pairs(points, frame.boxes)
        for k, (name, box) in enumerate(zip(frame.names.tolist(), boxes.astype("f4"), strict=True)):
            own, path = points[members[owners == k]], f"{frame.id}_{k}.bin"
            (own - np.r_[box[:3], 0].astype("f4")).tofile(folder / path)
            entry = {"name": name, "path": path, "box3d_lidar": box, "num_points_in_gt": len(own)}
            infos.setdefault(name, []).append(entry)
    (folder / "infos.pkl").write_bytes(pickle.dumps(infos))


def augmenting(size, samples, dataset, folder, rng) -> Iterator[Case]:
    from mmdet3d.datasets import transforms
    from mmdet3d.structures import LiDARPoints
    from mmengine.dataset import Compose

    logging.disable(logging.INFO)
    names = ["Car", "Pedestrian", "Cyclist"]
    config = la.load_config("kitti").replace(classes={name: {"paste": 15} for name in names})

    def theirs(step, sample):
        points, boxes, labels = sample
        frame = peer.instances(boxes, config.class_indices(labels))
        given = {"gt_bboxes_3d": frame.bboxes_3d, "gt_labels_3d": frame.labels_3d.numpy()}
        return step({"points": LiDARPoints(torch.tensor(points), 4), **given})

    sampler = {
        "data_root": folder,
        "info_path": f"{folder}/infos.pkl",
        "rate": 1.0,
        "prepare": {"filter_by_min_points": dict.fromkeys(names, 5)},
        "classes": names,
        "sample_groups": dict.fromkeys(names, 15),
        "points_loader": {
            "type": "LoadPointsFromFile",
            "coord_type": "LIDAR",
            "load_dim": 4,
            "use_dim": 4,
        },
    }
    span = [0, -39.68, -3, 69.12, 39.68, 1]
    steps = [
        transforms.ObjectSample(sampler),
        transforms.RandomFlip3D(flip_ratio_bev_horizontal=0.5),
        transforms.GlobalRotScaleTrans(),
        transforms.PointsRangeFilter(span),
        transforms.ObjectRangeFilter(span),
        transforms.PointShuffle(),
    ]
    ours = la.Augmenter(config, dataset)
    # Both draw at random, so what can be compared is how many points and boxes they hand on.
    own = np.array([[len(part) for part in ours(*sample, rng)[:2]] for sample in samples * 8])
    made = [theirs(Compose(steps), sample) for sample in samples * 8]
    other = np.array([[len(frame["points"]), len(frame["gt_bboxes_3d"])] for frame in made])
    assert (own.mean(0) >= 0.9 * other.mean(0)).all()
    yield Case(
        f"Paste, flip, turn, scale, crop and shuffle {size} points",
        in_turn(lambda sample: ours(*sample, rng), samples),
        {"MMDetection3D": in_turn(partial(theirs, Compose(steps)), samples)},
        10,
    )

    crowded = [ours.bank.paste(*sample, rng) for sample in samples]  # noise follows pasting
    crowded = [(points, boxes, ["Car"] * len(boxes)) for points, boxes, _ in crowded]
    noise = transforms.ObjectNoise([1.0, 1.0, 0.5], rot_range=[-np.pi / 4, np.pi / 4])
    jitter = partial(augment.jitter_objects, rng=rng, shift=(1, 1, 0.5), rotate_deg=45)
    points, boxes, _ = crowded[0]
    moved = jitter(points, boxes)[1], theirs(noise, crowded[0])["gt_bboxes_3d"].tensor.numpy()
    assert all((np.abs(side[:, 0] - boxes[:, 0]) > 1e-4).mean() > 0.8 for side in moved)
    yield Case(
        f"Object noise, {size} points",
        in_turn(lambda sample: jitter(*sample[:2]), crowded),
        {"MMDetection3D": in_turn(partial(theirs, noise), crowded)},
        20,
    )
