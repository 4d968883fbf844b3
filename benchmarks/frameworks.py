"""Inside the frameworks: their own head beside ours."""

import logging
from collections.abc import Iterator

import numpy as np
import torch

import lidaranchors as la

from . import mmdet3d_peer as peer
from .scenes import shared
from .timing import Case

BATCH = 2


def cases(rng: np.random.Generator) -> Iterator[Case]:
    logging.disable(logging.INFO)
    dataset = la.read_dataset(shared("data/kitti_sweeps"), "train")
    frames = [dataset[int(k)] for k in rng.permutation(len(dataset))[:BATCH]]
    yield from _mmdet3d(frames)
    yield from _openpcdet(frames)


def _mmdet3d(frames: list[la.Frame]) -> Iterator[Case]:
    from mmdet3d.structures import Det3DDataSample

    import lidaranchors.integrations.mmdet3d  # noqa: F401

    preset, models = "mmdet3d-kitti-pointpillars", []
    for kind in ("FastAnchor3DHead", "Anchor3DHead"):
        config = peer.model_of(preset)
        config.bbox_head.type = kind
        models.append(peer.MODELS.build(config))
        torch.manual_seed(0)
        models[-1].bbox_head.init_weights()
    models[0].load_state_dict(models[1].state_dict())
    samples = [Det3DDataSample(metainfo=peer.META) for _ in frames]
    for sample, frame in zip(samples, frames, strict=True):
        classes = np.array(la.load_config(preset).class_indices(frame.names))
        sample.gt_instances_3d = peer.instances(frame.boxes[classes >= 0], classes[classes >= 0])
    points = [torch.tensor(frame.points()) for frame in frames]
    batch = models[0].data_preprocessor(
        {"inputs": {"points": points}, "data_samples": samples}, True
    )
    with torch.no_grad():
        (features,) = models[0].extract_feat(batch["inputs"])
        maps = [[own.requires_grad_()] for (own,) in models[0].bbox_head([features])]
    labels, metas = [own.gt_instances_3d for own in samples], [peer.META] * BATCH

    def loss(model):
        total = model.parse_losses(model.bbox_head.loss_by_feat(*maps, labels, metas))[0]
        total.backward()
        return total

    def step(model):
        model.parse_losses(model.train()(**batch, mode="loss"))[0].backward()

    @torch.no_grad()
    def boxes(model):
        return model.bbox_head.predict_by_feat(*maps, batch_input_metas=metas)

    @torch.no_grad()
    def predict(model):
        return model.eval()(**batch, mode="predict")

    torch.testing.assert_close(*map(loss, models), rtol=1e-3, atol=0)
    for name, work in (
        ("targets, loss and backward", loss),
        ("a whole training step", step),
        ("boxes from the maps", boxes),
        ("a whole test step", predict),
    ):
        ours, theirs = (lambda model=model, work=work: work(model) for model in models)
        yield Case(f"MMDetection3D, {name}", ours, {"its own head": theirs})


def _openpcdet(frames: list[la.Frame]) -> Iterator[Case]:
    from tests.frameworks.test_openpcdet import CHECKOUT, STOCK, built

    if not CHECKOUT.is_dir():
        return
    model, config, batch_of = built(CHECKOUT / "tools/cfgs" / STOCK["kitti"])
    from pcdet.models.dense_heads.anchor_head_template import AxisAlignedTargetAssigner

    head, batch = model.dense_head, batch_of(frames)
    batch["gt_boxes"].zero_()  # that helper deals out the classes in turn; these are the real ones
    for rows, frame in zip(batch["gt_boxes"], frames, strict=True):
        classes = np.array(la.load_config("kitti").class_indices(frame.names))
        known = np.c_[frame.boxes, classes + 1][classes >= 0]
        rows[: len(known)] = torch.from_numpy(known)
    own = AxisAlignedTargetAssigner(head.model_cfg, config.CLASS_NAMES, head.box_coder)
    assigners = head.target_assigner, own

    def targets(assigner):
        return assigner.assign_targets(head.anchors, batch["gt_boxes"])["box_cls_labels"]

    def step(assigner):
        head.target_assigner = assigner
        model.train()(dict(batch))[0]["loss"].backward()

    assert torch.ne(*map(targets, assigners)).sum() <= 2  # float32 breaks a rare tie another way
    for name, work in (("dense targets", targets), ("a whole training step", step)):
        ours, theirs = (lambda own=own, work=work: work(own) for own in assigners)
        yield Case(f"OpenPCDet, {name}", ours, {"its own assigner": theirs})
