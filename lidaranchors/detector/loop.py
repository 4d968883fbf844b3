"""The training loop."""

import logging
import os
import time
from typing import Any

import torch
from lightning_fabric import Fabric
from torch.utils.data import DataLoader

from ..datasets.dataset import Dataset
from ..evaluation.evaluate import evaluate
from .learner import Learner
from .progress import Progress, tell_result
from .report import IOU, save_run_report
from .running import Detector
from .runs import Plan, Run
from .samples import Batches
from .torch_engine import TorchEngine, load_run

_SECONDS_BETWEEN_CHECKPOINTS = 10
_VALIDATIONS, _MOST_FRAMES_MEANWHILE = 8, 200


def start_fabric(device: str) -> Fabric:
    """Under `torchrun`, each process takes one device; otherwise this one takes the first."""
    processes, local = (int(os.environ.get(key, 1)) for key in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
    if device == "auto":
        device = (
            "cuda"
            if torch.cuda.is_available()
            else "mps"
            if torch.backends.mps.is_available()
            else "cpu"
        )
    if device not in ("cpu", "cuda", "mps"):
        raise ValueError(f"device must be auto, cpu, cuda or mps, not {device!r}")
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    try:
        fabric = Fabric(
            accelerator=device,
            strategy="ddp" if processes > 1 else "auto",
            devices=local,
            num_nodes=processes // local,
            precision="bf16-mixed" if _has_fast_bfloat16(device) else "32-true",
        )
    except RuntimeError as error:
        raise ValueError(f"cannot train on {device}: {error}") from None
    if processes > 1:
        fabric.launch()
    return fabric


def _has_fast_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def train_run(
    fabric: Fabric,
    run: Run,
    frames: Dataset,
    held_out: Dataset,
    plan: Plan | None = None,
    earlier: Detector | None = None,
) -> Detector:
    """Begin a run by a `plan`, or go on with it. Only the first process writes."""
    if plan or not run.is_finished:
        model, schedule = plan or run.read()
        assert schedule is not None
        share = fabric.global_rank, fabric.world_size
        batches = Batches(frames, model, schedule.seed, schedule.batch_size, *share)
        learner = Learner(fabric, model, schedule, batches.per_epoch, earlier)
        if not plan and (checkpoint := run.checkpoint()):
            learner.restore(*checkpoint)
        fabric.barrier()
        if plan and fabric.is_global_zero:
            run.begin(plan, held_out.ids)
            run.save_checkpoint(*learner.state())
        _learn(fabric, run, learner, batches, held_out)
        if fabric.is_global_zero:
            _finish(run, learner, frames, held_out)
        fabric.barrier()
    return Detector(*load_run(run.folder, str(fabric.device)))


def _learn(fabric: Fabric, run: Run, learner: Learner, batches: Batches, held_out: Dataset) -> None:
    # On a CPU the network needs every core, and a batch takes a tenth of a step to prepare.
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = 0 if fabric.device.type == "cpu" else min(cores - 1, 4)
    steps, epochs = range(learner.step, learner.steps), learner.steps // batches.per_epoch
    source: Any = batches
    loader = DataLoader(
        source, None, sampler=steps, num_workers=max(workers, 0), generator=torch.Generator()
    )
    some, saved = held_out[:: len(held_out) // _MOST_FRAMES_MEANWHILE + 1], time.monotonic()
    with Progress(steps, batches.per_epoch, fabric.is_global_zero) as progress:
        for batch in loader:
            learner.learn(batch)
            if not fabric.is_global_zero:
                continue
            epoch, rest = divmod(learner.step, batches.per_epoch)
            if rest == 0:
                figures = learner.end_epoch()
                if len(some.boxes) and (epoch * _VALIDATIONS % epochs < _VALIDATIONS):
                    figures |= _figures(learner, some)
                run.save_history(learner.history)
                progress.tell(figures)
            if (
                time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS
                or learner.step == steps.stop
            ):
                run.save_checkpoint(*learner.state())
                saved = time.monotonic()
            progress.advance()


def _finish(run: Run, learner: Learner, frames: Dataset, held_out: Dataset) -> None:
    is_held_out = len(held_out.boxes) > 0
    labelled = frames.select([frame.index for frame in frames if len(frame.boxes)])
    labels = held_out if is_held_out else labelled[:: len(labelled) // _MOST_FRAMES_MEANWHILE + 1]
    found, config = _detections(learner, labels), learner.model.config
    result = save_run_report(run, config, learner.history, labels, found, is_held_out)
    run.save_history(learner.history)
    run.finish(learner.network.state_dict())
    tell_result(result, is_held_out, run.report)


def _detections(learner: Learner, labels: Dataset) -> Dataset:
    found = Detector(learner.model, TorchEngine(learner.network.eval())).predict(labels)
    learner.network.train()
    return found


def _figures(learner: Learner, labels: Dataset) -> dict[str, Any]:
    found = _detections(learner, labels)
    metrics = evaluate(labels, found, iou_thresholds=IOU, config=learner.model.config).metrics
    classes = {name: own["ap_3d"] for name, own in metrics["classes"].items()}
    return {"ap_3d": metrics["mean"]["ap_3d"], "ap_3d_by_class": classes}
