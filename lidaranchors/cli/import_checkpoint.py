"""`lidaranchors import`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la

from .output import note


def import_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="A .pth file of OpenPCDet or MMDetection3D.")],
    config: Annotated[Path, typer.Option(help="The framework's config of that model.")],
    output: Annotated[Path, typer.Option(metavar="RUN", help="The folder to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an existing run.")] = False,
) -> None:
    """Turn a framework's PointPillars checkpoint into a run."""
    detector = la.import_checkpoint(checkpoint, config, output, overwrite=force)
    names, columns = ", ".join(detector.config.classes), detector.model.columns
    note(f"Wrote {output}: it finds {names} in sweeps of {columns} columns a point.")
    note("Give it sweeps like those it was trained on, in their ground height and intensity scale.")
