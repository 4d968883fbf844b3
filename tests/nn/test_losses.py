import numpy as np
import pytest

import lidaranchors as la
from tests.anchors.test_assign import scene
from tests.anchors.test_parts import LAYOUTS, at_cells, some_cells
from tests.twins import shapely_iou, small_config

torch = pytest.importorskip("torch")
nn = pytest.importorskip("lidaranchors.nn")

CAR = np.array([[0.3, 0.2, -0.1, 4, 1.8, 1.6, 0.1]])


def rows_around(grid, targets, error):
    """Return logits of 0.5 at the positives, and the right offsets plus an error."""
    logits = torch.full((1, len(grid), 2), -40.0, dtype=torch.float64)
    logits[0, targets.positive, targets.classes] = 0.5
    return logits, torch.tensor(targets.dense().deltas + error)[None]


def decoded(grid, targets, deltas):
    return la.decode(deltas[0, targets.positive].detach().numpy(), grid.anchors[targets.positive])


def test_the_iou_loss_compares_prediction_and_label():
    grid = la.AnchorGrid(small_config(loss={"iou_weight": 3}))
    targets = grid.assign(CAR, [0])
    output = rows_around(grid, targets, np.array([0.1, 0, 0.2, 0.1, 0, 0, 0.2]))
    boxes = torch.tensor(decoded(grid, targets, output[1]))
    expected = 3 * nn.distance_iou_loss(boxes, torch.tensor(CAR).expand_as(boxes)).mean().item()
    assert expected > 1
    assert nn.anchor_loss(grid, output, [targets])["iou"].item() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(("bins", "error"), [(0, np.pi), (1, np.pi), (2, 0), (3, np.pi), (4, 0)])
def test_a_half_turn_is_free_only_where_the_bins_can_undo_it(bins, error):
    loss = {"box": "l1", "box_weight": 1}
    grid = la.AnchorGrid(small_config(coding={"direction_bins": bins}, loss=loss))
    targets = grid.assign(CAR, [0])
    found = nn.anchor_loss(grid, rows_around(grid, targets, np.eye(7)[6] * np.pi), [targets])
    assert found["box"].item() == pytest.approx(error, abs=1e-6)


def quality_focal(ious):
    chance = 1 / (1 + np.exp(-0.5))
    return (ious - chance) ** 2 * -(ious * np.log(chance) + (1 - ious) * np.log(1 - chance))


def test_iou_aware_scores():
    grid = la.AnchorGrid(small_config(loss={"scores": "quality"}))
    targets = grid.assign(CAR, [0])
    logits, deltas = (part.requires_grad_() for part in rows_around(grid, targets, 0.15))
    found = nn.anchor_loss(grid, (logits, deltas), [targets])["class"]
    ious = shapely_iou(decoded(grid, targets, deltas), CAR, with_height=True)
    assert found.item() == pytest.approx(0.25 * quality_focal(ious).mean(), 1e-4)
    assert torch.autograd.grad(found, deltas, allow_unused=True) == (None,)


def test_iou_aware_centres_and_their_iou_loss():
    grid = la.CenterGrid(small_config(loss={"scores": "quality", "iou_weight": 1}))
    targets = grid.assign(CAR, [0])
    logits = torch.tensor(np.where(targets.heatmap == 1, 0.5, -40))[None]
    codes = torch.tensor(targets.regression + 0.15)[:, :, None, None].expand(-1, -1, *grid.shape)
    box, losses = (
        grid.detect(logits, codes)[0].boxes,
        nn.center_loss(grid, (logits, codes), [targets]),
    )
    ious = shapely_iou(box.double().numpy(), CAR, with_height=True)
    assert losses["class"].item() == pytest.approx(quality_focal(ious).item(), 1e-3)
    expected = nn.distance_iou_loss(box, torch.tensor(CAR).float()).item()
    assert losses["iou"].item() == pytest.approx(expected, 1e-4)


