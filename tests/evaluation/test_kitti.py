import json

import numpy as np
import pytest
from PIL import Image

import lidaranchors as la
from tests.datasets.samples import CALIBRATION, boxes_alone, write

OFFICIAL = {
    "2d": ("detection_AP", [90.7167, 89.9154, 89.3424], [96.7404, 93.4412, 90.8501]),
    "bev": ("detection_BEV_AP", [89.8237, 88.3083, 87.1555], [93.1991, 89.5924, 86.9794]),
    "3d": ("detection_3D_AP", [87.8903, 78.3427, 77.3772], [90.8509, 82.2949, 77.7184]),
    "aos": ("orientation_AOS", [42.0381, 40.1411, 40.3733], [44.6106, 41.5491, 41.0659]),
}


def test_official_numbers_and_curves(run, shared):
    labels, found = shared / "data/kitti", shared / "data/kitti_pointgnn"
    printed = json.loads(
        run("eval", labels, found, "--split", "val", "--protocol", "kitti", "--json")[1]
    )
    curves = la.evaluate(la.read_dataset(labels, "val"), la.read_dataset(found), "kitti").curves[
        "Car"
    ]
    for key, (file, r11, r40) in OFFICIAL.items():
        assert printed["Car"][key] == {
            "R11": pytest.approx(r11, abs=1e-3),
            "R40": pytest.approx(r40, abs=1e-3),
        }
        ours = [curves[f"{key} {level}"][1] for level in ("easy", "moderate", "hard")]
        np.testing.assert_allclose(
            ours, np.loadtxt(found / f"plot/car_{file}.txt").T[1:], atol=2e-6
        )


def test_lidar_frame_detections_are_projected(kitti):
    labels = kitti[:400]
    metrics = la.evaluate(labels, boxes_alone(labels), "kitti").metrics["Car"]
    assert min(metrics["3d"]["R40"]) > 97 and min(metrics["2d"]["R40"]) > 90


def line(name, x=0.0, pixels=50, occlusion=0, truncation=0.0, alpha=0.0, left=0, score=""):
    pictured = f"{left} 0 {left + 30} {pixels}"
    return f"{name} {truncation} {occlusion} {alpha} {pictured} 1.7 0.6 1.0 {x} 1 9 0 {score}\n"


@pytest.fixture
def score(tmp_path):
    """Evaluate 41 equal frames, which is enough for a perfect detector to reach 100."""

    def call(labels, found, frames=41):
        folders = {
            "training/calib": CALIBRATION,
            "training/label_2": "".join(labels),
            "out/data": "".join(found),
        }
        write(
            tmp_path,
            {f"{name}/{k}.txt": text for name, text in folders.items() for k in range(frames)},
        )
        return la.evaluate(la.read_dataset(tmp_path), la.read_dataset(tmp_path / "out"), "kitti")

    return call


def r40(result, name, key="3d"):
    return pytest.approx(result.metrics[name][key]["R40"])


@pytest.mark.parametrize("name", ["Pedestrian", "Cyclist"])
def test_thresholds_of_the_small_classes(score, name):
    for shift, strict, loose in [(0.3, 100, 100), (0.4, 0, 100), (0.65, 0, 0)]:  # IoU .54, .43, .21
        result = score([line(name)], [line(name.lower(), shift, score=1)])
        assert (r40(result, name), r40(result, name, "3d_loose")) == ([strict] * 3, [loose] * 3)


@pytest.mark.parametrize(
    ("name", "other", "expected"),
    [
        ("Pedestrian", "Person_sitting", 100),
        ("Cyclist", "Person_sitting", 50),
        ("Car", "Van", 100),
        ("Pedestrian", "Cyclist", 50),
    ],
)
def test_neighbour_classes(score, name, other, expected):
    found = [line(name, score=0.5), line(name, 5, left=99, score=0.9)]
    assert r40(score([line(name), line(other, 5, left=99)], found), name) == [expected] * 3


@pytest.mark.parametrize(
    ("hardship", "expected"),
    [
        ({"pixels": 40}, [0, 100, 100]),
        ({"occlusion": 2}, [0, 0, 100]),
        ({"truncation": 0.3}, [0, 100, 100]),
        ({"pixels": 25}, [0, 0, 0]),
    ],
)
def test_difficulties(score, hardship, expected):
    assert (
        r40(score([line("Cyclist", **hardship)], [line("Cyclist", score=1)]), "Cyclist") == expected
    )


def test_dont_care_low_detections_and_aos(score):
    labels = [line("Pedestrian"), line("DontCare", left=99, pixels=500)]
    found = [
        line("Pedestrian", alpha=np.pi / 2, score=0.5),
        line("Pedestrian", 5, left=105, score=0.9),
        line("Pedestrian", 9, pixels=24, left=300, score=0.9),
    ]
    result = score(labels, found)
    assert [r40(result, "Pedestrian", key) for key in ("2d", "3d", "aos")] == [
        [100] * 3,
        [50] * 3,
        [50] * 3,
    ]
    assert [rows.tolist() for rows in result.frame("0")] == [[[0, 0]], [], [1]]
    assert result.left_out["detections"] == {"under 25 pixels high": 41}


def test_says_when_there_are_too_few(score):
    result = score([line("Cyclist")], [line("Cyclist", score=1)], frames=5)
    assert r40(result, "Cyclist") == [10] * 3
    assert "with 5 objects, even a perfect detector gets an R40 of 10" in result.notes[0]


def test_a_detection_of_no_width_on_a_dont_care_box_is_false(score):
    labels = [line("Car"), line("DontCare", left=99, pixels=500)]
    thin = line("Car", 5, left=105, score=0.9).replace(" 135 ", " 105 ")
    assert r40(score(labels, [line("Car", score=0.5), thin]), "Car", "2d") == [50] * 3


@pytest.mark.parametrize("told_by", ["nothing", "dataset.yaml", "image"])
def test_another_cameras_image(tmp_path, told_by):
    calibration = CALIBRATION.replace("700 0 600 0 0 700 170", "1400 0 960 0 0 1400 540")
    label = "Car 0 0 0 1400 550 1700 660 1.5 1.6 3.9 8 1.7 20 0\n"
    for name, text in (("calib", calibration), ("label_2", label)):
        write(tmp_path, {f"{name}/{k}.txt": text for k in range(41)})
    if told_by == "dataset.yaml":
        write(tmp_path, {told_by: "image_size: {width: 1600, height: 900}"})
    elif told_by == "image":
        (tmp_path / "image_2").mkdir()
        Image.new("1", (1600, 900)).save(tmp_path / "image_2/0.png")
    labels = la.read_dataset(tmp_path)
    result = la.evaluate(labels, boxes_alone(labels), "kitti")
    assert r40(result, "Car") == [100] * 3
    assert ("size is estimated" in " ".join(result.notes)) == (told_by == "nothing")
    la.write_dataset(boxes_alone(labels), tmp_path / "out", "kitti", calibration=tmp_path)
    right = float((tmp_path / "out/0.txt").read_text().split()[6])
    assert right == pytest.approx(960 + 1400 * 9.95 / 19.2 if told_by == "nothing" else 1599)
