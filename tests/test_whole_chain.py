import sys

import numpy as np
from PIL import Image

import lidaranchors as la
from tests.processes import python
from tests.twins import angle_gap, perfect_output


def test_perfect_predictions_on_a_real_frame(kitti):
    frame, grid = kitti["000010"], la.AnchorGrid("kitti")
    found = grid.detect(*perfect_output(grid, grid.assign(frame.boxes, frame.names)))
    order = la.iou_3d(frame.boxes, found.boxes).argmax(axis=1)
    assert len(found) == len(frame.boxes) == 9
    np.testing.assert_allclose(found.boxes[order, :6], frame.boxes[:, :6], atol=1e-5)
    assert angle_gap(found.boxes[order, 6], frame.boxes[:, 6]).max() < 1e-5
    assert [grid.config.class_names[k] for k in found.classes[order]] == frame.names.tolist()
    assert la.count_points(frame.points(), frame.boxes).min() >= 15


def test_demo(run, tmp_path, open3d):
    status, out, _ = run("demo", "--output", tmp_path)
    assert status == 0 and "stand-in" in out and "321,408 anchors" in out
    for name in ("bev.png", "3d.png"):
        assert np.asarray(Image.open(tmp_path / name)).std() > 10


def test_demo_without_open3d(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    status, _, err = run("demo", "--output", tmp_path)
    assert status == 0 and "pip install '.[view]'" in err
    assert [path.name for path in tmp_path.iterdir()] == ["bev.png"]


def test_demo_script_on_kitti(shared, tmp_path):
    out = python(
        "demos/assign_and_detect.py", shared / "data/kitti", "000010", "--output", tmp_path
    )
    assert "9 detections" in out and (tmp_path / "000010-bev.png").exists()
