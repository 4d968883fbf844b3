"""`lidaranchors predict`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la

from .options import ModelPath, Split
from .output import note


def predict(
    model: ModelPath,
    sweeps: Annotated[Path, typer.Argument(help="A sweep, a folder of them, or a dataset.")],
    output: Annotated[Path, typer.Option(metavar="FOUND", help="A table, or a new folder.")],
    split: Split = None,
    format: Annotated[
        str | None,
        typer.Option(help="To write: table, openpcdet or kitti. By default, by the name."),
    ] = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Leave out boxes below this.")] = 0,
    device: Annotated[str | None, typer.Option(help="For a run: cpu, cuda or mps.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing table.")] = False,
) -> None:
    """Detect objects in sweeps."""
    from ..datasets.formats.table import SUFFIXES
    from ..datasets.uncalibrated import as_dataset
    from ..datasets.write import check_writable

    if output.is_file() and (not force or output.samefile(sweeps) or output.samefile(model)):
        raise ValueError(f"{output} is there already; choose another --output, or add --force")
    form = (format or ("table" if output.suffix.lower() in SUFFIXES else "openpcdet")).lower()
    detector, dataset = (
        la.Detector.load(model, device=device),
        as_dataset(la.read_dataset(sweeps, split)),
    )
    check_writable(output, form, dataset)
    found = detector.predict(dataset)
    if found.scores is not None:
        found = found.filter(found.scores >= min_score)
    la.write_dataset(found, output, form, calibration=dataset)
    if len(found) < len(dataset):
        note(f"{len(dataset) - len(found):,} frames have no sweep, and are left out.")
    note(f"Wrote {len(found.boxes):,} boxes in {len(found):,} frames to {output}")
