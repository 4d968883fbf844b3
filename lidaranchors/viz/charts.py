"""The figures of the reports."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..aliases import Array
from ..boxes.convert import wrap_angles
from ..tuning.check import Check
from ..tuning.image_fit import ImageFit
from ..tuning.sizes import sample
from ..tuning.survey import OUT_OF_RANGE, BestIou
from ..tuning.trial import positive_threshold, serving_priors, serving_sets

_LABELS = "#9aa7b8"
_COLOURS = {"before": "#d9480f", "after": "#1864ab", "anchors": "#1864ab"}
_STEPS = 25
_SMALL_LEGEND: dict[str, Any] = {"fontsize": "small", "frameon": False, "columnspacing": 1}


def class_figure(stages: Mapping[str, Check], index: int) -> Figure | None:
    """Draw one class under each of one or two configs, all checked on the same frames."""
    last = list(stages.values())[-1]
    rows = sample(np.flatnonzero(last.objects.classes == index), 20_000, np.random.default_rng(0))
    if len(rows) == 0:
        return None
    boxes = last.dataset.boxes[rows]
    figure = Figure(figsize=(14, 6.6), layout="constrained")
    (sizes, heights, bottoms, yaws), (ious, turning, *maps) = figure.subplots(2, 4)

    sizes.scatter(
        *boxes[:4000, 3:5].T, s=7, color=_LABELS, alpha=0.55, linewidths=0, label="labels"
    )
    sizes.set(title="Size", xlabel="length (m)", ylabel="width (m)")
    _histogram(heights, boxes[:, 5], "Height", "m")
    _histogram(bottoms, boxes[:, 2] - boxes[:, 5] / 2, "Underside", "z (m)")
    yaws.hist(_half_turns(boxes[:, 6]), np.arange(-47.5, 140, 5), color=_LABELS)
    yaws.set(title="Yaw", xlabel="degrees, with a period of 180", xticks=range(-45, 136, 45))

    typical = np.median(boxes[:, :7], axis=0)
    typical[6] = np.angle(np.exp(2j * boxes[:, 6]).sum()) / 2
    for (stage, check), axes in zip(stages.items(), maps, strict=False):
        colour, priors = _COLOURS[stage], serving_priors(check.grid, index)
        style: dict[str, Any] = {"color": colour, "linestyle": "--" if stage == "before" else "-"}
        sizes.scatter(
            priors["length"], priors["width"], 70, colour, marker="X", edgecolors="w", label=stage
        )
        marks = priors["height"], priors["z"] - priors["height"] / 2, _half_turns(priors["yaw"])
        for chart, values in zip((heights, bottoms, yaws), marks, strict=True):
            for value in np.unique(values.round(3)):
                chart.axvline(value, **style)
        inside = rows[check.objects.outcomes[rows] != OUT_OF_RANGE]
        ious.hist(
            check.objects.best_iou[inside], np.linspace(0, 1, 41), histtype="step", lw=1.6, **style
        )
        _match_map(axes, turning, check, index, typical, priors[0], stage, style)
    if len(stages) == 1:
        maps[1].hist(
            last.objects.best_3d[inside], np.linspace(0, 1, 41), histtype="step", lw=1.6, **style
        )
        maps[1].set(title="Best 3D IoU", xlabel="IoU")

    entry = last.grid.config.anchor_sets[serving_sets(last.grid.config, index)[0]]
    for name, value, dashes in (
        ("negative", entry.negative_iou, ":"),
        ("positive", entry.positive_iou, "-"),
    ):
        ious.axvline(value, color="k", linestyle=dashes, lw=1, label=f"{name} {value:g}")
        turning.axhline(value, color="k", linestyle=dashes, lw=1)
    ious.set(title="Best matching IoU", xlabel="IoU")
    turning.set(title="A typical object as it turns", xlabel="yaw (degrees)", ylim=(0, 1))
    turning.set(ylabel="best IoU, worst to best spot in a cell", xticks=range(0, 181, 45))
    (left, right), (low, high) = sizes.get_xlim(), sizes.get_ylim()
    sizes.set(xlim=(0.97 * left, 1.03 * right), ylim=(0.97 * low, 1.03 * high))  # for a lone size
    for chart in (sizes, ious):
        chart.legend(fontsize="small")
    return figure


def size_scatter(fit: ImageFit) -> Figure:
    """Draw the sizes of image boxes, with the fitted anchors on them.

    Parameters
    ----------
    fit : ImageFit
        From `fit_image_anchors`.

    Returns
    -------
    matplotlib Figure
        In pixels, on log scales.

    Examples
    --------
    >>> import lidaranchors as la
    >>> size_scatter(la.fit_image_anchors([[10, 20], [80, 40]], 2)).savefig("sizes.png")
    """
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes, shown = figure.subplots(), sample(fit.sizes, 20_000, np.random.default_rng(0))
    axes.scatter(
        shown[:, 0].clip(1),
        shown[:, 1].clip(1),
        s=4,
        color=_LABELS,
        alpha=0.4,
        linewidths=0,
        label="boxes",
    )
    axes.scatter(
        fit.anchors[:, 0],
        fit.anchors[:, 1],
        s=90,
        color=_COLOURS["before"],
        marker="X",
        edgecolors="w",
        label="anchors",
    )
    axes.set(xscale="log", yscale="log", xlabel="width (pixels)", ylabel="height (pixels)")
    axes.set_title(f"Fitness {fit.fitness:.3f}, mean IoU {fit.mean_iou:.3f}")
    axes.legend()
    return figure


def curves_figure(curves: Mapping[str, tuple[Array, Array]]) -> Figure:
    """Draw precision against recall. Many curves get a chart for each first word of their names."""
    groups: dict[str, list[str]] = {}
    for name in curves:
        groups.setdefault(name.split()[0] if len(curves) > 4 else "", []).append(name)
    columns, rows = min(len(groups), 3), math.ceil(len(groups) / 3)
    figure = Figure(figsize=(4.6 * columns, 3.6 * rows), layout="constrained")
    for place, names in enumerate(groups.values(), 1):
        axes = figure.add_subplot(rows, columns, place)
        for name in names:
            axes.plot(*curves[name], label=name, marker="." * (len(curves[name][0]) < 20) or None)
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
        axes.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=3 if len(names) == 3 else 2,
            **_SMALL_LEGEND,
        )
    return figure


def _half_turns(yaws: Array) -> Array:
    return np.degrees(wrap_angles(yaws - math.pi / 4, math.pi)) + 45


def _histogram(axes: Axes, values: Array, title: str, unit: str) -> None:
    low, high = np.quantile(values, [0.002, 0.998])
    margin = max(0.02 * (high - low), 0.01)
    axes.hist(values, 40, range=(low - margin, high + margin), color=_LABELS)
    axes.set(title=title, xlabel=unit)


def _match_map(
    axes: Axes,
    turning: Axes,
    check: Check,
    index: int,
    typical: Array,
    prior: Any,
    stage: str,
    style: dict[str, Any],
) -> None:
    """Move a typical object across one cell, and turn it."""
    degrees, shares = np.linspace(0, 180, 37), np.linspace(-0.5, 0.5, _STEPS)
    probes = np.tile(typical, (len(degrees) + 1, _STEPS, _STEPS, 1))
    probes[..., 0] = prior["x0"] + prior["dx"] * (prior["cells_x"] // 2 + shares)
    probes[..., 1] = prior["y0"] + prior["dy"] * (prior["cells_y"] // 2 + shares[:, None])
    probes[1:, ..., 6] = np.radians(degrees)[:, None, None]
    flat = probes.reshape(-1, 7)
    best = BestIou(check.grid, check.grid.config.matching.iou)(flat, np.full(len(flat), index))
    across = best[: _STEPS**2].reshape(_STEPS, _STEPS)
    turned = best[_STEPS**2 :].reshape(len(degrees), -1)

    turning.fill_between(
        degrees, turned.min(axis=1), turned.max(axis=1), color=style["color"], alpha=0.18, lw=0
    )
    turning.plot(degrees, turned.mean(axis=1), **style)
    xs, ys = shares * prior["dx"], shares * prior["dy"]
    picture = axes.pcolormesh(xs, ys, across, vmin=0, vmax=1, shading="gouraud")
    if across.min() < (threshold := positive_threshold(check.grid.config, index)) < across.max():
        axes.contour(xs, ys, across, [threshold], colors="w")
    title = "Across one cell" + ("" if stage == "anchors" else f", {stage}")
    axes.set(title=title, xlabel="x from the anchor (m)", ylabel="y (m)", aspect="equal")
    axes.figure.colorbar(picture, shrink=0.8, label="best IoU (white: the threshold)")
