"""Against output recorded from OpenPCDet and MMDetection3D themselves."""

import numpy as np
import pytest

import lidaranchors as la
from tests.config.frameworks import FILES
from tests.twins import angle_gap, as_maps


@pytest.fixture(scope="module", params=FILES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def recording(shared, name):
    return dict(np.load(shared / f"reference/{name}.npz"))


@pytest.fixture(scope="module", params=["preset", "their file"])
def grid(request, shared, name):
    is_preset = request.param == "preset"
    return la.AnchorGrid(name if is_preset else shared / "reference/configs" / FILES[name])


def frames(recording):
    for k in range(recording["frames"]):
        yield {key[2:]: value for key, value in recording.items() if key.startswith(f"{k}/")}


def test_anchors(grid, recording):
    assert len(grid) == recording["anchor_count"]
    assert grid.config.class_names == recording["class_names"].tolist()
    np.testing.assert_allclose(
        grid.anchors[recording["anchor_rows"]], recording["anchors"], atol=1e-4
    )


def test_targets(grid, recording):
    for frame in frames(recording):
        targets = grid.assign(frame["boxes"], frame["classes"])
        ours, theirs = (
            ~np.isin(p, frame["undecided"]) for p in (targets.positive, frame["positive"])
        )
        assert np.array_equal(targets.positive[ours], frame["positive"][theirs])
        assert np.array_equal(targets.classes[ours], frame["positive_classes"][theirs])
        np.testing.assert_allclose(targets.deltas[ours], frame["deltas"][theirs], atol=1e-4)
        if "direction" in frame:
            assert np.array_equal(targets.direction[ours], frame["direction"][theirs])
        assert set(targets.ignored) ^ set(frame["ignored"]) <= set(frame["undecided"])


def test_detections(grid, recording):
    for frame in frames(recording):
        rows = []
        for key, elsewhere in [("class_logits", -10), ("box_deltas", 0), ("direction_logits", 0)]:
            if key in frame:
                rows.append(np.full((1, len(grid), frame[key].shape[1]), elsewhere, np.float32))
                rows[-1][0, frame["rows"]] = frame[key]
        maps = [as_maps(grid, part) for part in rows]
        maps[0] = [as_maps(grid, rows[0][..., m.classes])[k] for k, m in enumerate(grid.maps)]
        for (found,) in (grid.detect(*rows), grid.detect(*maps)):
            boxes = frame["detected_boxes"]
            assert np.array_equal(found.classes, frame["detected_classes"])
            np.testing.assert_allclose(found.scores, frame["detected_scores"], atol=1e-5)
            np.testing.assert_allclose(np.delete(found.boxes - boxes, 6, axis=1), 0, atol=1e-3)
            assert angle_gap(found.boxes[:, 6], boxes[:, 6]).max() < 1e-3
