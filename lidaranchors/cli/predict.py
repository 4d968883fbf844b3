"""`lidaranchors predict`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la

from .options import ModelPath, Split, Written, refuse_to_replace
from .output import note


def predict(
    model: ModelPath,
    sweeps: Annotated[Path, typer.Argument(help="A sweep, a folder, a recording or a dataset.")],
    output: Annotated[Path, typer.Option(metavar="FOUND", help="A file, or a new folder.")],
    split: Split = None,
    format: Written = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Leave out boxes below this.")] = 0,
    device: Annotated[str | None, typer.Option(help="For a run: cpu, cuda or mps.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Detect objects in sweeps."""
    from ..datasets.uncalibrated import as_dataset
    from ..datasets.write import check_writable, format_for

    refuse_to_replace(output, force, sweeps, model)
    detector = la.Detector.load(model, device=device)
    dataset, form = as_dataset(la.read_dataset(sweeps, split)), format_for(output, format)
    check_writable(output, form, dataset)
    found = detector.predict(dataset)
    if found.scores is not None:
        found = found.filter(found.scores >= min_score)
    for line in la.write_dataset(found, output, form, calibration=dataset):
        note(line)
    if len(found) < len(dataset):
        note(f"{len(dataset) - len(found):,} frames have no sweep, and are left out.")
    note(f"Wrote {len(found.boxes):,} boxes in {len(found):,} frames to {output}")
