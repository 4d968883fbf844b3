"""Boxes that are turned about all three axes."""

import itertools
import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lidaranchors as la
from tests.datasets.samples import nuscenes_tables, write

CENTRE, SIZE = np.array([9.0, 1, 0]), np.array([6, 0.5, 0.25])
# labelCloud's order of vertices
SIGNS = np.array([[x, y, z] for z in (-1, 1) for x, y in ((-1, -1), (-1, 1), (1, 1), (1, -1))])


def xyz(values):
    return dict(zip("xyz", map(float, values), strict=True))


def centroid(turn):
    size = dict(zip(("length", "width", "height"), SIZE, strict=True))
    angles = xyz(turn.as_euler("xyz", degrees=True) % 360)
    record = {"name": "Car", "centroid": xyz(CENTRE), "dimensions": size, "rotations": angles}
    settings = {"labels/_classes.json": '{"format": "centroid_abs"}'}
    return settings | {"labels/a.json": json.dumps({"objects": [record]})}


def vertices(turn):
    record = {"name": "Car", "vertices": (CENTRE + turn.apply(SIGNS * SIZE / 2)).tolist()}
    return {"labels/a.json": json.dumps({"objects": [record]})}


def sustechpoints(turn):
    pose = {"position": xyz(CENTRE), "scale": xyz(SIZE), "rotation": xyz(turn.as_euler("XYZ"))}
    return {"label/a.json": json.dumps([{"obj_type": "Car", "psr": pose}])}


def nuscenes(turn):
    record = {"sample_token": "s0", "translation": np.add(CENTRE, [101, 50, 2]).tolist()}
    record |= {"size": SIZE[[1, 0, 2]].tolist(), "rotation": np.roll(turn.as_quat(), 1).tolist()}
    return nuscenes_tables([record], 1)


WRITERS = [centroid, vertices, sustechpoints, nuscenes]


@pytest.mark.filterwarnings("ignore:Gimbal lock", "error:.*tilted")
@pytest.mark.parametrize("files", WRITERS)
def test_quarter_turns_are_folded_into_the_sizes(tmp_path, files):
    for roll, pitch in itertools.product((0, 90, 180, 270), repeat=2):
        turn = Rotation.from_euler("xyz", [roll, pitch, 30], degrees=True)
        dataset = la.read_dataset(write(tmp_path, files(turn)))
        true, found = CENTRE + turn.apply(SIGNS * SIZE / 2), la.corners(dataset.boxes)[0]
        assert np.linalg.norm(true[:, None] - found, axis=2).min(axis=1).max() < 1e-6


@pytest.mark.parametrize("files", WRITERS)
def test_other_large_tilts_are_reported(tmp_path, run, files):
    write(tmp_path, files(Rotation.from_euler("xyz", [0, 35, 30], degrees=True)))
    with pytest.warns(UserWarning, match="tilted by up to 35 degrees"):
        dataset = la.read_dataset(tmp_path)
    np.testing.assert_allclose(dataset.boxes[0, :7], [*CENTRE, *SIZE, np.radians(30)], atol=1e-9)
    assert "tilt" in [finding.kind for finding in la.check_anchors("kitti", dataset).findings]
    assert "warning: " in run("check", tmp_path, "--config", "kitti")[2]
