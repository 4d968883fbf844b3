"""`lidaranchors demo`"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from .output import note, print_table, say

T = TypeVar("T")


def demo(
    output: Annotated[Path, typer.Option(help="Folder for the pictures.")] = Path(
        "lidaranchors-demo"
    ),
    seed: Annotated[int, typer.Option(min=0, help="Which scene to simulate.")] = 4,
) -> None:
    """Take a simulated scene through anchors, targets and detection, and draw it."""
    import numpy as np

    import lidaranchors as la
    from lidaranchors import viz

    def timed(step: Callable[[], T]) -> tuple[T, str]:
        step()  # the first call loads the kernels
        start = time.perf_counter()
        return step(), f"{1e3 * (time.perf_counter() - start):.2f} ms"

    output.mkdir(parents=True, exist_ok=True)
    frame, simulating = timed(lambda: la.simulate_scene(seed))
    grid = la.AnchorGrid("kitti")
    anchors, laying = timed(lambda: la.AnchorGrid(grid.config).anchors)
    boxes, classes = frame.boxes, np.array(grid.config.class_indices(frame.names))
    targets, assigning = timed(lambda: grid.assign(boxes, classes))
    dense, scattering = timed(targets.dense)

    rng = np.random.default_rng(seed)
    logits = rng.normal(-7, 1, (len(grid), 3)).astype(np.float32)
    logits[targets.positive, targets.classes] = rng.normal(2, 1, len(targets.positive))
    deltas = dense.deltas + rng.normal(0, 0.015, dense.deltas.shape).astype(np.float32)
    directions = np.eye(2, dtype=np.float32)[dense.direction]
    found, detecting = timed(lambda: grid.detect(logits, deltas, directions))
    assert not isinstance(found, list)
    ious, comparing = timed(lambda: la.iou_3d(boxes, found.boxes))

    counts = ", ".join(f"{count} {name}" for name, count in frame.dataset.counts().items())
    steps = [
        ("Simulate", f"{len(frame.points()):,} points; {counts}", simulating),
        ("Lay anchors", f"{len(anchors):,} anchors", laying),
        (
            "Assign, encode",
            f"{len(targets.positive)} positive, {len(targets.ignored)} ignored",
            assigning,
        ),
        ("Dense targets", f"{dense.deltas.shape} offsets", scattering),
        ("Predict", "stand-in: the targets plus noise, not a network", ""),
        ("Decode, NMS", f"{len(found)} detections", detecting),
        ("Compare", f"mean 3D IoU with the labels {ious.max(axis=1).mean():.2f}", comparing),
    ]
    print_table("A simulated scene on the kitti preset", ("Step", "Result", "Time"), steps, 2)

    scene = viz.build_scene(frame, grid, title="Matched anchors on a simulated scene")
    viz.save_bev(scene, output / "bev.png")
    say(f"Wrote {output / 'bev.png'}")
    try:
        viz.save_3d(scene.without(["grid", "ignored"]), output / "3d.png")
        say(f"Wrote {output / '3d.png'}")
    except (ImportError, OSError) as error:
        note(f"No 3D picture. {error}")
