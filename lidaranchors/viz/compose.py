"""Builds a scene from a frame, a grid and detections."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex

from ..aliases import Array, ArrayOrTensor
from ..anchors.grid import AnchorGrid, as_grid
from ..anchors.results import Detections
from ..boxes.arrays import as_boxes, as_rows, choose, to_numpy
from ..boxes.points import points_in_boxes
from ..config.load import ConfigSource
from ..datasets.frame import Frame
from ..evaluation.result import FrameMatches
from .scene import TEXT, Layer, Scene

CLASS_COLOURS = (
    "#22d3ee",
    "#4ade80",
    "#c084fc",
    "#f9a8d4",
    "#3b6cff",
    "#c8f542",
    "#ff4fd8",
    "#0e9f8a",
    "#d6a35c",
    "#b8c4ff",
)
LABEL, NO_ANCHOR, OTHER_LABEL = "#ffffff", "#ff3b4e", "#b0a48f"
FORCED, IGNORED, DETECTION, RANGE, GRID = "#ff9430", "#4d5666", "#ffe14d", "#8b96a8", "#343f52"
MATCHED, MISSED = "#00ff66", "#ff00ff"
# Muted, so that lines stand out against the points.
_POINT_COLOURS = LinearSegmentedColormap.from_list("points", ["#2b4a7a", "#5f8fc4", "#f1e9c9"])
_MOST_GRID_ANCHORS = 2500


def class_colour(index: int) -> str:
    """Past the chosen ten, hues step by the golden angle, in three shades."""
    if index < len(CLASS_COLOURS):
        return CLASS_COLOURS[index]
    saturation, value = ((0.85, 0.75), (0.3, 1.0), (0.6, 0.9))[index % 3]
    return to_hex(colorsys.hsv_to_rgb(0.618034 * index % 1, saturation, value))


def build_scene(
    frame: Frame | ArrayOrTensor,
    grid: AnchorGrid | ConfigSource | None = None,
    detections: Detections | Frame | None = None,
    *,
    matches: FrameMatches | None = None,
    colour_by: str = "height",
    title: str | None = None,
    colour_detections: bool = False,
) -> Scene:
    """Describe a picture of a frame, for any of the renderers.

    Parameters
    ----------
    frame : Frame, or (P, 3+) points
        In metres.
    grid : AnchorGrid or config, optional
        Adds the anchors, and how they match.
    detections : Detections or Frame, optional
        Of that frame.
    matches : FrameMatches, optional
        From `Evaluation.frame`. It colours what is matched, missed and false.
    colour_by : str
        The points' "height" or "intensity".
    title : str, optional
        By default the frame's id.
    colour_detections : bool
        Give them their classes' colours.

    Returns
    -------
    Scene
        To draw, save or show.

    Examples
    --------
    >>> from lidaranchors import simulate_scene, viz
    >>> scene = viz.build_scene(simulate_scene(0, beams=16))
    >>> scene.title
    'Frame 000000'
    """
    grid = None if grid is None else as_grid(grid)
    labels = frame if isinstance(frame, Frame) else None
    points = frame if labels is None else labels.points() if labels.has_points else []
    points = as_rows(points, "points", 3)
    layers = list(_grid_layers(grid)) if grid else []
    if labels is not None:
        layers += _label_layers(labels, grid, matches, colour_detections)
    if detections is not None:
        names = _names_of(detections, grid)
        boxes = as_boxes(detections.boxes, "detections")
        scores = None if detections.scores is None else to_numpy(detections.scores, "scores")
        found = Layer("detections", "Detection", None, boxes, DETECTION, True, scores=scores)
        if colour_detections:
            layers += _in_class_colours(found, names, _all_names(detections, grid, names))
        else:
            layers += _detection_layers(found, names, matches)
    title = title or ("Points" if labels is None else f"Frame {labels.id}")
    colours = _colours(points, colour_by)
    if labels is not None:  # light up what the labels hold, to show at a glance whether they sit
        held = points_in_boxes(points, labels.boxes) >= 0
        colours[held] += 0.5 * (1 - colours[held])
    return Scene(title, points[:, :3], colours, layers)


def _colours(points: Array, colour_by: str) -> Array:
    column = choose({"height": 2, "intensity": 3}, colour_by, "colour_by")
    if len(points) == 0:
        return np.empty((0, 3))
    values = points[:, min(column, points.shape[1] - 1)]  # by height where there is no intensity
    low, high = np.percentile(values[:: len(values) // 20_000 + 1], [3, 98])
    return _POINT_COLOURS((values - low) / (high - low or 1.0))[:, :3]


def _names_of(detections: Detections | Frame, grid: AnchorGrid | None) -> Array:
    if isinstance(detections, Frame):
        return _as_configured(detections.names, grid)
    classes = to_numpy(detections.classes, "classes")
    return np.array(grid.config.class_names)[classes] if grid else classes.astype(str)


def _as_configured(names: Array, grid: AnchorGrid | None) -> Array:
    if not grid:
        return names
    known, indices = grid.config.class_names, grid.config.class_indices(names)
    return np.array([known[k] if k >= 0 else n for k, n in zip(indices, names, strict=True)], str)


def _by_class(layer: Layer, names: Array, chosen: Any = True) -> Iterator[Layer]:
    for name in dict.fromkeys(names.tolist()):
        if (rows := (names == name) & chosen).any():
            yield layer._replace(
                class_name=name,
                boxes=layer.boxes[rows],
                scores=None if layer.scores is None else layer.scores[rows],
            )


def _all_names(detections: Detections | Frame, grid: AnchorGrid | None, names: Array) -> list[str]:
    """A class keeps its colour from frame to frame."""
    known = detections.dataset.class_names if isinstance(detections, Frame) else []
    return [*(grid.config.class_names if grid else known), *names.tolist()]


def _in_class_colours(layer: Layer, names: Array, class_names: list[str]) -> Iterator[Layer]:
    for own in _by_class(layer, names):
        name = str(own.class_name)
        yield own._replace(title=name, colour=class_colour(class_names.index(name)))


def _detection_layers(layer: Layer, names: Array, matches: FrameMatches | None) -> Iterator[Layer]:
    if matches is None:
        yield from _by_class(layer, names)
        return
    is_false, is_true = (
        np.isin(range(len(names)), r) for r in (matches.false, matches.matched[:, 1])
    )
    for title, colour, chosen in (
        ("Detection left out", OTHER_LABEL, ~is_false & ~is_true),
        ("False detection", DETECTION, is_false),
        ("Matched detection", MATCHED, is_true),
    ):
        yield from _by_class(layer._replace(title=title, colour=colour), names, chosen)


def _label_layers(
    frame: Frame, grid: AnchorGrid | None, found: FrameMatches | None, is_plain: bool
) -> Iterator[Layer]:
    names = _as_configured(frame.names, grid)
    label = Layer("labels", "Label", None, frame.boxes, LABEL, True)
    is_missed = np.isin(np.arange(len(names)), [] if found is None else found.missed)
    yield from _by_class(label._replace(title="Missed label", colour=MISSED), names, is_missed)
    if not grid and (found is not None or is_plain):  # colour is for the detections
        yield from _by_class(label, names, ~is_missed)
        return
    if not grid:
        yield from _in_class_colours(label, names, frame.dataset.class_names)
        return

    classes = np.array(grid.config.class_indices(frame.names), np.int64)
    known = np.flatnonzero(classes >= 0)
    matches = grid.matcher.match(label.boxes[known], classes[known])
    owners = np.array([*grid.config.class_names, ""])  # shared anchors belong to no class
    sets = np.minimum(grid.layout.sets_at(matches.ignored), len(owners) - 1)
    ignored = Layer("ignored", "Ignored anchor", None, grid.anchors_at(matches.ignored), IGNORED)
    yield from _by_class(ignored, owners[sets])

    anchors, targets = grid.anchors_at(matches.positive), names[known][matches.box_index]
    passes = grid.matcher.passes(label.boxes[known], classes[known], matches)
    for layer in _by_class(Layer("positive", "", None, anchors, ""), targets, passes):
        colour = class_colour(owners.tolist().index(layer.class_name))
        yield layer._replace(title=f"Positive anchor: {layer.class_name}", colour=colour)
    yield from _by_class(Layer("forced", "Forced anchor", None, anchors, FORCED), targets, ~passes)

    served = np.isin(np.arange(len(names)), known[matches.box_index])
    other = label._replace(title="Label outside the config", colour=OTHER_LABEL)
    yield from _by_class(other, names, classes < 0)
    unserved = label._replace(title="Label with no anchor", colour=NO_ANCHOR)
    yield from _by_class(unserved, names, (classes >= 0) & ~served & ~is_missed)
    yield from _by_class(label, names, served & ~is_missed)


def _grid_layers(grid: AnchorGrid) -> Iterator[Layer]:
    """Show whole cells, far enough apart that their anchors do not run into each other."""
    layout, span = grid.layout, grid.config.range
    (left, right), (near, far) = span.x, span.y
    ground = float(np.min(layout.priors["z"] - layout.priors["height"] / 2))
    spacing = max(
        1.5 * max(layout.priors["length"].max(), layout.priors["width"].max()),
        math.sqrt((right - left) * (far - near) * len(layout.priors) / _MOST_GRID_ANCHORS),
    )
    rows = []
    for prior in layout.priors:
        step_x, step_y = math.ceil(spacing / prior["dx"]), math.ceil(spacing / prior["dy"])
        xs = np.arange(min(step_x, prior["cells_x"]) // 2, prior["cells_x"], step_x)
        ys = np.arange(min(step_y, prior["cells_y"]) // 2, prior["cells_y"], step_y)[:, None]
        rows.append(prior["first_row"] + (ys * prior["cells_x"] + xs).ravel() * prior["row_step"])
    chosen = np.concatenate(rows)
    shown = grid.anchors_at(chosen[layout.allowed[chosen]] if grid.config.region else chosen)
    title = f"Anchor grid: {len(shown):,} of {len(grid):,}"
    yield Layer("grid", title, None, shown, GRID, flat=True)
    outline = np.array(
        [[(left + right) / 2, (near + far) / 2, ground, right - left, far - near, 0, 0]]
    )
    yield Layer("range", "Range", None, outline, RANGE, flat=True)
    if grid.config.region:  # each side is a box of no width
        starts = np.array(grid.config.region)
        steps, sides = np.roll(starts, -1, axis=0) - starts, np.zeros((len(starts), 7))
        sides[:, :2], sides[:, 2] = starts + steps / 2, ground
        sides[:, 3], sides[:, 6] = np.hypot(*steps.T), np.arctan2(steps[:, 1], steps[:, 0])
        yield Layer("range", "Region", None, sides, TEXT, flat=True)
