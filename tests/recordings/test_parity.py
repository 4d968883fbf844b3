"""Against the real frameworks, as `record.py` recorded them on simulated scenes."""

from pathlib import Path

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.config import openpcdet_block
from tests.nn.test_tensors import DEVICES
from tests.recordings.scenes import (
    ANCHOR_PRESETS,
    CENTRE_PRESETS,
    FRAMES,
    digest,
    grid_of,
    network_output,
)
from tests.twins import angle_gap

torch = pytest.importorskip("torch")
nn = pytest.importorskip("lidaranchors.nn")


def load(name):
    return dict(np.load(Path(__file__).with_name(f"{name}.npz")))


def assign(grid, recording, frame):
    return grid.assign(recording[f"{frame}/boxes"], recording[f"{frame}/classes"])


def assert_same_labels(grid, recording, frame):
    labels = assign(grid, recording, frame).dense().labels
    rows = np.flatnonzero(labels)
    np.testing.assert_array_equal(np.c_[rows, labels[rows]], recording[f"{frame}/labels"])


@pytest.mark.parametrize("preset", ANCHOR_PRESETS)
def test_targets(preset):
    grid, recording = grid_of(preset), load(preset)
    assert [len(recording[f"{k}/boxes"]) for k in range(FRAMES)][1:] == [0, 2]
    for frame in range(FRAMES):
        assert_same_labels(grid, recording, frame)


def test_atss():
    theirs = openpcdet_block.block(la.load_config("openpcdet-kitti-second"))
    theirs["MODEL"]["DENSE_HEAD"]["TARGET_ASSIGNER_CONFIG"].update(NAME="ATSS", TOPK=18)
    for frame in range(2):
        assert_same_labels(la.AnchorGrid(theirs), load("openpcdet-atss"), frame)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("preset", ANCHOR_PRESETS + CENTRE_PRESETS)
def test_losses_gradients_and_detections(preset, device):
    grid, recording = grid_of(preset), load(preset)
    output = [
        [torch.tensor(own, device=device, requires_grad=True) for own in maps]
        for maps in network_output(grid, recording["hot"])
    ]
    head = (nn.CenterHead if preset in CENTRE_PRESETS else nn.AnchorHead)(preset, 1)
    losses = head.loss(output, [assign(grid, recording, frame) for frame in range(FRAMES)])
    expected = {
        key[5:]: float(value) for key, value in recording.items() if key.startswith("loss/")
    }
    assert {key: value.item() for key, value in losses.items()} == pytest.approx(expected, rel=1e-5)

    losses["total"].backward()
    for quantity, maps in enumerate(output):
        # OpenPCDet's anchors stand up to 8 micrometres off their places, and codes follow them.
        slack = 1e-5 if quantity == 1 and preset.startswith("openpcdet") else 1e-6
        for index, own in enumerate(maps):
            name, gradient = f"gradient/{quantity}/{index}", own.grad.cpu().numpy()
            found = gradient.flat[recording[f"{name}/places"]]
            np.testing.assert_allclose(found, recording[f"{name}/values"], rtol=1e-5, atol=slack)
            sums = recording[f"{name}/digest"]
            assert (np.abs(digest(gradient) - sums) <= 1e-5 * sums[0] + slack).all()

    for frame, found in enumerate(head.detect(output)):
        theirs, boxes = recording[f"{frame}/found"], found.boxes.cpu().numpy()
        assert found.classes.tolist() == theirs[:, -1].tolist()
        np.testing.assert_allclose(found.scores.cpu(), theirs[:, -2], atol=1e-5)
        np.testing.assert_allclose(np.delete(boxes - theirs[:, :-2], 6, axis=1), 0, atol=1e-3)
        assert angle_gap(boxes[:, 6], theirs[:, 6]).max(initial=0) < 1e-3
