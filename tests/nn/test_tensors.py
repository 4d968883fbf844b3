import numpy as np
import pytest

import lidaranchors as la
from tests.anchors.test_detect import noisy_output
from tests.twins import as_maps, random_boxes, small_config

torch = pytest.importorskip("torch")

CALLS = {
    "iou_bev": la.iou_bev,
    "iou_3d paired": lambda a, b: la.iou_3d(a, b, paired=True),
    "iou_bev paired": lambda a, b: la.iou_bev(a, b, paired=True),
    "encode": la.encode,
    "encode sincos": lambda a, b: la.encode(a, b[:, :7], sincos=True),
    "decode": lambda a, b: la.decode(a / 8, b),
    "decode sincos": lambda a, b: la.decode(a / 8, b, sincos=True, direction=[0, 1] * 10),
    "encode local": lambda a, b: la.encode(a, b, local=True),
    "decode local": lambda a, b: la.decode(a / 8, b, local=True),
    "corners": lambda a, b: la.corners(a),
    "convert_boxes": lambda a, b: la.convert_boxes(a, target="mmdet3d_0x"),
    "encode_direction": la.encode_direction,
    "nms": lambda a, b: la.nms(a, b[:, 0], 0.1),
    "soft_nms": lambda a, b: la.soft_nms(a, b[:, 3])[1],
    "points_in_boxes": la.points_in_boxes,
    "count_points": la.count_points,
    "assign": lambda a, b: la.AnchorGrid(small_config()).assign(a, [0] * 20).dense().deltas,
}
DIFFERENTIABLE = [
    name
    for name in CALLS
    if name.split()[0] in ("encode", "decode", "corners", "convert_boxes") or "paired" in name
]
DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")],
    ),
]


