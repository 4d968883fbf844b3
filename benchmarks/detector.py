"""The whole detector, beside PointPillars."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import lidaranchors as la
from lidaranchors.detector.learner import Learner
from lidaranchors.detector.loop import start_fabric
from lidaranchors.detector.runs import Run
from lidaranchors.detector.samples import Batches

from . import mmdet3d_peer as peer
from .scenes import shared
from .timing import Case, in_turn

EPOCHS = 20  # a network's work depends on how many boxes it proposes, so it must have learnt


def cases(rng: np.random.Generator) -> Iterator[Case]:
    from mmdet3d.structures import Det3DDataSample

    model = peer.MODELS.build(peer.model_of("mmdet3d-kitti-pointpillars"))
    optimiser = torch.optim.AdamW(model.parameters(), 1e-5)

    def prepared(clouds, labels=None):
        samples = [Det3DDataSample(metainfo=peer.META) for _ in clouds]
        for sample, own in zip(samples, labels or (), strict=False):
            sample.gt_instances_3d = own
        given = {"inputs": {"points": list(map(torch.from_numpy, clouds))}, "data_samples": samples}
        return model.data_preprocessor(given, labels is not None)

    @torch.no_grad()
    def their_boxes(points):
        return model.eval()(**prepared([points]), mode="predict")

    def their_step(batch):
        known = [
            (own.boxes[own.classes >= 0], own.classes[own.classes >= 0]) for own in batch.samples
        ]
        given = prepared(
            [own.points for own in batch.samples], [peer.instances(*own) for own in known]
        )
        optimiser.zero_grad()
        sum(sum(parts) for parts in model.train()(**given, mode="loss").values()).backward()
        optimiser.step()

    train, val = (la.read_dataset(shared("data/kitti_sweeps"), split) for split in ("train", "val"))
    cropped = [val[int(k)].points() for k in rng.permutation(len(val))[:12]]
    full = [frame.points() for frame in la.read_dataset(shared("data/kitti")) if frame.has_points]
    full = [points for points in full if len(points) > 100_000]
    with tempfile.TemporaryDirectory() as name:
        folder, config = Path(name), la.load_config("mmdet3d-kitti-pointpillars")
        config = config.replace(detection=None)
        detector = la.train(
            train, config, folder / "run", validation=False, epochs=EPOCHS, device="cpu"
        )
        # The peer is another network, so there is no result to share. Ours must find the cars.
        scored = la.evaluate(val, detector.predict(val), iou_thresholds=0.5)
        assert scored.metrics["classes"]["Car"]["ap_bev"] > 50
        detector.export(folder / "model.onnx")
        for form, ours in (("a run", detector), ("ONNX", la.Detector.load(folder / "model.onnx"))):
            for size, clouds in (("18,000", cropped), ("120,000", full)):
                theirs = {"MMDetection3D": in_turn(their_boxes, clouds)}
                target = 50 if clouds is cropped else None
                yield Case(
                    f"Sweep to boxes, {size} points, {form}", in_turn(ours, clouds), theirs, target
                )

        around = config.replace(range={"x": [-69.12, 69.12], "y": [-69.12, 69.12]})
        wide = la.train(
            train, around, folder / "wide", validation=False, epochs=2, start=folder / "run"
        )
        yield Case("Sweep to boxes, 120,000 points, all round", in_turn(wide, full))

        plan = Run(folder / "run").read()
        batches = Batches(train, plan.model, int(rng.integers(1000)), 2)
        learner = Learner(start_fabric("cpu"), *plan, 10**6, detector)
        for step in range(100):  # as in a real run, the products' sizes have been met before
            learner.learn(batches[step])
        yield Case(
            "A training step on 2 frames; ours reads and augments them too",
            lambda: learner.learn(batches[learner.step]),
            {"MMDetection3D": in_turn(their_step, [batches[step] for step in range(4)])},
            80,
        )
