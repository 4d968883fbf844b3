"""Files of each released format open, whole. Never edit the samples: add new ones."""

from pathlib import Path

import numpy as np
import pytest

import lidaranchors as la

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("name", ["boxes.csv", "boxes.tsv", "boxes.parquet"])
def test_tables(name):
    dataset = la.read_dataset(STORED / "table-1" / name)
    assert dataset.ids == ["007", "#empty", "log/1"] and dataset.starts.tolist() == [0, 2, 2, 3]
    assert dataset.names.tolist() == ["Car", '=A1, "B"', "vélo"]
    assert np.array_equal(dataset.boxes, np.arange(30).reshape(3, 10) / 8)
    assert dataset.scores.tolist() == [0.25, 0.5, 187]


def test_config_format_1():
    config = la.load_config(STORED / "config-1/anchors.yaml")
    assert config == la.load_config(STORED / "config-1/anchors.json")
    assert len(la.AnchorGrid(config)) == 327_680 and config.coding.yaw == "sincos"
    assert config.classes["bus"].sizes == ((10.5, 2.94, 3.47),)


def test_dataset_format_1():
    (frame,) = la.read_dataset(STORED / "dataset-1")
    np.testing.assert_allclose(frame.boxes, [[10, 2, -1, 4, 2, 1.5, np.radians(60)]])
    assert (frame.names.tolist(), frame.track_ids.tolist()) == (["Car"], ["7"])
    assert frame.points().tolist() == [[1, 2, 3, 9]]
    assert frame.in_labelled_area([[1, 0, 0], [-1, 0, 0]]).tolist() == [True, False]


@pytest.mark.parametrize("name", ["trained", "trained.onnx", "imported", "imported.onnx"])
def test_runs_and_exported_models_of_format_1(name):
    folder = STORED / "run-1"
    found = la.Detector.load(folder / name, device="cpu")(np.load(folder / "sweep.npy"))
    rows = np.c_[found.boxes, found.scores, found.classes]
    for then in np.load((folder / name).with_suffix(".npy")):
        assert np.abs(rows - then).max(axis=1).min() < 2e-3
