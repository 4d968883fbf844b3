"""Draws the pictures of the docs, from the simulator and plain boxes: python docs/draw.py"""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import lidaranchors as la
from lidaranchors import viz

HERE = Path(__file__).parent
INK, BLUE, GREY, ORANGE = "#1c2530", "#1864ab", "#adb5bd", "#e8590c"


def outline(axes, boxes, colour, width=1.0, **style):
    for corners in la.corners(boxes):
        axes.fill(*corners[:4, :2].T, fill=False, edgecolor=colour, linewidth=width, **style)


def boxes_and_anchors():
    figure = Figure(figsize=(12, 3.9), layout="constrained")
    one, cell, match = figure.subplots(1, 3)

    box = np.array([[0, 0, 0, 3.9, 1.6, 1.5, 0.5]])
    ahead = np.array([np.cos(0.5), np.sin(0.5)])
    outline(one, box, INK, 2)
    one.annotate("", 2.7 * ahead, (0, 0), arrowprops={"arrowstyle": "->", "color": ORANGE, "lw": 2})
    one.plot([0, 2.7], [0, 0], ":", color=INK)
    one.plot(np.cos(np.linspace(0, 0.5)), np.sin(np.linspace(0, 0.5)), color=ORANGE)
    for text, at, turn in [
        ("yaw", (1.33, 0.3), 0),
        ("length", (-0.55, 0.95), 29),
        ("width", (-1.95, -1.05), -61),
        ("(x, y, z)", (-0.45, -0.25), 0),
    ]:
        one.text(*at, text, rotation=turn, ha="center", va="center")

    grid = la.AnchorGrid(
        la.load_config("kitti").replace(range={"x": [-3.36, 3.36], "y": [-3.36, 3.36]})
    )
    cell.scatter(*grid.anchors[::6, :2].T, 3, GREY)
    middle = grid.anchors[len(grid) // 2 - 3 :][:6]
    for k, (name, colour) in enumerate(
        zip(grid.config.classes, (BLUE, ORANGE, "#2b8a3e"), strict=True)
    ):
        outline(cell, middle[2 * k : 2 * k + 1], colour, 1.5, label=name)
        outline(cell, middle[2 * k + 1 : 2 * k + 2], colour, 1.5)

    box[0, 6] = 0.25
    targets = grid.assign(box, ["Car"])
    for name, rows, colour in (
        ("ignored", targets.ignored, GREY),
        ("positive", targets.positive, BLUE),
    ):
        outline(match, grid.anchors[rows], colour)
        match.plot([], color=colour, label=f"{name} ({len(rows)})")
    outline(match, box, INK, 2.5, label="label")

    titles = "A box, from above", "The six anchors of one cell", "A label's anchors"
    for axes, title in zip((one, cell, match), titles, strict=True):
        axes.set(
            title=title,
            xlim=(-3.2, 3.2),
            ylim=(-2.5, 2.5),
            aspect="equal",
            xlabel="x (m)",
            ylabel="y (m)",
        )
    for axes in (cell, match):
        axes.legend(loc="upper right", fontsize="small")
    figure.savefig(HERE / "boxes.png", dpi=100)


def street():
    frame = la.simulate_scene(4, x_range=(4, 34), y_range=(-19, 19))
    scene = viz.build_scene(
        frame, la.AnchorGrid("kitti"), title="Matched anchors on a simulated scene"
    )
    viz.save_3d(scene.without(["grid", "ignored", "range"]), HERE / "scene.png", size=(1500, 640))
    Image.open(HERE / "scene.png").quantize(256, Image.Quantize.FASTOCTREE).save(HERE / "scene.png")


def tutorial():
    commands = re.findall("^lidaranchors .*", (HERE / "tutorial.md").read_text(), re.MULTILINE)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(" && ".join(commands), shell=True, cwd=folder, check=True)
        for name in ("labels", "detections"):
            picture = Image.open(f"{folder}/{name}.png")
            picture.quantize(256, Image.Quantize.FASTOCTREE).save(HERE / f"tutorial-{name}.png")


boxes_and_anchors()
street()
tutorial()
