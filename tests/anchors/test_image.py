import numpy as np
import pytest

import lidaranchors as la


def image_boxes(rng, count):
    corners = rng.uniform(0, 200, (count, 2))
    return np.hstack([corners, corners + rng.uniform(10, 90, (count, 2))])


def plain_iou(a, b):
    shared = (
        (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2]))
        .clip(0)
        .prod(2)
    )
    return shared / (
        (a[:, 2:] - a[:, :2]).prod(1)[:, None] + (b[:, 2:] - b[:, :2]).prod(1) - shared
    )


@pytest.mark.parametrize(
    ("name", "size"), [("ssd300", None), ("faster_rcnn", (608, 800)), ("retinanet", (256, 384))]
)
def test_torchvisions_anchors(shared, name, size):
    expected = np.load(shared / "reference/image_anchors.npz")[name]
    np.testing.assert_allclose(la.image_anchors(name, image_size=size), expected, atol=1e-4)


def test_ssd_variants():
    voc, paper = la.image_anchors("ssd300_voc"), la.image_anchors("ssd300_paper")
    assert len(voc) == len(paper) == 8732
    np.testing.assert_allclose(
        [voc[0], paper[-4]], [[-11, -11, 19, 19], [15, 15, 285, 285]], atol=1e-4
    )
    assert paper[0, 2] - paper[0, 0] == pytest.approx(60)


def test_pyramids_and_borders():
    assert len(la.image_anchors(image_size=(256, 256), grids=[32, 16, 8, 4, 2])) == 12_276
    options = {
        "image_size": (40, 60),
        "grids": [(2, 3)],
        "sizes": [10],
        "scales": [1],
        "ratios": [1, 9],
    }
    anchors = la.image_anchors(**options)
    np.testing.assert_allclose(
        anchors[[0, 2, -1]],
        [[5, 5, 15, 15], [25, 5, 35, 15], [48.3333, 15, 51.6667, 45]],
        atol=1e-4,
    )
    assert np.array_equal(la.image_anchors(**options, border="drop"), anchors[::2])
    assert la.image_anchors(**options, border="clip")[-1, 3] == 40
    for arguments, message in [
        (("retinanet",), "image_size"),
        (("yolo", (9, 9)), "preset must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            la.image_anchors(*arguments)


def test_offsets(rng):
    boxes, anchors = image_boxes(rng, 50), image_boxes(rng, 50)
    sides, units = boxes[:, 2:] - boxes[:, :2], anchors[:, 2:] - anchors[:, :2]
    shifts = boxes[:, :2] + sides / 2 - anchors[:, :2] - units / 2
    deltas = la.encode_image(boxes, anchors, weights=(10, 10, 5, 5))
    np.testing.assert_allclose(deltas, np.hstack([10 * shifts / units, 5 * np.log(sides / units)]))
    np.testing.assert_allclose(la.decode_image(deltas, anchors, weights=(10, 10, 5, 5)), boxes)
    assert la.decode_image([[0, 0, 99, 0]], [[-1, 0, 1, 1]])[0, 2] == pytest.approx(62.5)
    with pytest.raises(ValueError, match="anchors, row 0.*negative size"):
        la.encode_image([[0, 0, 1, 1]], [[2, 0, 1, 1]])

    torch = pytest.importorskip("torch")
    for function, given in [(la.encode_image, boxes), (la.decode_image, deltas / 10)]:
        tensor = torch.tensor(given, requires_grad=True)
        np.testing.assert_allclose(function(tensor, anchors).detach(), function(given, anchors))
        assert torch.autograd.gradcheck(function, [tensor, torch.tensor(anchors)], fast_mode=True)


def test_matching_and_nms(rng):
    anchors, boxes = la.image_anchors("retinanet", (256, 256), border="clip"), image_boxes(rng, 8)
    ious = plain_iou(anchors.astype(float), boxes)
    targets = la.assign_boxes(anchors, boxes, range(8), positive_iou=0.5, negative_iou=0.4)
    expected = np.select([ious.max(1) >= 0.5, ious.max(1) >= 0.4], [ious.argmax(1) + 1, -1])
    assert np.array_equal(targets.dense().labels, expected)
    decoded = la.decode_image(targets.deltas, anchors[targets.positive])
    np.testing.assert_allclose(decoded, boxes[targets.box_index], atol=1e-3)
    kept = la.nms(la.from_image_boxes(decoded), targets.iou, 0.9)
    assert sorted(targets.box_index[kept]) == sorted(set(targets.box_index))
    assert la.assign_boxes(anchors, [], []).dense().deltas.shape == (len(anchors), 4)
