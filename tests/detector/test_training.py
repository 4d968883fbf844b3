import os
import socket

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.datasets.simulator import Population
from lidaranchors.datasets.splits import frames_to_hold_out
from tests.detector.conftest import scenes, written
from tests.nn.test_tensors import DEVICES
from tests.processes import python

pytest.importorskip("lightning_fabric")
torch = pytest.importorskip("torch")
loop = pytest.importorskip("lidaranchors.detector.loop")


@pytest.fixture(scope="module")
def few():
    return scenes(range(5))


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("lidaranchors.detector.report._frames", lambda *_: ())


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def test_a_seed_gives_the_same_weights_also_after_a_break(few, tmp_path, monkeypatch):
    def train(name, dataset=few, **options):
        la.train(dataset, None, tmp_path / name, device="cpu", **options)

    state = torch.get_rng_state()
    train("whole", epochs=4, seed=3)
    train("other", epochs=4)
    assert torch.equal(state, torch.get_rng_state())
    learn = loop.Learner.learn

    def stop_within_an_epoch(learner, batch):
        learn(learner, batch)
        if learner.step == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(loop.Learner, "learn", stop_within_an_epoch)
        with pytest.raises(KeyboardInterrupt):
            train("broken", epochs=4, seed=3)
    with pytest.raises(ValueError, match="has not finished"):
        la.Detector.load(tmp_path / "broken")
    for change, message in (({"epochs": 5}, "epochs 4"), ({"dataset": few[1:]}, "other frames")):
        with pytest.raises(ValueError, match=f"was begun with {message}"):
            train("broken", resume=True, **change)
    train("broken", resume=True)
    assert (
        weights(tmp_path / "broken") == weights(tmp_path / "whole") != weights(tmp_path / "other")
    )
    histories = [(tmp_path / name / "history.json").read_text() for name in ("whole", "broken")]
    assert histories[0] == histories[1]

    (tmp_path / "other/notes.txt").write_text("mine")
    train("other", epochs=4, seed=3, overwrite=True)
    assert weights(tmp_path / "other") == weights(tmp_path / "whole")
    assert (tmp_path / "other/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("config", "options", "columns"),
    [
        (None, {"head": "centres", "size": "medium"}, 3),
        ("mmdet3d-nuscenes-pointpillars", {}, 6),
        ("openpcdet-nuscenes-pointpillars", {"size": "large"}, 4),
        ("mmdet3d-nuscenes-centerpoint", {}, 4),
    ],
)
def test_other_heads_columns_and_empty_frames(few, tmp_path, device, config, options, columns):
    sweeps = {frame.id: np.tile(frame.points(), 2)[:, :columns] for frame in few}
    sweeps[few.ids[1]] = np.empty((0, columns), "f4")
    moving = few.replace(points=sweeps, boxes=np.pad(few.boxes, ((0, 0), (0, 2))))
    dataset = moving.filter(few.frame_codes != 2)
    settings = {"epochs": 1, "batch_size": 1, "check": False, "device": device}
    detector = la.train(dataset, config, tmp_path, **settings, **options)
    assert detector(sweeps[few.ids[0]]).boxes.shape[1] == (9 if config else 7)


def test_fine_tuning_with_other_classes(trained, tmp_path):
    fleet = {"Lorry": Population((7.0, 2.4, 2.6), 9)}
    dataset, unseen = scenes(range(8), fleet), scenes(range(50, 58), fleet)

    def quality(name, **options):
        detector = la.train(dataset, None, tmp_path / name, validation=False, epochs=12, **options)
        result = la.evaluate(unseen, detector.predict(unseen), iou_thresholds=0.5)
        return result.metrics["classes"]["Lorry"]["ap_3d"]

    assert quality("tuned", start=trained / "run") > quality("fresh") + 20


def test_what_stops_it(few, tmp_path, monkeypatch):
    sunk = few.replace(boxes=few.boxes - few.boxes[:, 5:6] * np.eye(7)[2] / 2)
    for dataset, config, message in [
        (sunk, None, "pointless.*\nz: bottom"),
        (few, "kitti", "No label is of a class"),
        (few.replace(points={}), None, "no frame has a sweep"),
        (few.filter(few.frame_codes < 0), None, "no labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            la.train(dataset, config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    monkeypatch.setattr(
        "lidaranchors.detector.network.Dense.forward", lambda own, x: x @ own.weight.T / 0
    )
    with pytest.raises(ValueError, match="not finite at step 1, on frame '00000"):
        la.train(few, None, tmp_path / "run")


def test_frames_are_held_out_by_drive_or_in_runs():
    dataset = la.Dataset([], [], [], ids=list(map(str, range(240))))
    held = frames_to_hold_out(dataset)
    assert held.sum() == 30 and np.diff(held.astype(int)).clip(0).sum() == 3
    drives = np.arange(240) % 12
    held = frames_to_hold_out(dataset.replace(sequences=drives.astype(str)))
    assert held.sum() == 40 and set(drives[held]).isdisjoint(drives[~held])


def test_two_processes(few, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    train = "train", written(few, tmp_path / "data"), "--epochs", 6, "--device", "cpu"
    loopback = "lo0" if os.uname().sysname == "Darwin" else "lo"
    command = (
        *launch,
        f"--master-port={port}",
        "-m",
        "lidaranchors",
        *train,
        "--output",
        tmp_path / "run",
    )
    python(*command, GLOO_SOCKET_IFNAME=loopback)
    assert "processes: 2" in (tmp_path / "run/run.yaml").read_text()
    assert la.Detector.load(tmp_path / "run").config.class_names


def test_the_demo(tmp_path):
    options = "--frames", 8, "--epochs", 2, "--output", tmp_path / "run"
    assert python("demos/train_and_deploy.py", *options).count("3D AP") >= 3
