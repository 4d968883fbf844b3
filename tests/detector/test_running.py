"""A briefly trained run, as its user would use it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lidaranchors as la
from tests.processes import script


@pytest.fixture(scope="module")
def detector(trained):
    return la.Detector.load(trained / "run")


@pytest.fixture(scope="module")
def unseen(trained):
    return la.read_dataset(trained / "unseen")


def without_weights(path):
    """An ONNX file's bytes but for its weights, where any three bytes may turn up by chance."""
    import onnx

    model = onnx.load(path)
    for weights in model.graph.initializer:
        weights.ClearField("raw_data")
    return model.SerializeToString()


def test_it_learns_and_predicts_without_pytorch(trained, detector, unseen, run, tmp_path):
    assert run("export", trained / "run", "--output", tmp_path / "model.onnx")[0] == 0
    assert b".py" not in without_weights(tmp_path / "model.onnx")
    arguments = ["predict", "model.onnx", str(trained / "unseen/points"), "--output", "found.csv"]
    code = f"""
        import sys
        sys.modules.update(dict.fromkeys(["torch", "onnx", "safetensors", "lightning_fabric"]))
        from lidaranchors.cli.app import app
        app({arguments})
    """
    script(code, cwd=tmp_path)
    found, expected = la.read_dataset(tmp_path / "found.csv"), detector.predict(unseen)
    assert la.evaluate(unseen, found, iou_thresholds=0.5).metrics["mean"]["ap_3d"] > 75
    sure = (own.filter(own.scores > 0.4).boxes for own in (found, expected))
    np.testing.assert_allclose(*sure, atol=1e-3)


def test_the_run_folder(trained):
    history = json.loads((trained / "run/history.json").read_text())
    assert [own["epoch"] for own in history] == list(range(1, 101)) and history[-1]["ap_3d"] > 70
    assert history[-1]["losses"]["box"] < history[0]["losses"]["box"] / 2
    assert len(la.read_dataset(trained / "data", trained / "run/held_out.txt")) == 4
    page = (trained / "run/report.html").read_text()
    assert page.count("<img") == 6 and "&lt;b&gt;$Crate$" in page and "<b>" not in page
    assert not (trained / "run/checkpoint.safetensors").exists()


def test_threads_tensors_and_nothing(detector, unseen):
    import torch

    sweeps = [frame.points() for frame in unseen]
    with ThreadPoolExecutor(4) as pool:
        for found, points in zip(pool.map(detector, sweeps), sweeps, strict=True):
            np.testing.assert_allclose(found.boxes, detector(torch.tensor(points)).boxes, atol=1e-4)
    for points in ([], np.empty((0, 4)), [[1e4, 0, 0, 0.5]], [[9, 0, -1, 0.5]]):
        assert detector(points).boxes.shape == (0, 7)


def test_other_columns_and_scales_are_named(detector, unseen):
    points = unseen[0].points()
    with pytest.raises(ValueError, match="has 3 columns a point, but the model was trained on 4"):
        detector(points[:, :3])
    for factor, word in ((255, "larger"), (0, "smaller")):
        with pytest.warns(UserWarning, match=f"intensity is on a far {word} scale"):
            detector(points * [1, 1, 1, factor])


def test_the_commands(trained, run, tmp_path):
    sweep, model = trained / "unseen/points/000100.npy", trained / "run"
    assert run("predict", model, sweep, "--output", tmp_path / "found")[0] == 0
    assert la.read_dataset(tmp_path / "found").ids == ["000100"]
    assert run("view", sweep, "--model", model, "--bev", "--output", tmp_path / "a.png")[0] == 0
    for arguments, message in [
        (("predict", model, sweep, "--output", tmp_path / "a.png"), "is there already"),
        (("predict", model, sweep, "--output", tmp_path / "b", "--format", "kitti"), "calibration"),
        (("predict", sweep, sweep, "--output", tmp_path / "b"), "nor a sound ONNX file"),
        (("predict", tmp_path, sweep, "--output", tmp_path / "b"), "not a run"),
        (("export", model, "--output", tmp_path / "b.pt"), "must end in .onnx"),
        (("train", trained / "data", "--output", model), "holds a run already"),
        (("train", trained / "data", "--output", tmp_path, "--force"), "new or empty folder"),
    ]:
        status, _, err = run(*arguments)
        assert status == 2 and message in err


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights.safetensors", lambda content: content[:-9], "is damaged"),
        ("run.yaml", lambda content: content.replace(b"format: 1", b"format: 2"), "newer"),
        ("config.yaml", lambda content: content.replace(b"0.0, 90.0", b"0.0"), "do not fit"),
    ],
)
def test_a_damaged_run(trained, tmp_path, name, change, message):
    shutil.copytree(trained / "run", tmp_path / "run")
    (tmp_path / "run" / name).write_bytes(change((trained / "run" / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        la.Detector.load(tmp_path / "run")


@pytest.mark.parametrize("format", ["cvat", "sustechpoints", "labelcloud"])
def test_pre_labels_have_their_sweeps_and_open_in_view(run, trained, tmp_path, format):
    command = "predict", trained / "run", trained / "unseen/points", "--min-score", 0.3
    assert run(*command, "--format", format, "--output", tmp_path / "out")[0] == 0
    found, labels = la.read_dataset(tmp_path / "out"), la.read_dataset(trained / "unseen")
    assert la.evaluate(labels, found, iou_thresholds=0.5).metrics["mean"]["ap_3d"] > 60
    assert np.array_equal(found[0].points(), labels[0].points())
    assert run("view", tmp_path / "out", "--bev", "--output", tmp_path / "a.png")[0] == 0


def test_predict_runs_on_a_recording(run, trained, tmp_path):
    from tests.datasets.test_recordings import record

    frame = la.read_dataset(trained / "unseen")[0]
    points = frame.points()[: len(frame.points()) // 2 * 2] * [1, 1, 1, 2]
    bag = record(tmp_path / "drive", [("/points", 5 * 10**9, points)])
    assert run("predict", trained / "run", bag, "--output", tmp_path / "found.csv")[0] == 0
    found = la.read_dataset(tmp_path / "found.csv")
    assert found.timestamps.tolist() == [5] and la.iou_3d(found.boxes, frame.boxes).max() > 0.5
