"""Mistakes of convention, written out apart from the code that undoes them."""

import itertools
import math

import numpy as np

import lidaranchors as la

PI = math.pi


def columns(*order):
    return lambda b: b[:, order]


def affine(times, plus=0.0):
    return lambda b: b * times + plus


def in_turn(*steps):
    def apply(boxes):
        for step in steps:
            boxes = step(boxes)
        return boxes

    return apply


def yaw(sense, turn):
    return affine([1] * 6 + [sense], [0] * 6 + [turn])


# A pair takes its two from different groups, and applies them in this order.
GROUPS = [
    {
        "z at the bottom": lambda b: b - b[:, 5:6] * [0, 0, 0.5, 0, 0, 0, 0],
        "z at the top": lambda b: b + b[:, 5:6] * [0, 0, 0.5, 0, 0, 0, 0],
    },
    {
        "y mirrored": affine([1, -1, 1, 1, 1, 1, -1]),
        "x mirrored": affine([-1, 1, 1, 1, 1, 1, -1], [0] * 6 + [PI]),
        "x and y swapped": in_turn(columns(1, 0, 2, 3, 4, 5, 6), yaw(-1, PI / 2)),
        "y forward": in_turn(
            columns(1, 0, 2, 3, 4, 5, 6), affine([-1, 1, 1, 1, 1, 1, 1]), yaw(1, PI / 2)
        ),
        "a camera's axes": in_turn(
            columns(1, 2, 0, 3, 4, 5, 6), affine([-1, -1, 1, 1, 1, 1, 1]), yaw(-1, -PI / 2)
        ),
    },
    {
        f"sizes {order}": columns(0, 1, 2, *order, 6)
        for order in list(itertools.permutations((3, 4, 5)))[1:]
    },
    {"half sizes": affine([1, 1, 1, 0.5, 0.5, 0.5, 1])},
    {
        "clockwise": yaw(-1, 0),
        "a quarter turn": yaw(1, PI / 2),
        "a quarter turn back": yaw(1, -PI / 2),
        "clockwise from -y": yaw(-1, -PI / 2),
    },
    {"degrees": yaw(180 / PI, 0)},
    {name: affine([k] * 6 + [1]) for name, k in (("mm", 1000), ("cm", 100), ("ft", 1 / 0.3048))},
]
SLIPS = {name: slip for group in GROUPS for name, slip in group.items()}
PAIRS = {
    f"{first}, {second}": in_turn(SLIPS[first], SLIPS[second])
    for groups in itertools.combinations(GROUPS, 2)
    for first, second in itertools.product(*groups)
}


def same_boxes(found, truth):
    """Tell whether they are equal but for a half turn."""
    turns = np.sin(found[:, 6] - truth[:, 6])
    return np.allclose(found[:, :6], truth[:, :6], atol=2e-3) and np.allclose(turns, 0, atol=2e-3)


def save_sweeps(dataset, folder):
    (folder / "points").mkdir(parents=True)
    for k, frame in enumerate(dataset):
        np.save(folder / f"points/{k}.npy", frame.points())


def save_labels(dataset, boxes, folder):
    (folder / "labels").mkdir(exist_ok=True)
    (folder / "dataset.yaml").unlink(missing_ok=True)
    for k, frame in enumerate(dataset):
        rows = zip(boxes[frame.rows].tolist(), frame.names, strict=True)
        lines = [f"{' '.join(map(repr, box))} {name}\n" for box, name in rows]
        (folder / f"labels/{k}.txt").write_text("".join(lines))
    return la.read_dataset(folder, list(map(str, range(len(dataset)))))


def paste(finding, folder):
    """Do as a user would with the text of a fix."""
    with (folder / "dataset.yaml").open("a") as file:
        file.write("\n" + finding.fix.partition("\n")[2])
