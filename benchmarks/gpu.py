"""CUDA tensors. Not in the default run; needs a card and the `cuda` extra, and no peers."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import lidaranchors as la

from .scenes import cars, network_maps
from .timing import Case


def beside_the_host(name: str, call: Callable[..., Any], *arrays: np.ndarray) -> Case:
    """The baseline is our own CPU path, with the copies to the host and back."""
    tensors = [torch.tensor(array, dtype=torch.float32, device="cuda") for array in arrays]

    def on_the_card() -> None:
        call(*tensors)
        torch.cuda.synchronize()

    def through_the_host() -> None:
        call(*(tensor.cpu() for tensor in tensors)).cuda()
        torch.cuda.synchronize()

    on_the_host = call(*(tensor.cpu() for tensor in tensors))
    torch.testing.assert_close(call(*tensors).cpu(), on_the_host, atol=1e-5, rtol=1e-5)
    return Case(name, on_the_card, {"our CPU path, with copies": through_the_host})


def cases(rng: np.random.Generator) -> Iterator[Case]:
    if not torch.cuda.is_available():
        raise SystemExit("This suite needs a CUDA card")
    for count, spread in ((50, 60), (1000, 1), (4096, 150)):
        boxes = cars(rng, count, spread), cars(rng, count, spread)
        yield beside_the_host(f"BEV IoU {count} x {count} over {spread} m", la.iou_bev, *boxes)
    points = rng.uniform(-50, 50, (120_000, 4)) * [1, 1, 0.02, 1]
    yield beside_the_host(
        "120,000 points in 50 boxes", la.points_in_boxes, points, cars(rng, 50, 100)
    )
    grid = la.AnchorGrid("kitti")
    yield beside_the_host(
        "Detect, KITTI", lambda *m: grid.detect(*m)[0].boxes, *network_maps(rng, grid, 1)
    )
