import numpy as np
import pytest

import lidaranchors as la
from tests.twins import angle_gap, every_iou, random_boxes


@pytest.fixture
def scene(rng):
    boxes, source = random_boxes(rng, 12, 12, (2, 5)), rng.integers(0, 12, 900)
    return la.decode(rng.normal(0, 0.13, (900, 7)), boxes[source]), boxes, np.arange(12) % 3


def test_equals_a_dense_matrix(scene, rng):
    proposals, boxes, classes = scene
    own = rng.integers(0, 3, 900)
    ious = every_iou(proposals, boxes, la.iou_3d) * (own[:, None] == classes)
    targets = la.assign_boxes(*scene, positive_iou=0.55, negative_iou=0.4, proposal_classes=own)
    assert np.array_equal(
        targets.dense().labels, np.select([ious.max(1) >= 0.55, ious.max(1) >= 0.4], [own + 1, -1])
    )
    decoded = la.decode(targets.deltas, proposals[targets.positive], local=True)
    np.testing.assert_allclose(decoded[:, :6], boxes[targets.box_index, :6], atol=1e-5)
    assert angle_gap(decoded[:, 6], boxes[targets.box_index, 6]).max() < 1e-5


def test_offsets_are_in_the_proposals_frame():
    deltas = la.encode(
        [[0, 5, 0, 4, 3, 1, np.pi / 2 + 6]], [[0, 0, 0, 4, 3, 1, np.pi / 2]], local=True
    )
    np.testing.assert_allclose(deltas, [[1, 0, 0, 0, 0, 0, 6 - 2 * np.pi]], atol=1e-12)


def test_forcing_gives_each_label_its_own():
    box, near = [0, 0, 0, 4, 2, 1, 0], [[3, 0, 0, 4, 2, 1, 0], [3.5, 0, 0, 4, 2, 1, 0]]
    assert len(la.assign_boxes(near, [box] * 2, [0, 0]).positive) == 0
    assert la.assign_boxes(near, [box] * 2, [0, 0], force_best=True).box_index.tolist() == [0, 1]


@pytest.mark.parametrize(("threshold", "sample"), [(0.5, 128), (0.8, 128), (0.5, 5000)])
def test_sampling_is_balanced_and_seeded(scene, threshold, sample):
    def labels(**options):
        return la.assign_boxes(*scene, positive_iou=threshold, **options).dense().labels

    every, some = labels(), labels(sample=sample, positive_share=0.25)
    assert (some > 0).sum() == min(sample // 4, (every > 0).sum())
    assert (some >= 0).sum() == min(sample, 900) and np.array_equal(
        some[some >= 0], every[some >= 0]
    )
    assert np.array_equal(labels(sample=64), labels(sample=64))
    assert not np.array_equal(labels(sample=64), labels(sample=64, seed=1))


def test_cascade(scene):
    def halfway(stage, proposals):
        return la.decode(targets.dense().deltas / 2, proposals, local=True)

    lowest = []
    for proposals, targets in la.assign_cascade(*scene, halfway):
        assert np.array_equal(
            targets.iou, la.iou_3d(proposals, scene[1]).max(1)[targets.positive].astype("f4")
        )
        lowest.append((targets.iou.min(), len(targets.positive)))
    assert all(iou >= least for (iou, _), least in zip(lowest, (0.5, 0.6, 0.7), strict=True))
    assert lowest[2][1] > 0.9 * lowest[0][1]
