"""`lidaranchors simulate`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la

from .output import note


def simulate(
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder.")],
    frames: Annotated[int, typer.Option(min=1, max=2000)] = 48,
    seed: Annotated[int, typer.Option(min=0, help="Of the first scene.")] = 0,
) -> None:
    """Write labelled sweeps of simulated streets, to try the other commands on."""
    from ..files import check_is_new

    check_is_new(output)
    scenes = [
        la.simulate_scene(seed + k, x_range=(3, 35), y_range=(-18, 18), azimuth_steps=1024)
        for k in range(frames)
    ]
    la.write_dataset(scenes, output, "openpcdet", sweeps=True)
    note(f"Wrote {sum(len(own.boxes) for own in scenes):,} labels in {frames:,} frames to {output}")
