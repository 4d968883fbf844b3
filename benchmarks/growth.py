"""Growth: ten times the size, on inputs that are hard for a neighbour search.

The peer is the same call at a tenth of the size, counted ten times; so a ratio of 1 is linear.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import lidaranchors as la
from lidaranchors.aliases import Array

from .scenes import cars, proposals
from .timing import Call, Case


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def street(count: int) -> Array:
        return proposals(rng, cars(rng, count // 50, 1.5 * count**0.5), count)

    def spoilt(count: int, columns: slice, value: float) -> Array:
        boxes = street(count)
        boxes[0, columns] = value
        return boxes

    def nms(boxes: Array, threshold: float = 0.5) -> Call:
        return partial(la.nms, boxes, rng.random(len(boxes)), threshold)

    def grid(scale: int) -> la.AnchorGrid:
        return la.AnchorGrid(la.load_config("kitti").replace(range={"x": [0, 69.12 * scale]}))

    def every_logit_passes(scale: int) -> Call:
        shape = (len(own := grid(scale)), 3)
        return partial(
            own.detect, rng.normal(3, 1, shape).astype("f4"), np.zeros((shape[0], 7), "f4")
        )

    def points(scale: int) -> Call:
        cloud = rng.uniform(-50, 50, (120_000 * scale, 3)) * [scale**0.5, scale**0.5, 0.02]
        return partial(la.count_points, cloud, spoilt(2500 * scale, slice(0, 2), 1e9)[::50])

    builders: dict[str, Callable[[int], Call]] = {
        "NMS, 40,960 proposals": lambda k: nms(street(4096 * k)),
        "NMS, all on one spot": lambda k: nms(cars(rng, 4096 * k, 0)),
        "NMS, all on one spot, threshold 0.9": lambda k: nms(cars(rng, 4096 * k, 0), 0.9),
        "NMS, one giant": lambda k: nms(spoilt(4096 * k, slice(3, 5), 1e4)),
        "NMS, a far outlier": lambda k: nms(spoilt(4096 * k, slice(0, 2), 1e12)),
        "Soft-NMS": lambda k: partial(la.soft_nms, street(4096 * k), rng.random(4096 * k)),
        "Points in boxes, a far outlier": points,
        "Assign, 500 boxes": lambda k: partial(
            grid(k).assign,
            cars(rng, 50 * k, 70) * [k, 1, 1, 1, 1, 1, 1] + np.eye(7)[0] * 35 * k,
            [0] * 50 * k,
        ),
        "Assign, 500 copies of one box": lambda k: partial(
            grid(1).assign, [[9, 0, 0, 4, 2, 2, 0]] * 50 * k, [0] * 50 * k
        ),
        "Assign, a box over the whole grid": lambda k: partial(
            grid(k).assign, [[0, 0, 0, 2e3, 90, 2, 0]], [0]
        ),
        "Detect, every logit passes": every_logit_passes,
    }
    for name, build in builders.items():
        yield Case(name, build(10), {"a tenth, ten times": build(1)}, peer_scale=10)
    for name, boxes in {
        "spread": street,
        "one giant": lambda count: spoilt(count, slice(3, 5), 1e4),
        "on one spot": lambda count: cars(rng, count, 0),
    }.items():
        tenth = {"a tenth, ten times": nms(boxes(20_000))}
        yield Case(f"NMS, 200,000 boxes, {name}", nms(boxes(200_000)), tenth, 0.67, peer_scale=10)
