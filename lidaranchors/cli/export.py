"""`lidaranchors export`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la

from .output import note


def export(
    run: Annotated[Path, typer.Argument(help="A folder that `train` wrote.")],
    output: Annotated[Path, typer.Option(metavar="FILE.onnx")],
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a run as one ONNX file, which runs without PyTorch."""
    if output.exists() and not force:
        raise ValueError(f"{output} is there already; choose another --output, or add --force")
    gap = la.Detector.load(run, device="cpu").export(output)
    note(f"Wrote {output}; its outputs are within {gap:.1g} of PyTorch's.")