def test_division_by_frame_or_by_batch():
    def box_loss(divide_by):
        grid = la.AnchorGrid(small_config(loss={"divide_by": divide_by, "box": "l1"}))
        targets = [grid.assign(CAR, [0]), grid.assign([], [])]
        output = [part.expand(2, -1, -1) for part in rows_around(grid, targets[0], np.eye(7)[0])]
        return nn.anchor_loss(grid, output, targets)["box"].item(), len(targets[0].positive)

    assert box_loss("frame")[0] == pytest.approx(2 * (1 + 0) / 2)
    loss, count = box_loss("batch")  # an empty frame counts as one positive
    assert loss == pytest.approx(2 * count / (count + 1))


@pytest.mark.parametrize("changes", [*LAYOUTS, {"heads": [["Person"], ["Car"]]}])
def test_sparse_anchor_loss_is_dense_loss_with_the_rest_ignored(rng, changes):
    config = small_config(loss={"scores": "quality", "iou_weight": 1}, **changes)
    head, shapes = nn.AnchorHead(config, 3).double(), config.map_shapes
    features = [torch.tensor(rng.normal(0, 20, (2, 3, *shape))) for shape in shapes]
    cells = [some_cells(rng, 2, shape, 0.6) for shape in shapes]
    targets, thinned = [head.grid.assign(*scene(rng, count, 10)) for count in (9, 3)], []
    masks = [np.zeros((2, m.anchors_per_cell, *m.shape)) for m in head.grid.maps]
    for mask, place in zip(masks, head.grid.maps, strict=True):
        frames, y, x = cells[place.level].T
        mask[frames, :, y, x] = 1
    for frame, own in enumerate(targets):
        is_there = head.grid.gather(masks, np.arange(len(head.grid)), frame)[:, 0] == 1
        columns = (column[is_there[own.positive]] for column in own[1:-1])
        ignored = np.union1d(own.ignored, np.flatnonzero(~is_there))
        thinned.append(la.Targets(own.anchor_count, *columns, ignored))
    sparse = head(list(map(at_cells, features, cells)), list(map(torch.tensor, cells)), 2)
    torch.testing.assert_close(head.loss(sparse, targets), head.loss(head(features), thinned))


def test_sparse_centre_loss(rng):
    head = nn.CenterHead(small_config(heads=[["Person"], ["Car"]]), 3).double()
    features = torch.tensor(rng.normal(0, 20, (2, 3, 24, 32)))
    targets = [head.grid.assign(*scene(rng, count, 10)) for count in (9, 3)]

    def loss_of(cells):
        return head.loss(head(at_cells(features, cells), torch.tensor(cells), 2), targets)

    every = some_cells(rng, 2, (24, 32), share=1)
    torch.testing.assert_close(loss_of(every), head.loss(head(features), targets))
    assert loss_of(every[:0])["total"] == 0
    targets[1] = head.grid.assign([], [])
    alone = head.loss(head(features[:1]), targets[:1])
    torch.testing.assert_close(loss_of(every[every[:, 0] == 0]), alone)


def test_a_loss_that_we_lack_is_refused_when_a_head_is_built():
    from lidaranchors.config import mmdet3d_block

    theirs = mmdet3d_block.block(la.load_config("mmdet3d-kitti-second"))
    theirs["model"]["bbox_head"]["loss_bbox"] = {"type": "RotatedIoU3DLoss"}
    config = la.load_config(theirs)
    assert len(la.AnchorGrid(config).assign(CAR, ["Car"]).positive)
    with pytest.raises(ValueError, match="RotatedIoU3DLoss"):
        nn.AnchorHead(config, 1)
    assert nn.AnchorHead(config.replace(loss=None), 1).weights["box"] == 2
    with pytest.raises(ValueError, match="code_weights has 2 entries, but the code 7"):
        nn.AnchorHead(small_config(loss={"code_weights": [1, 1]}), 1)
