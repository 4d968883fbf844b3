"""`lidaranchors train`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import lidaranchors as la

from .interrupts import stopping_quietly
from .options import CONFIG_HELP, DatasetPath, Layout
from .output import note


def train(
    dataset: DatasetPath,
    output: Annotated[Path, typer.Option(metavar="RUN", help="The folder to write.")],
    config: Annotated[
        str | None, typer.Option(help=f"By default one is fitted. {CONFIG_HELP}")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Train on all of this split, and hold nothing out.")
    ] = None,
    validate_on: Annotated[
        str | None,
        typer.Option(metavar="SPLIT", help="Measure on this split, and never train on it."),
    ] = None,
    format: Layout = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="By default, by the dataset's size.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="By default 0.")] = None,
    size: Annotated[str | None, typer.Option(help="small, medium or large.")] = None,
    head: Annotated[str | None, typer.Option(help="anchors or centres.")] = None,
    cell: Annotated[float | None, typer.Option(help="An input cell's side, in metres.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Frames in each process.")] = None,
    start: Annotated[
        Path | None, typer.Option("--from", metavar="RUN", help="Fine-tune this run.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
    check: Annotated[bool, typer.Option(help="Stop at a fault in the labels.")] = True,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an unfinished run.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing run.")] = False,
) -> None:
    """Train a detector on labelled sweeps."""
    from ..datasets.uncalibrated import as_dataset

    frames = as_dataset(la.read_dataset(dataset, split, format))
    validation: Any = None if split is None else False
    if validate_on is not None:
        validation = la.read_dataset(dataset, validate_on, format)
        if split is None:
            held = set(validation.ids)
            frames = frames.select([k for k, name in enumerate(frames.ids) if name not in held])
        elif shared := set(frames.ids) & set(validation.ids):
            note(f"warning: {len(shared):,} frames are in both splits, which flatters the figures.")
    with stopping_quietly("Stopped. To go on, give the same command with --resume."):
        la.train(
            frames,
            config,
            output,
            validation=validation,
            epochs=epochs,
            seed=seed,
            size=size,
            head=head,
            cell=cell,
            batch_size=batch_size,
            start=start,
            device=device,
            check=check,
            resume=resume,
            overwrite=force,
        )
