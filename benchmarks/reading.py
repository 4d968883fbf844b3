"""Reading and writing."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

import lidaranchors as la
from lidaranchors.aliases import Array

from .scenes import cars, shared
from .timing import Case


def plain_kitti_reader(root: Path) -> list[Array]:
    """The usual way: line by line, and a calibration inverted for each frame."""
    frames = []
    for path in sorted((root / "training/label_2").glob("*.txt")):
        lines = (root / "training/calib" / path.name).read_text().splitlines()
        found = {f[0]: np.array(f[1:], float) for f in map(str.split, lines) if f}
        rectify, mount = np.eye(4), np.eye(4)
        rectify[:3, :3] = found["R0_rect:"].reshape(3, 3)
        mount[:3] = found["Tr_velo_to_cam:"].reshape(3, 4)
        back, boxes = np.linalg.inv(rectify @ mount), []
        for name, *fields in map(str.split, path.read_text().splitlines()):
            if name != "DontCare":
                height, width, length, x, y, z, turn = np.array(fields, float)[7:14]
                centre = back @ [x, y - height / 2, z, 1]
                heading = back @ [np.cos(turn), 0, -np.sin(turn), 0]
                boxes.append(
                    [*centre[:3], length, width, height, np.arctan2(heading[1], heading[0])]
                )
        frames.append(np.array(boxes))
    return frames


def cases(rng: np.random.Generator) -> Iterator[Case]:
    root = shared("data/kitti")
    peers = {"plain NumPy": partial(plain_kitti_reader, root)}
    plain = np.concatenate([boxes.reshape(-1, 7) for boxes in plain_kitti_reader(root)])
    np.testing.assert_allclose(la.read_dataset(root).boxes, plain, atol=1e-5)
    yield Case("KITTI, 7,481 labels with calibration", partial(la.read_dataset, root), peers, 3)
    yield Case("Argoverse 2, 18,620 boxes", partial(la.read_dataset, shared("data/argoverse2")))
    for name in ("kitti/training/velodyne/000010.bin", "sustechpoints/lidar/000965.pcd"):
        yield Case(
            f"One {Path(name).suffix} sweep", partial(la.read_points, shared(f"data/{name}"))
        )

    count = 1_000_000
    names = rng.choice(["Car", "Pedestrian", "Cyclist"], count)
    frames = [f"{k // 40:06d}" for k in range(count)]
    dataset = la.Dataset(cars(rng, count, 150).round(3), names, frames, rng.random(count).round(4))
    with tempfile.TemporaryDirectory() as folder:
        for suffix, theirs in (
            (".csv", pyarrow.csv.read_csv),
            (".parquet", pyarrow.parquet.read_table),
        ):
            path = Path(folder, f"boxes{suffix}")
            la.write_dataset(dataset, path)
            yield Case(f"Write a million rows, {suffix}", partial(la.write_dataset, dataset, path))
            peers = {"pyarrow alone": partial(theirs, path)}
            np.testing.assert_allclose(la.read_dataset(path).boxes[:, 0], theirs(path)["x"])
            yield Case(f"Read a million rows, {suffix}", partial(la.read_dataset, path), peers, 0.5)
