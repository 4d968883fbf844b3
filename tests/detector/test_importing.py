"""A checkpoint of OpenPCDet's, as `record_checkpoint.py` recorded it."""

import os
import shutil

import numpy as np
import pytest
import yaml

import lidaranchors as la
from tests.processes import ROOT

from .conftest import scenes

torch = pytest.importorskip("torch")
RECORDED = ROOT / "tests/recordings/openpcdet-checkpoint"
CHECKPOINT, CONFIG = RECORDED / "model.pth", RECORDED / "config.yaml"


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    la.import_checkpoint(CHECKPOINT, CONFIG, folder := tmp_path_factory.mktemp("imported") / "run")
    return folder


@pytest.fixture
def weights():
    return torch.load(CHECKPOINT, weights_only=False)["model_state"]


def test_it_gives_their_boxes_also_once_exported(run, tmp_path):
    from tests.frameworks.networks import assert_same_boxes

    command = "import", CHECKPOINT, "--config", CONFIG, "--output", tmp_path / "run"
    assert "sweeps of 4 columns" in run(*command)[2]
    assert "holds a run already" in run(*command)[2] and run(*command, "--force")[0] == 0
    assert run("export", tmp_path / "run", "--output", tmp_path / "model.onnx")[0] == 0
    theirs, points = np.load(RECORDED / "found.npy"), la.simulate_scene(3).points()
    for name in ("run", "model.onnx"):
        detector = la.Detector.load(tmp_path / name)
        assert_same_boxes(detector(points), theirs[:, :7], theirs[:, 7], theirs[:, 8])
        assert len(detector(points[:0])) == len(detector([[-9, 0, 0, 0]])) == 0
        assert detector([[9, 0, -1, 0]]).boxes.shape[1] == 7
        with pytest.raises(ValueError, match="3 columns a point, but the model was trained on 4"):
            detector(points[:, :3])


def test_fine_tuning_on_other_classes_and_another_range(imported, tmp_path):
    unseen = scenes(range(50, 56))
    detector = la.train(
        scenes(range(16)), None, tmp_path, start=imported, epochs=120, validation=False
    )
    assert detector.config.voxel_size[:2] == (0.16, 0.16) and len(detector.config.classes) == 2
    found = la.Detector.load(tmp_path).predict(unseen)
    assert (
        la.evaluate(unseen, found, iou_thresholds=0.25).metrics["mean"]["ap_bev"] > 20
    )  # it was random, and has eight channels


def test_fine_tuning_starts_from_every_weight(imported, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda _: None)
    frames = [la.simulate_scene(seed, x_range=(4, 24), y_range=(-9, 9)) for seed in range(2)]
    tuned = la.train(frames, None, tmp_path, start=imported, epochs=1, validation=False)
    before, after = (own.engine.network for own in (la.Detector.load(imported), tuned))
    torch.testing.assert_close(dict(after.named_parameters()), dict(before.named_parameters()))
    with pytest.raises(ValueError, match="was imported"):
        la.train(frames, None, imported, resume=True)


class Runs:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("is_zip", [True, False])
def test_no_code_is_run(weights, tmp_path, is_zip):
    marker = tmp_path / "ran"
    for call in ((os.mkdir, (str(marker),)), (shutil.copy, (str(CONFIG), str(marker)))):
        content = {"model_state": weights, "meta": Runs(*call)}
        torch.save(content, tmp_path / "m.pth", _use_new_zipfile_serialization=is_zip)
        try:
            la.import_checkpoint(tmp_path / "m.pth", CONFIG, tmp_path / "run", overwrite=True)
        except ValueError as error:
            assert "tensors and plain values" in str(error)
        assert not marker.exists()


def test_what_does_not_fit_is_refused(weights, tmp_path):
    def refused(message, state=weights, config=CONFIG):
        torch.save(state, tmp_path / "m.pth")
        with pytest.raises(ValueError, match=message):
            la.import_checkpoint(tmp_path / "m.pth", config, tmp_path / "run")
        assert not (tmp_path / "run").exists()

    refused("holds no model_state", [1, 2])
    refused("'roi_head.weight' is no part", weights | {"roi_head.weight": torch.ones(2)})
    refused("it has no vfe", {k: v for k, v in weights.items() if not k.startswith("vfe")})
    refused("not finite", weights | {"dense_head.conv_cls.bias": torch.full((18,), torch.nan)})
    refused("the framework's own config", config="kitti")
    for part, key, value, message in (
        ("VFE", "NAME", "MeanVFE", "VFE.NAME is 'MeanVFE'"),
        ("BACKBONE_2D", "LAYER_STRIDES", [1, 2, 2], "does not fit the config"),
        ("DENSE_HEAD", "NUM_DIR_BINS", 4, "does not fit the config: size mismatch"),
    ):
        config = yaml.safe_load(CONFIG.read_text())
        config["MODEL"][part][key] = value
        refused(message, config=config)
    (tmp_path / "cut.pth").write_bytes(CHECKPOINT.read_bytes()[:9000])
    with pytest.raises(ValueError, match="not a whole PyTorch checkpoint"):
        la.import_checkpoint(tmp_path / "cut.pth", CONFIG, tmp_path / "run")
