"""Floors: each call beside the least that it must do."""

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np

import lidaranchors as la
from lidaranchors.kernels.iou import iou_of_pairs, pair_lists
from lidaranchors.kernels.shapes import BEV, to_shapes
from lidaranchors.kernels.threads import run_split

from .scenes import cars, labels_for, network_maps
from .timing import Call, Case


@numba.njit(nogil=True, error_model="numpy")
def _overlaps(start: int, stop: int, shapes: np.ndarray) -> None:
    first, second, ious = pair_lists(64)
    first[:64], second[:64] = 0, np.arange(64)
    for _ in range(start, stop):
        iou_of_pairs(shapes, first, shapes, second, 64, ious)


def overlaps_alone(rng: np.random.Generator, count: int) -> Call:
    """The overlap formula `count` times, on boxes in the first-level cache."""
    return partial(run_split, _overlaps, count // 64, 7 * count, to_shapes(cars(rng, 64, 1), BEV))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    a, b = cars(rng, 1000, 1), cars(rng, 1000, 1)
    floor = {"the overlaps alone": overlaps_alone(rng, 10**6)}
    yield Case("IoU 1000 x 1000, all overlapping", partial(la.iou_bev, a, b), floor)
    a, b, out = cars(rng, 2000, 150), cars(rng, 2000, 150), np.empty((2000, 2000))
    fill = partial(run_split, lambda start, stop: out[start:stop].fill(0), len(out), out.size)
    yield Case(
        "IoU 2000 x 2000 over 150 m", partial(la.iou_bev, a, b), {"filling the result": fill}
    )

    for preset, count in (("mmdet3d-kitti-pointpillars", 20), ("mmdet3d-waymo-pointpillars", 50)):
        grid = la.AnchorGrid(preset)
        assign = partial(grid.assign, *labels_for(rng, grid, count))
        pairs = len(assign().positive) + len(assign().ignored)
        floor = {f"the overlaps of its {pairs:,} results": overlaps_alone(rng, pairs)}
        yield Case(f"Assign, {count} boxes on {len(grid):,} anchors", assign, floor)

    grid = la.AnchorGrid("mmdet3d-kitti-pointpillars")
    maps = network_maps(rng, grid, 1)
    yield Case(
        "Detect, KITTI", partial(grid.detect, *maps), {"reading the logits once": maps[0].max}
    )
