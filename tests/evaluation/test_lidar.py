import json

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors import viz
from tests.twins import every_iou, random_boxes


def car(x, y=0.0, yaw=0.0, z=0.0):
    return [x, y, z, 4, 2, 2, yaw]


def frame(boxes, scores=None, name="Car", frame_id="a"):
    return la.Dataset(boxes, [name] * len(boxes), [frame_id] * len(boxes), scores, ids=[frame_id])


@pytest.fixture
def pair():
    labels = frame([car(5), car(15), car(25), car(35)])
    found = [car(5), car(50), car(15, yaw=np.pi), car(5.1), car(25, z=1)]
    return labels, frame(found, [0.9, 0.8, 0.7, 0.6, 0.5], "CAR")


def test_a_case_worked_by_hand(pair):
    result = la.evaluate(*pair)
    figures = result.metrics["classes"]["Car"]
    assert figures["iou_threshold"] == 0.7
    assert figures["ap_3d"] == pytest.approx(25 * (1 + 2 / 3))
    assert figures["ap_bev"] == pytest.approx(25 * (1 + 2 / 3 + 3 / 5))
    assert figures["aph_3d"] == pytest.approx(25 * (1 + 1 / 3))
    assert figures["flipped"] == pytest.approx(1 / 3)
    assert figures["best_f1"] == pytest.approx(
        {"f1": 4 / 7, "score_threshold": 0.7, "precision": 2 / 3, "recall": 0.5}
    )
    assert [band["ap_3d"] for band in figures["by_distance"]] == [100, 100, None, 0, 0]
    matched, missed, false = (rows.tolist() for rows in result.frame("a"))
    assert (matched, missed, false) == ([[0, 0], [1, 2]], [2, 3], [1, 3, 4])

    scene = viz.build_scene(pair[0][0], None, pair[1][0], matches=result.frame("a"))
    counts = {layer.title: len(layer.boxes) for layer in scene.layers}
    assert counts == {"Missed label": 2, "Label": 2, "False detection": 3, "Matched detection": 2}


def test_equals_a_plain_loop(rng):
    boxes, names, frames = (
        random_boxes(rng, 300, 8, (2, 4)),
        rng.choice(["A", "B"], 300),
        rng.integers(0, 9, 300),
    )
    source, scores = rng.integers(0, 300, 500), rng.random(500)
    found = boxes[source] + rng.normal(0, 0.3, (500, 7))
    labels, detections = (
        la.Dataset(boxes, names, frames),
        la.Dataset(found, names[source], frames[source], scores),
    )
    result = la.evaluate(labels, detections, iou_thresholds=0.4)
    ious = every_iou(found, boxes, la.iou_3d) * (frames[source, None] == frames) * (names == "A")
    hits = []
    for row in np.argsort(-scores):
        if names[source[row]] == "A":
            hits.append(ious[row].max() >= 0.4)
            ious[:, ious[row].argmax()] *= not hits[-1]
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    expected = 100 * sum(precision[k:].max() for k in np.flatnonzero(hits)) / (names == "A").sum()
    assert 20 < expected < 80 and result.metrics["classes"]["A"]["ap_3d"] == pytest.approx(expected)


def test_labels_against_themselves():
    for labels in (frame([car(5)]), frame([car(5), car(5), [0] * 7])):
        result = la.evaluate(labels, labels)
        assert set(result.metrics["mean"].values()) == {100} and "no scores" in result.notes[0]


def test_a_region_never_splits_a_pair():
    labels, found = (
        frame([car(9.9), car(30)]),
        frame([car(10.1), car(30), car(40)], [0.5, 0.6, 0.9]),
    )
    for region in (
        [[0, -5], [10, -5], [10, 5], [0, 5]],
        "POLYGON ((0 -5, 10 -5, 10 5, 0 5, 0 -5))",
    ):
        result = la.evaluate(labels, found, region=region)
        assert result.metrics["mean"]["ap_3d"] == 100
        assert result.left_out == {
            "labels": {"outside the region": 1},
            "detections": {"outside the region": 2},
        }
    with pytest.raises(ValueError, match="Self-intersection"):
        la.evaluate(labels, found, region=[[0, 0], [1, 1], [1, 0], [0, 1]])


def test_nothing_is_silently_zero():
    labels = la.Dataset([car(5)] * 3, ["Car", "Van", "Car"], list("abc"))
    found = la.Dataset([car(5)] * 3, ["Car", "Auto", "Car"], list("aaz"), [1, 1, 1])
    result = la.evaluate(labels, found)
    said = " ".join(result.notes)
    assert all(
        words in said for words in ("lack: z", "of class Van", "No labels are of class Auto")
    )
    assert result.left_out["detections"] == {
        "frame is not among the labels": 1,
        "class Auto has no labels": 1,
    }
    config = la.load_config("kitti").replace(classes={"Car": {"labels": ["Van", "Auto"]}})
    assert la.evaluate(labels, found, config=config).metrics["classes"]["Car"]["labels"] == 3
    assert la.evaluate(labels, frame([], [])).metrics["mean"]["ap_3d"] == 0
    with pytest.raises(ValueError, match="no class is in both"):
        la.evaluate(labels, frame([car(5)], [1], "0"))
    with pytest.raises(ValueError, match="frames .such as '1'. are not among"):
        la.evaluate(labels, frame([car(5)], [1], frame_id="1"))


def test_command(run, tmp_path, pair):
    paths = tmp_path / "labels.csv", tmp_path / "found.csv"
    for dataset, path in zip(pair, paths, strict=True):
        la.write_dataset(dataset, path)
    status, out, _ = run("eval", *paths, "--report", tmp_path / "r.html")
    assert status == 0 and "41.67" in out and "data:image/png" in (tmp_path / "r.html").read_text()
    assert json.loads(run("eval", *paths, "--iou", "car=0.3", "--json")[1])["mean"]["ap_3d"] > 56
    assert "needs labels in KITTI's" in run("eval", *paths, "--protocol", "kitti")[2]
    assert (
        run("view", paths[0], "--detections", paths[1], "--bev", "--output", tmp_path / "a.png")[0]
        == 0
    )


def test_a_config_leaves_out_what_lies_beyond_its_range():
    labels = frame([car(5, z=-1), car(-20, z=-1)])
    for found in (frame([car(5, z=-1)], [1]), frame(labels.boxes, [0.5, 0.9])):
        result = la.evaluate(labels, found, config="kitti")
        assert result.metrics["mean"]["ap_3d"] == 100
        assert result.left_out["labels"] == {"outside the config's range": 1}


def test_nothing_is_false_where_nothing_was_labelled():
    labels = frame([car(5)]).replace(labelled_area=[[0, -9], [20, -9], [20, 9], [0, 9]])
    result = la.evaluate(labels, frame([car(5), car(-20), car(15)], [0.5, 0.9, 0.8]))
    assert result.metrics["mean"]["ap_3d"] == 50
    assert result.left_out["detections"] == {"outside the labelled area": 1}


def test_an_iou_at_the_threshold_is_a_match():
    labels, found = frame([[0, 0, 0, 3, 2, 2, 0]]), frame([[1, 0, 0, 3, 2, 2, 0]], [1])
    for threshold, expected in ((0.5, 100), (np.nextafter(0.5, 1), 0)):
        figures = la.evaluate(labels, found, iou_thresholds=threshold).metrics["mean"]
        assert set(figures.values()) == {expected}
