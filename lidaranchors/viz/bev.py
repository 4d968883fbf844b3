"""A scene from above, with matplotlib. Needs no OpenGL and no display."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..aliases import Pathish
from ..boxes.convert import corners
from ..files import writing
from .scene import BACKGROUND, TEXT, Scene

_MOST_POINTS = 300_000


def draw_bev(scene: Scene, axes: Axes | None = None) -> Axes:
    """Draw a scene from above, with matplotlib.

    Parameters
    ----------
    scene : Scene
        From `build_scene`.
    axes : matplotlib Axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib Axes
        In metres.

    Examples
    --------
    >>> from lidaranchors import simulate_scene, viz
    >>> scene = viz.build_scene(simulate_scene(0, beams=16))
    >>> draw_bev(scene).get_xlabel()
    'x (m)'
    """
    axes = axes or Figure(figsize=(13, 9.5), layout="constrained").subplots()
    subject = scene.subject()[:, :2]
    low, high = subject.min(axis=0), subject.max(axis=0)
    centre, half = (low + high) / 2, np.maximum(0.53 * (high - low), 0.15 * (high - low).max())

    shown = np.flatnonzero((np.abs(scene.points[:, :2] - centre) < 4 * half).all(axis=1))
    shown = shown[:: len(shown) // _MOST_POINTS + 1]
    shown = shown[np.argsort(scene.points[shown, 2])]
    size = float(np.clip(60_000 / (len(shown) + 1), 1.5, 5))
    xs, ys = scene.points[shown, :2].T
    axes.scatter(xs, ys, size, scene.point_colours[shown], linewidths=0, rasterized=True, zorder=2)
    for layer in scene.layers:
        lines: Any = layer.segments(from_above=True)[..., :2]
        width, depth = 1.3 if layer.bold else 0.7, 1 if layer.flat else 3
        axes.add_collection(LineCollection(lines, color=layer.colour, lw=width, zorder=depth))
        for box, score in zip(
            layer.boxes, () if layer.scores is None else layer.scores, strict=False
        ):
            top = corners([box])[0, :, 1].max()
            style: Any = {"color": layer.colour, "size": 7, "ha": "center", "clip_on": True}
            axes.annotate(
                f"{score:.2f}", (box[0], top), (0, 2), textcoords="offset points", **style
            )

    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal", facecolor=BACKGROUND)
    axes.set_xlim(centre[0] - half[0], centre[0] + half[0])
    axes.set_ylim(centre[1] - half[1], centre[1] + half[1])
    beyond = int((np.abs(scene.objects()[:, :2] - centre) > half).any(axis=1).sum())
    axes.set_title(scene.title + f" ({beyond} more further off)" * bool(beyond), parse_math=False)
    if entries := scene.legend():
        legend = axes.legend(
            [Line2D([], [], color=colour, linewidth=3) for _, colour in entries],
            [f" {text}" for text, _ in entries],  # matplotlib drops a text that starts with _
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            borderaxespad=0,
            facecolor=BACKGROUND,
            framealpha=1,
            labelcolor=TEXT,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return axes


def save_bev(scene: Scene, path: Pathish) -> None:
    """Write a picture of a scene from above. It needs no OpenGL.

    Parameters
    ----------
    scene : Scene
        From `build_scene`.
    path : path
        Its suffix names the format.

    Examples
    --------
    >>> from lidaranchors import simulate_scene, viz
    >>> scene = viz.build_scene(simulate_scene(0, beams=16))
    >>> save_bev(scene, "frame.png")
    """
    save_figure(draw_bev(scene).figure, path)


def save_figure(figure: Any, path: Pathish) -> None:
    with writing(path) as scratch:
        figure.savefig(scratch, format=scratch.suffix[1:] or "png", dpi=130, bbox_inches="tight")
