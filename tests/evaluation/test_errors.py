import json

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.datasets.convention import Convention
from tests.diagnosis.slips import PAIRS, SLIPS, same_boxes

CARS = np.array([[10.0 * k, 0, 0, 4, 2, 1.5, 0] for k in range(1, 11)])


def errors_of(boxes, names=None, scores=None):
    labels = la.Dataset([*CARS, [0, 9, 0, 9, 3, 3, 0]], ["Car"] * 10 + ["Bus"], ["a"] * 11)
    scores = np.linspace(0.9, 0.5, len(boxes)) if scores is None else scores
    found = la.Dataset(boxes, names or ["Car"] * len(boxes), ["a"] * len(boxes), scores)
    return la.evaluate(labels, found).errors


@pytest.mark.parametrize(
    ("cause", "column", "change"),
    [
        ("position", 1, 0.8),
        ("size", 3, 3),
        ("height", 2, 0.6),
        ("height", 5, 1),
        ("heading", 6, 0.8),
    ],
)
def test_one_box_that_is_off(cause, column, change):
    boxes = CARS + 0.02
    boxes[-1, column] += change
    car = errors_of(boxes)["classes"]["Car"]
    assert car["ap"] == 90 and {k: v for k, v in car["lost"].items() if v} == {cause: 10}


def test_every_other_cause_by_hand():
    stray = [0, -9, 0, 4, 2, 1.5, 0]
    boxes, names = [CARS[0], CARS[0], stray, *CARS[1:8], CARS[8]], ["Car"] * 10 + ["Bus"]
    errors = errors_of(boxes, names, np.arange(11, 0, -1))
    car = errors["classes"]["Car"]
    # One hit, two false and seven hits; mending adds a hit, then takes the two out in turn.
    areas = [10 + 70 * 8 / 10, 10 + 80 * 9 / 11, 10 + 80 * 9 / 10, 90, 100]
    assert car["ap"] == pytest.approx(areas[0])
    assert list(car["lost"].values()) == pytest.approx([0, 0, 0, 0, *np.diff(areas)])
    assert list(car["cases"].values()) == [0, 0, 0, 0, 1, 1, 1, 1]
    assert errors["confusion"] == {
        "classes": ["Car", "Bus"],
        "matrix": [[8, 1, 1], [0, 0, 1], [2, 0, 0]],
    }
    assert errors["worst_frames"] == [{"frame": "a", "labels": 11, "missed": 3, "false": 3}]
    assert errors["unlabelled"] == [{"frame": "a", "class": "Car", "score": 9, "box": stray}]


def test_no_detections_are_all_misses():
    assert errors_of(np.empty((0, 7)))["classes"]["Car"]["lost"]["misses"] == 100


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("z_bottom", "z is the bottom"),
        ("yaw_90", "yaw is turned by -90 degrees"),
        ("sizes_reordered", "order width, height, length"),
    ],
)
def test_an_ap_of_zero_is_explained(run, shared, tmp_path, name, words):
    folder = shared / "faults/diagnosis/zero_ap"
    command = "eval", folder / "labels.csv", folder / f"{name}.csv"
    _, out, err = run(*command, "--json", "--report", tmp_path / "r.html")
    result = json.loads(out)
    assert words in err and (result["slip"]["now"], result["slip"]["then"]) == (0, 100)
    assert sum(result["errors"]["classes"]["Car"]["lost"].values()) == pytest.approx(100)
    assert all(own in (tmp_path / "r.html").read_text() for own in (words, "Where AP was lost"))


def test_slips_of_a_real_detector(shared, kitti, rng):
    labels = kitti.select([kitti.index_of(own) for own in kitti.ids[:400]])
    found = la.read_dataset(shared / "data/kitti_pointgnn", calibration=kitti)
    labels = labels.select([k for k, name in enumerate(labels.ids) if name in found.ids])
    found = found.on_frames(labels.ids)
    labels = labels.filter(labels.names == "Car")
    assert la.evaluate(labels, found).slip is None
    cases = SLIPS | {name: PAIRS[name] for name in rng.choice(list(PAIRS), 10)}
    del cases["sizes (3, 5, 4)"]  # a car is about as wide as it is high
    for name, slip in cases.items():
        slipped = found.replace(boxes=slip(found.boxes))
        declared = la.evaluate(labels, slipped).slip["declare"]
        assert same_boxes(Convention(**declared).to_ours(slipped.boxes), found.boxes), name
