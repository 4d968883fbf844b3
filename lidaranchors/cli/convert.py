"""`lidaranchors convert`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la

from .options import DatasetPath, Split, Written, refuse_to_replace
from .output import note


def convert(
    dataset: DatasetPath,
    output: Annotated[Path, typer.Option(metavar="PATH", help="A file, or a new folder.")],
    format: Written = None,
    split: Split = None,
    calibration: Annotated[
        Path | None,
        typer.Option(help="The labels, for results in a camera's or the world's frame."),
    ] = None,
    sweeps: Annotated[bool, typer.Option(help="Write the sweeps too.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a dataset in another format, and say what that cannot keep."""
    from ..datasets.uncalibrated import as_dataset
    from ..datasets.write import check_writable, format_for

    refuse_to_replace(output, force, dataset)
    check_writable(output, form := format_for(output, format))
    labels = calibration and la.read_dataset(calibration)
    frames = as_dataset(la.read_dataset(dataset, split, calibration=labels))
    for line in la.write_dataset(frames, output, form, calibration=labels, sweeps=sweeps):
        note(line)
    note(f"Wrote {len(frames.boxes):,} boxes in {len(frames):,} frames to {output}")
