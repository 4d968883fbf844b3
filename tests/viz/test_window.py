import os
import queue
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import lidaranchors as la
from lidaranchors.viz.compose import CLASS_COLOURS


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1500x950x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield {
            **os.environ,
            "DISPLAY": f":{server.stdout.readline().strip()}",
            "WAYLAND_DISPLAY": "",
        }
        server.terminate()


def test_keys_change_the_real_window(open3d, display, tmp_path):
    dataset = la.Dataset.from_frames(map(la.simulate_scene, (1, 2)))
    la.write_dataset(dataset, tmp_path, "openpcdet")
    (tmp_path / "points").mkdir()
    for frame in dataset:
        np.save(tmp_path / f"points/{frame.id}.npy", frame.points())

    command = [sys.executable, "-m", "lidaranchors", "view", ".", "--config", "kitti"]
    viewer = subprocess.Popen(command, cwd=tmp_path, env=display, stderr=subprocess.PIPE, text=True)
    lines = queue.Queue()
    threading.Thread(
        target=lambda: [lines.put(line) for line in viewer.stderr], daemon=True
    ).start()

    def wait_for(words):
        while words not in (line := lines.get(timeout=180)):
            assert "Traceback" not in line
        return line

    def press(key):
        subprocess.run(["xdotool", "mousemove", "700", "500", "key", key], env=display, check=True)

    def picture_after(key, words):
        press(key)
        wait_for(words)
        press("s")
        return np.asarray(Image.open(tmp_path / wait_for("Wrote").split()[-1])) / 255

    def car_anchors(picture):
        return (np.abs(picture - to_rgb(CLASS_COLOURS[0])).max(axis=2) < 0.02).sum()

    try:
        wait_for("Frame 000001")
        first = picture_after("v", "Frame 000001")
        for key, words in [
            ("n", "Frame 000002"),
            ("t", "Frame"),
            ("o", "object 1"),
            ("c", "intensity"),
        ]:
            before, after = first, picture_after(key, words)
            assert (before != after).any(axis=2).mean() > 0.002
            first = after
        whole = picture_after("v", "Frame 000002")
        assert (picture_after("h", "legend: off") != whole)[:300, :250].mean() > 0.03
        assert car_anchors(whole) > 500
        assert car_anchors(picture_after("a", "positive: off")) == 0
        assert car_anchors(picture_after("a", "positive: on")) > 500
        assert car_anchors(picture_after("1", "Car: off")) == 0
        press("q")
        assert viewer.wait(60) == 0
    finally:
        viewer.kill()
