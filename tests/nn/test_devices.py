"""What a training step asks of its device. `meta` tensors hold no values, so none can be read."""

import numpy as np
import pytest

import lidaranchors as la
from tests.anchors.test_assign import scene
from tests.nn.test_tensors import DEVICES
from tests.twins import small_config

torch = pytest.importorskip("torch")
nn = pytest.importorskip("lidaranchors.nn")
dispatch = pytest.importorskip("torch.utils._python_dispatch")

EVERY_TERM = {"loss": {"scores": "quality", "iou_weight": 1}, "heads": [["Person"], ["Car"]]}
# What PyTorch lists as having no deterministic form on CUDA, or what MPS has lacked.
UNFIT = {"put", "take", "bincount", "histc", "cumsum", "median", "kthvalue", "nll_loss_forward"}


class Watch(dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.transfers, self.names, self.dtypes = 0, set(), set()

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        tensors = torch.utils._pytree.tree_leaves([arguments, result])
        tensors = [own for own in tensors if isinstance(own, torch.Tensor) and own.ndim]
        self.transfers += len({own.device.type for own in tensors}) > 1
        if any(not own.is_cpu for own in tensors):
            self.names.add(function.overloadpacket.__name__.rstrip("_"))
            self.dtypes |= {own.dtype for own in tensors}
        return result


@pytest.fixture(params=["AnchorHead", "CenterHead"])
def make_head(request):
    return lambda **changes: getattr(nn, request.param)(small_config(**changes), 3)


def batch(rng, head, device, counts=(9, 0, 4)):
    features = torch.tensor(rng.normal(0, 20, (len(counts), 3, 24, 32)), dtype=torch.float32)
    return features.to(device), [head.grid.assign(*scene(rng, count, 10)) for count in counts]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("changes", [{}, EVERY_TERM])
def test_a_step_makes_one_transfer_and_reads_nothing_back(rng, make_head, changes, is_sparse):
    head = make_head(**changes).to("meta")
    features, targets = batch(rng, head, "meta")
    cells = torch.empty(50, 3, dtype=torch.int32, device="meta")
    inputs = (features.new_empty(50, 3), cells, 3) if is_sparse else (features,)
    with Watch() as watch:
        head.loss(head(*inputs), targets)["total"].backward()
    assert watch.transfers == 1
    assert "softplus" in watch.names or "log" in watch.names
    assert not watch.names & UNFIT and torch.float64 not in watch.dtypes


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_step_on_a_card_never_waits_and_repeats_exactly(rng, make_head, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    head = make_head(**EVERY_TERM).cuda()
    features, targets = batch(rng, head, "cuda")

    def slopes():
        return torch.autograd.grad(head.loss(head(features), targets)["total"], head.parameters())

    try:
        torch.cuda.set_sync_debug_mode("error")
        slopes()
        torch.cuda.set_sync_debug_mode("default")
        torch.use_deterministic_algorithms(True)
        assert all(map(torch.equal, slopes(), slopes()))
    finally:
        torch.cuda.set_sync_debug_mode("default")
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("changes", [{}, EVERY_TERM])
@pytest.mark.parametrize("joined", [True, False])
def test_the_loss_compiles_whole(rng, make_head, changes, joined, device):
    torch.compiler.reset()
    head = make_head(**changes).to(device)
    compiled = torch.compile(head.loss, fullgraph=True, backend="aot_eager")
    for step, counts in enumerate([(9, 0, 4), (1, 7, 0), (0, 0, 0)][: 1 + 2 * joined]):
        features, targets = batch(rng, head, device, counts)
        with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
            found = compiled(head(features), head.join(targets, device) if joined else targets)
        expected = head.loss(head(features), targets)
        torch.testing.assert_close(found, expected)
        slopes = (torch.autograd.grad(own["total"], head.parameters()) for own in (found, expected))
        torch.testing.assert_close(*slopes, rtol=1e-4, atol=1e-4)


def test_padded_labels_and_tensor_targets_give_the_same_loss(rng, make_head):
    head, (boxes, classes) = make_head(), scene(rng, 5, 10)
    output = head(torch.ones(1, 3, 24, 32))
    padded = torch.tensor(np.r_[np.c_[boxes, classes + 1], np.zeros((3, 8))])[None]
    expected = head.loss(output, [head.grid.assign(boxes, classes)])
    for targets in (padded, head.grid.assign(padded)):
        torch.testing.assert_close(head.loss(output, targets), expected)


def loader_for(rng, head):
    samples = [(torch.ones(3, 24, 32), *scene(rng, count, 10)) for count in (4, 0, 2, 5)]
    return torch.utils.data.DataLoader(samples, 2, collate_fn=nn.Collate(head.grid))


def test_lightning_trains(rng, make_head):
    lightning = pytest.importorskip("lightning")

    class Detector(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = make_head()

        def training_step(self, batch):
            losses.append(self.head.loss(self.head(batch[0]), batch[1])["total"])
            return losses[-1]

        def predict_step(self, batch):
            return self.head.detect(self.head(batch[0]))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.001)

    model, losses = Detector(), []
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=2, barebones=True)
    trainer.fit(model, loader_for(rng, model.head))
    assert len(losses) == 4 and losses[2] < losses[0]
    assert isinstance(trainer.predict(model, loader_for(rng, model.head))[0][0], la.Detections)


def test_accelerate_passes_targets_through(rng, make_head):
    accelerator, head = pytest.importorskip("accelerate").Accelerator(cpu=True), make_head()
    loader = loader_for(rng, head)
    for (features, targets), (_, plain) in zip(accelerator.prepare(loader), loader, strict=True):
        assert head.loss(head(features), targets) == head.loss(head(features), plain)


def test_a_card_that_numba_cannot_use_leaves_the_work_to_the_host(monkeypatch):
    from lidaranchors.boxes import devices, gpu

    def refuse(device):
        raise OSError("the driver is too old\nand more")

    monkeypatch.setattr(devices.importlib.util, "find_spec", lambda name: True)
    monkeypatch.setattr(gpu, "try_out", refuse)
    with pytest.warns(UserWarning, match="the host does their work: the driver is too old$"):
        assert not devices._runs_kernels.__wrapped__("cuda:0")
