"""The other functions, tensors and the command line."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import lidaranchors as la

from .scenes import cars, proposals, shared
from .timing import Call, Case


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for count in (50, 100_000):
        a = cars(rng, count, 10 * count**0.5).astype("f4")
        b, scores = proposals(rng, a, count).astype("f4"), rng.random(count).astype("f4")
        points = (rng.uniform(-50, 50, (2000 + count, 4)) * [1, 1, 0.02, 1]).astype("f4")
        deltas = rng.normal(0, 0.1, a.shape).astype("f4")
        pixels = np.sort(rng.random((count, 4), "f4"))
        for name, function, arrays in [
            ("iou_3d, paired", partial(la.iou_3d, paired=True), (a, b)),
            ("nms", partial(la.nms, iou_threshold=0.1), (b, scores)),
            ("soft_nms", la.soft_nms, (b, scores)),
            ("encode", la.encode, (a, b)),
            ("encode_direction", la.encode_direction, (deltas, b)),
            ("decode", la.decode, (deltas, b)),
            ("encode_image", la.encode_image, (pixels, pixels)),
            ("decode_image", la.decode_image, (pixels, pixels)),
            ("corners", la.corners, (a,)),
            ("convert_boxes", partial(la.convert_boxes, target="mmdet3d"), (a,)),
            ("points_in_boxes, count_points", la.points_in_boxes, (points, cars(rng, 50, 100))),
        ]:
            tensors = {"the same on tensors": partial(function, *map(torch.from_numpy, arrays))}
            np.testing.assert_allclose(
                tensors["the same on tensors"](), function(*arrays), 1e-5, 1e-5
            )
            yield Case(f"{name}, {len(arrays[0]):,} rows", partial(function, *arrays), tensors)
    yield Case("AnchorGrid of a preset that is loaded", partial(la.AnchorGrid, "kitti"))
    yield Case("simulate_scene", la.simulate_scene)
    yield from commands()


def python(*arguments: object) -> Call:
    return partial(
        subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def on_a_cold_cache(*arguments: object) -> None:
    with tempfile.TemporaryDirectory() as cache:
        python(*arguments)(env=os.environ | {"NUMBA_CACHE_DIR": cache})


def commands() -> Iterator[Case]:
    numba = {"import numba": python("-c", "import numba")}
    yield Case("import lidaranchors", python("-c", "import lidaranchors"), numba, 0.67)
    first = "import lidaranchors as la; la.iou_bev([[1] * 7], [[1] * 7])"
    yield Case("The same, and a first IoU", python("-c", first), numba)
    yield Case("The same, on a cold cache", partial(on_a_cold_cache, "-c", first), is_slow=True)
    warmup = partial(on_a_cold_cache, "-m", "lidaranchors", "warmup")
    yield Case("lidaranchors warmup, on a cold cache", warmup, is_slow=True)
    kitti, found = shared("data/kitti"), shared("data/kitti_pointgnn")
    labels = kitti, "--split", "val"
    with tempfile.TemporaryDirectory() as folder:
        (images := Path(folder, "labels")).mkdir()
        for k, rows in enumerate(np.random.default_rng(0).uniform(0.01, 0.5, (1000, 8, 4))):
            np.savetxt(images / f"{k}.txt", np.c_[np.zeros(8), rows], "%g")
        for name, arguments in {
            "--help": (),
            "config": ("kitti",),
            "demo": ("--output", folder),
            "check": (*labels, "--config", "kitti"),
            "fit": (*labels, "--config", "kitti", "--output", f"{folder}/a.yaml", "--force"),
            "fit-image": (images, "--image-size", "480x640"),
            "eval": (*labels, found, "--protocol", "kitti"),
            "view": (*labels, "--config", "kitti", "--bev", "--output", f"{folder}/a.png"),
            "convert": (*labels, "--output", f"{folder}/a.csv", "--force"),
            "warmup": (),
        }.items():
            yield Case(f"lidaranchors {name}", python("-m", "lidaranchors", name, *arguments))
