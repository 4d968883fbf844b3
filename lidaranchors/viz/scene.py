"""What a picture shows, said once for every renderer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.convert import corners
from .digits import score_strokes

BACKGROUND, TEXT = "#0d1117", "#e6edf3"
GROUPS = ("labels", "positive", "forced", "ignored", "detections", "range", "grid")

# Edges between the corners that `corners` gives; the first four are the footprint.
_EDGES = np.array([(k, (k + 1) % 4) for k in range(4)])
_EDGES = np.vstack([_EDGES, _EDGES + 4, [(k, k + 4) for k in range(4)]])


class Layer(NamedTuple):
    group: str  # one of GROUPS
    title: str  # for the legend; layers of one title share an entry
    class_name: str | None
    boxes: Array
    colour: str
    bold: bool = False  # thick lines and a heading arrow
    flat: bool = False  # the footprint alone
    scores: Array | None = None  # one for each box, to write beside it

    def segments(self, from_above: bool = False) -> Array:
        """Return the lines to draw, as (S, 2, 3)."""
        points = corners(self.boxes)
        lines = [points[:, _EDGES[:4] if self.flat or from_above else _EDGES]]
        if self.bold:
            roof, front = points[:, 4:].mean(axis=1), points[:, [4, 7]].mean(axis=1)
            yaw, size = self.boxes[:, 6], np.minimum(self.boxes[:, 3], self.boxes[:, 4])[:, None]
            ahead = np.column_stack([np.cos(yaw), np.sin(yaw), 0 * yaw]) * size
            left, tip = ahead[:, [1, 0, 2]] * [-1, 1, 0], front + 0.6 * ahead
            tails = np.stack(
                [roof, tip - 0.3 * ahead + 0.2 * left, tip - 0.3 * ahead - 0.2 * left], 1
            )
            lines.append(np.stack(np.broadcast_arrays(tails, tip[:, None]), axis=2))
        edges = np.concatenate(lines, axis=1).reshape(-1, 2, 3)
        if self.scores is None or from_above:
            return edges
        return np.concatenate([edges, score_strokes(self.boxes, self.scores)])


@dataclass(frozen=True, eq=False)
class Scene:
    """What a picture shows. Made by `build_scene`.

    Attributes
    ----------
    points, point_colours : (P, 3) arrays
        In metres, and as red, green and blue from 0 to 1.
    layers : list
        Boxes of one meaning and colour each, back to front.

    Examples
    --------
    >>> from lidaranchors import simulate_scene, viz
    >>> scene = viz.build_scene(simulate_scene(0, beams=16))
    >>> scene.without(["labels"]).layers
    []
    """

    title: str
    points: Array
    point_colours: Array
    layers: list[Layer]

    def without(self, hidden: Iterable[str]) -> Scene:
        """Return the scene less the named groups and classes."""
        hidden = {name.casefold() for name in hidden}
        layers = [
            layer
            for layer in self.layers
            if hidden.isdisjoint([layer.group, (layer.class_name or "").casefold()])
        ]
        return Scene(self.title, self.points, self.point_colours, layers)

    def legend(self) -> list[tuple[str, str]]:
        """Return (text, colour), front layers first."""
        counts: dict[tuple[str, str], int] = {}
        for layer in reversed(self.layers):
            key = layer.title, layer.colour
            counts[key] = counts.get(key, 0) + len(layer.boxes) * (not layer.flat)
        return [
            (f"{title} ({n:,})" if n else title, colour) for (title, colour), n in counts.items()
        ]

    def objects(self) -> Array:
        """Return the labels, or else the detections, nearest first."""
        for group in ("labels", "detections"):
            if parts := [layer.boxes[:, :7] for layer in self.layers if layer.group == group]:
                boxes = np.vstack(parts)
                return boxes[np.argsort(np.hypot(boxes[:, 0], boxes[:, 1]))]
        return np.empty((0, 7))

    def subject(self, close: bool = False) -> Array:
        """Return (K, 3) points that a view should hold: the objects, or else the cloud.

        `close` leaves out the far objects, which in perspective shrink all others to specks.
        """
        if len(objects := self.objects()):
            away = np.hypot(*(objects[:, :2] - np.median(objects[:, :2], axis=0)).T)
            size = float(np.quantile(objects[:, 3:5], 0.8))
            radius = max(np.median(away), 8 * size)
            farthest = radius if close else max(2 * radius, min(np.quantile(away, 0.8), 4 * radius))
            return _widened(surroundings(objects[away <= farthest]), size)
        cloud = self.points[:: len(self.points) // 20_000 + 1]
        low, high = np.percentile(cloud, [1, 99], axis=0) if len(cloud) else np.zeros((2, 3))
        return corners([[*(low + high) / 2, *np.maximum(1.1 * (high - low), 0.1), 0]])[0]


def _widened(points: Array, object_size: float) -> Array:
    """Spread points out, so that a lone object is seen with the ground around it."""
    low, high = points.min(axis=0), points.max(axis=0)
    factor = max(1.0, 7 * object_size / (high - low)[:2].max())
    return points + (points - (low + high) / 2) * [factor - 1, factor - 1, 0]


def surroundings(boxes: Array) -> Array:
    """Return the corners of boxes with some room around them."""
    wider = boxes.copy()
    wider[:, 3:5] += 0.7 * boxes[:, 3:6].max(axis=1, keepdims=True) + 0.5
    return corners(wider).reshape(-1, 3)