@pytest.fixture
def pair(rng):
    return [torch.tensor(np.c_[random_boxes(rng, 20, 3), rng.normal(size=(20, 2))]) for _ in "ab"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", CALLS)
def test_tensors_give_what_arrays_give(pair, name, device):
    for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
        for needs_gradient in (False, True):
            given = [t.to(device, dtype, copy=True).requires_grad_(needs_gradient) for t in pair]
            arrays = [
                t.detach().cpu().to(torch.promote_types(dtype, torch.float32)).numpy().copy()
                for t in given
            ]
            found, expected = CALLS[name](*given), CALLS[name](*arrays)
            assert found.device.type == device and found.numpy(force=True).dtype == expected.dtype
            assert found.requires_grad == (needs_gradient and name in DIFFERENTIABLE)
            np.testing.assert_allclose(found.numpy(force=True), expected, atol=1e-6, rtol=1e-6)
            assert np.array_equal(given[0].double().numpy(force=True), arrays[0])


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(pair, name):
    assert torch.autograd.gradcheck(CALLS[name], [t.requires_grad_() for t in pair], fast_mode=True)


@pytest.mark.parametrize("yaw", [0.0, 0.7])
def test_gradcheck_of_parallel_and_square_boxes(yaw):
    a = torch.tensor([[0, 0, 0, 4, 2, 2, yaw]] * 3, dtype=torch.float64)
    b = torch.tensor(
        [[1.3, 0.9, 0.3, 3, 2.2, 2, yaw + k * np.pi / 2] for k in range(3)], dtype=torch.float64
    )
    assert torch.autograd.gradcheck(
        CALLS["iou_3d paired"], [a.requires_grad_(), b.requires_grad_()]
    )


@pytest.mark.parametrize("function", [la.iou_bev, la.iou_3d])
def test_the_kernels_slopes_are_those_of_autograd_on_the_formula(rng, function):
    from lidaranchors.boxes.tensors import paired_iou

    pair = [torch.tensor(random_boxes(rng, 501, 3), requires_grad=True) for _ in range(2)]
    weights = torch.tensor(rng.normal(size=501))
    ours = torch.autograd.grad(function(*pair, paired=True), pair, weights)
    theirs = torch.autograd.grad(paired_iou(*pair, function is la.iou_3d), pair, weights)
    torch.testing.assert_close(ours, theirs, atol=1e-10, rtol=0)
    (at_best,) = torch.autograd.grad(
        function(pair[0], pair[0].detach(), paired=True).sum(), pair[0]
    )
    assert at_best.abs().max() < 1e-9


def test_reference_pairs_have_exact_values_and_tame_gradients(shared):
    pairs = np.load(shared / "reference/iou_pairs.npz")
    a, b = (torch.tensor(pairs[key], requires_grad=True) for key in "ab")
    found = la.iou_3d(a, b, paired=True)
    found.sum().backward()
    assert np.abs(found.detach().numpy() - pairs["iou_3d"]).max() < 1e-9
    slopes = torch.cat([a.grad, b.grad], dim=1)
    assert slopes.isfinite().all() and slopes[pairs["family"] != "slivers"].abs().max() < 100


@pytest.mark.parametrize(
    "other",
    [
        [0, 0, 0, 4, 2, 1, 0],
        [1, 0, 0, 4, 2, 1, 0],
        [4, 0, 0, 4, 2, 1, 0],
        [9, 9, 0, 4, 2, 1, 1],
        [0] * 7,
    ],
)
def test_losses_have_finite_gradients_and_lead_home(other):
    from lidaranchors.nn import distance_iou_loss, iou_loss

    target, box = (
        torch.tensor([[0.0, 0, 0, 4, 2, 1, 0]]),
        torch.tensor([other], dtype=torch.float32, requires_grad=True),
    )
    for loss in (iou_loss, distance_iou_loss):
        (slope,) = torch.autograd.grad(loss(box, target).sum(), box)
        assert slope.abs().max() < 10
    assert (slope[0, 0] > 0) == (other[0] > 0) or other[0] == 0


def test_distance_iou_by_hand():
    from lidaranchors.nn import distance_iou_loss

    a, b = torch.tensor([[0.0, 0, 0, 4, 2, 1, 0]]), torch.tensor([[1.0, 0, 0, 4, 2, 1, 0]])
    assert distance_iou_loss(a, b).item() == pytest.approx(0.4 + 1 / 30)
    assert distance_iou_loss(a, b, bev=True).item() == pytest.approx(0.4 + 1 / 29)


def test_bad_tensors_are_named():
    bad = torch.ones(3, 7)
    bad[2, 4] = -1
    with pytest.raises(ValueError, match="b, row 2, column 4"):
        la.iou_bev(torch.ones(3, 7, requires_grad=True), bad, paired=True)


class Remote(torch.Tensor):
    """Stands in for a tensor on a card, and records what crosses to the host."""

    is_cpu, crossed = False, []

    def numpy(self, force=False):
        Remote.crossed.append(self.numel())
        return self.as_subclass(torch.Tensor).numpy(force=force)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("candidates", ["best_class", "every_class"])
@pytest.mark.parametrize("rules", [{"first": "top_k"}, {"nms_across_classes": True}, {}])
@pytest.mark.parametrize(
    "layout",
    [
        {"stride": [2, 4], "region": [[-8, 0], [8, -6], [8, 6]]},
        {"row_order": "by_anchor", "heads": [["Person"], ["Car"]]},
    ],
)
def test_detect_selects_on_the_device(rng, device, candidates, rules, layout):
    detection = {"candidates": candidates, "top_k": 20, "score_threshold": 0.001, **rules}
    grid = la.AnchorGrid(small_config(detection=detection, **layout))
    rows = [torch.tensor(part).bfloat16() for part in noisy_output(rng, grid, 2)]
    expected = grid.detect(*rows)
    maps = [
        [torch.tensor(m).bfloat16() for m in as_maps(grid, part.float().numpy())] for part in rows
    ]

    def send(tensor):
        return tensor.as_subclass(Remote) if device == "cpu" else tensor.to(device)

    Remote.crossed.clear()
    for given in ([send(part) for part in rows], [[send(m) for m in part] for part in maps]):
        for found, wanted in zip(grid.detect(*given), expected, strict=True):
            assert found.boxes.device.type == device and torch.equal(
                found.boxes.cpu(), wanted.boxes
            )
    # One transfer a call: a sample, and 13 numbers for top-k rows of 2 frames, maps and classes,
    # with room for ties.
    assert len(Remote.crossed) <= 2 and max(Remote.crossed, default=0) <= 256 + 13 * 8 * 24
    rows[0][1, 99, 0] = torch.nan
    with pytest.raises(ValueError, match="frame 1, row 99"):
        grid.detect(*map(send, rows))


def test_detect_reads_cpu_maps_in_place():
    import tracemalloc

    grid = la.AnchorGrid("kitti")
    for form in (torch.contiguous_format, torch.channels_last):
        maps = [
            torch.full((1, 6 * k, 248, 216), -9.0).contiguous(memory_format=form) for k in (3, 7, 2)
        ]
        grid.detect(*maps)
        tracemalloc.start()
        (found,) = grid.detect(*(part.requires_grad_() for part in maps))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 500_000 and isinstance(found.boxes, torch.Tensor)
