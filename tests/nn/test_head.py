import os

import numpy as np
import pytest

import lidaranchors as la
from tests.anchors.test_assign import scene
from tests.nn.test_tensors import DEVICES
from tests.processes import python
from tests.twins import small_config

torch = pytest.importorskip("torch")
nn = pytest.importorskip("lidaranchors.nn")
functional = torch.nn.functional


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def as_rows(grid, maps):
    parts = []
    for place, values in zip(grid.maps, maps, strict=True):
        split = values.unflatten(1, (place.anchors_per_cell, -1))
        order = (0, 3, 4, 1, 2) if grid.config.row_order == "by_cell" else (0, 1, 3, 4, 2)
        parts.append(split.permute(order).flatten(1, 3))
    return parts


def dense_loss(grid, output, targets):
    dense = [
        torch.tensor(np.stack(part)) for part in zip(*(t.dense() for t in targets), strict=True)
    ]
    labels, deltas, direction = (part.to(output.box_deltas[0].device) for part in dense)
    total = 0
    for place, logits in zip(grid.maps, as_rows(grid, output.class_logits), strict=True):
        own = labels[:, place.rows, None]
        truth = (own == own.new_tensor(place.classes) + 1).double()
        miss = (truth - logits.sigmoid()).abs()
        entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        total += ((0.75 - 0.5 * truth) * miss**2 * entropy * (own >= 0)).sum()
    p, t = (
        torch.cat(as_rows(grid, output.box_deltas), dim=1)[labels > 0],
        deltas[labels > 0].double(),
    )
    if output.direction_logits:
        turns = torch.cat(as_rows(grid, output.direction_logits), dim=1)[labels > 0]
        total += 0.2 * functional.cross_entropy(turns, direction[labels > 0], reduction="sum")
        p, t = (
            torch.cat([p[:, :6], p[:, 6:].sin() * t[:, 6:].cos()], 1),
            torch.cat([t[:, :6], p[:, 6:].cos() * t[:, 6:].sin()], 1),
        )
    total += 2 * functional.smooth_l1_loss(p, t, beta=1 / 9, reduction="sum")
    return total / (labels > 0).sum(dim=1).clamp(min=1).sum()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"stride": [2, 4]},
        {
            "row_order": "by_anchor",
            "heads": [["Person"], ["Car"]],
            "coding": {"yaw": "sincos", "direction_bins": 0},
        },
    ],
)
def test_loss_equals_a_dense_twin(rng, changes, device):
    head = nn.AnchorHead(small_config(**changes), 3).to(device, torch.float64)
    features = [
        (900 * torch.randn(3, 3, *shape)).double().to(device)
        for shape in head.grid.config.map_shapes
    ]
    targets = [head.grid.assign(*scene(rng, count, 12)) for count in (9, 0, 4)]
    output = head(features)
    found, expected = head.loss(output, targets)["total"], dense_loss(head.grid, output, targets)
    torch.testing.assert_close(found, expected)
    slopes = (
        torch.autograd.grad(loss, [*head.parameters()], retain_graph=True)
        for loss in (found, expected)
    )
    torch.testing.assert_close(*slopes)
    assert len(head.detect(output)) == 3


def test_gradcheck_with_the_iou_loss(rng):
    head = nn.AnchorHead(small_config(stride=8), 2, weights={"iou": 1})
    targets = [head.grid.assign(*map(torch.tensor, scene(rng, 4, 10)))]
    maps = [
        (0.2 * torch.randn(1, 6 * k, 6, 8, dtype=torch.float64)).requires_grad_() for k in (2, 7, 2)
    ]
    assert torch.autograd.gradcheck(
        lambda *m: tuple(head.loss(nn.HeadOutput(*([x] for x in m)), targets).values()),
        maps,
        fast_mode=True,
    )


def test_autocast_and_mistakes(rng):
    head = nn.AnchorHead(small_config(), 4)
    targets = [head.grid.assign(*scene(rng, 4, 10))]
    with torch.autocast("cpu", torch.bfloat16):
        loss = head.loss(head(torch.randn(1, 4, 24, 32)), targets)["total"]
    loss.backward()
    assert loss.dtype == torch.float32 and all(p.grad.isfinite().all() for p in head.parameters())
    with pytest.raises(ValueError, match=r"\(32, 24\).*\(24, 32\)"):
        head(torch.randn(1, 4, 32, 24))
    mixed = [head.grid.assign([[0, 0, 0, 4, 2, 1, 0, 5, 5]], [0]), head.grid.assign([], [])]
    assert head.loss(head(torch.randn(2, 4, 24, 32)), mixed)["total"].isfinite()
    with pytest.raises(ValueError, match="of 2 frames"):
        head.loss(head(torch.randn(2, 4, 24, 32)), targets)


def test_training_steps_from_a_forked_loader(rng):
    head = nn.AnchorHead(small_config(), 4)
    la.iou_bev(*[scene(rng, 2000, 50)[0]] * 2)  # the parent has used its threads
    samples = [(torch.randn(4, 24, 32), *map(torch.tensor, scene(rng, 5, 10)))] * 12
    loader = torch.utils.data.DataLoader(
        samples,
        2,
        num_workers=1,
        collate_fn=nn.Collate(head.grid),
        multiprocessing_context="fork",
        timeout=300,
    )
    optimiser, losses = torch.optim.SGD(head.parameters(), 0.02), []
    for features, targets in loader:
        optimiser.zero_grad()
        losses.append(head.loss(head(features), targets)["total"])
        losses[-1].backward()
        optimiser.step()
    assert len(losses) == 6 and losses[-1] < 0.98 * losses[0]


def test_two_process_distributed_training(tmp_path):
    loopback = "lo0" if os.uname().sysname == "Darwin" else "lo"
    assert (
        python("-m", "tests.nn.distributed", tmp_path / "store", GLOO_SOCKET_IFNAME=loopback)
        == "agreed\n"
    )


def test_the_demo_learns():
    assert float(python("demos/own_backbone.py", 200).split("Car: BEV AP ")[1].split()[0]) > 50
