"""From labelled sweeps to a run."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any, Literal

from ..aliases import Pathish
from ..config.load import ConfigSource, load_config
from ..config.validation import validated
from ..datasets.dataset import Dataset
from ..datasets.splits import frames_to_hold_out
from ..datasets.uncalibrated import AnyFrames, as_dataset
from ..files import require
from .model import AnyModel, Model
from .running import Detector


def train(
    dataset: AnyFrames,
    config: ConfigSource | None = None,
    output: Pathish = "run",
    *,
    validation: AnyFrames | Literal[False] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    size: str | None = None,
    head: str | None = None,
    cell: float | None = None,
    batch_size: int | None = None,
    start: Pathish | None = None,
    device: str = "auto",
    check: bool = True,
    resume: bool = False,
    overwrite: bool = False,
) -> Detector:
    """Train a detector on labelled sweeps, write the run, and return it.

    Parameters
    ----------
    dataset : Dataset or list of Frame
        Frames with no sweep are left out.
    config : Config, preset name, path or mapping, optional
        With none, one is fitted.
    output : path
        The run's folder.
    validation : Dataset or False, optional
        Frames to measure on. By default an eighth is held out.
    epochs, batch_size, seed : int, optional
        The first two suit the dataset's size, and the seed is 0.
    size, head : str, optional
        "small", "medium" or "large"; "anchors" or "centres".
    cell : float, optional
        The side of an input cell in metres. By default it follows from the objects.
    start : path, optional
        A run to fine-tune.
    device : str
        "auto", "cpu", "cuda" or "mps".
    check : bool
        Refuse labels on which training would be pointless.
    resume, overwrite : bool
        Go on with an unfinished run, given the same frames; or replace a run.

    Returns
    -------
    Detector
        With the weights of the last step.

    Examples
    --------
    >>> import lidaranchors as la
    >>> frames = [la.simulate_scene(seed) for seed in range(2)]
    >>> sorted(train(frames, output="run", epochs=1).config.class_names)
    ['Car', 'Cyclist', 'Pedestrian']
    """
    for module in ("torch", "safetensors", "lightning_fabric"):
        require(module, "train", "Training")
    from . import loop, planning
    from .runs import Plan, Run, Schedule

    run, frames = Run(Path(output)), _with_sweeps(as_dataset(dataset))
    if len(frames.boxes) == 0:
        raise ValueError("the frames with sweeps have no labels to train on")
    if validation is None:
        is_held = frames_to_hold_out(frames)
        is_held &= len(frames.select(~is_held).boxes) > 0
        frames, held_out = frames.select(~is_held), frames.select(is_held)
    else:
        held_out = frames[:0] if validation is False else _with_sweeps(as_dataset(validation))
    fabric = loop.start_fabric(device)
    asked = {"seed": seed, "epochs": epochs, "batch_size": batch_size}
    given: dict[str, Any] = {key: value for key, value in asked.items() if value is not None}
    given |= {"processes": fabric.world_size, "labels": planning.digest_of(frames)}

    if resume and run.exists:
        _check_resumable(run.folder, run.read().schedule, given)
        return loop.train_run(fabric, run, frames, held_out)
    run.check_is_free(overwrite)
    earlier = None if start is None else Detector.load(start, device="cpu")
    if earlier and (size or head or cell):
        raise ValueError("size, head and cell are those of the run to start from; leave them out")
    if config is None and earlier and not frames.counts_outside(earlier.config):
        config = planning.with_columns_of(frames, earlier.config)
    settings = planning.fitted_config(frames) if config is None else load_config(config)
    if check:
        planning.refuse_pointless(settings, frames)
    model: AnyModel
    if earlier:
        model = planning.continued_model(frames, settings, earlier.model)
    else:
        model = planning.planned_model(frames, settings, size or "small", head, cell)
    rate = 0.005 if isinstance(model, Model) else 0.001
    usual = {"seed": 0, "epochs": planning.usual_epochs(len(frames)), "learning_rate": rate}
    usual["batch_size"] = 2 if fabric.device.type == "cpu" or len(frames) < 1000 else 8
    plan = Plan(model, validated(Schedule, usual | given, "train"))
    return loop.train_run(fabric, run, frames, held_out, plan, earlier)


def _with_sweeps(dataset: Dataset) -> Dataset:
    if dataset.scores is not None:
        dataset = dataset.replace(scores=None)  # another model's detections may serve as labels
    kept = dataset.select([k for k, name in enumerate(dataset.ids) if name in dataset.sweeps])
    if len(kept) == 0:
        raise ValueError("no frame has a sweep; give their folder as `sweeps` in dataset.yaml")
    if len(kept) < len(dataset):
        lacking = f"{len(dataset) - len(kept):,} of {len(dataset):,}"
        warnings.warn(f"{lacking} frames have no sweep, and are left out.", stacklevel=3)
    return kept


def _check_resumable(folder: Path, schedule: Any, given: dict[str, Any]) -> None:
    if schedule is None:
        raise ValueError(f"{folder} was imported; fine-tune it with --from and another output")
    planned = schedule.model_dump()
    for key, value in given.items():
        if value != planned[key]:
            other = "other frames or labels" if key == "labels" else f"{key} {planned[key]}"
            raise ValueError(f"{folder} was begun with {other}; resume it with the same")
