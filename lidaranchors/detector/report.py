"""A run's page: its curves, its AP, and some frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..config.dump import to_yaml
from ..config.schema import Config
from ..datasets.dataset import Dataset
from ..evaluation.evaluate import evaluate
from ..evaluation.result import Evaluation
from ..viz.bev import draw_bev
from ..viz.compose import build_scene
from ..viz.report import evaluation_page, save_page
from .runs import Run

_FRAMES_SHOWN, _LEAST_SCORE_SHOWN = 3, 0.3
IOU = 0.5
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def save_run_report(
    run: Run,
    config: Config,
    history: list[dict[str, Any]],
    labels: Dataset,
    found: Dataset,
    is_held_out: bool,
) -> Evaluation:
    result = evaluate(labels, found, iou_thresholds=IOU, config=config)
    page = evaluation_page(result)
    source = (
        f"Measured on {len(labels):,} frames that were not trained on."
        if is_held_out
        else f"Measured on {len(labels):,} frames that were trained on, which flatters the model."
    )
    figures = [("Training", _curves(history)), *_frames(config, labels, found), *page["figures"]]
    page |= {"title": f"Training: {run.folder.name}", "figures": figures, "config": to_yaml(config)}
    save_page(page | {"notes": [source, *page["notes"]]}, run.report)
    return result


def _curves(history: list[dict[str, Any]]) -> Figure:
    figure = Figure(figsize=(14, 4), layout="constrained")
    losses, quality = figure.subplots(1, 2)
    for name in history[0]["losses"]:
        losses.plot(
            *zip(*((own["epoch"], own["losses"][name]) for own in history), strict=True),
            ".-",
            ms=2,
            label=name,
        )
    losses.set(title="Losses", xlabel="epoch", yscale="log")
    losses.legend(**_BESIDE)
    quality.set(title=f"Held-out 3D AP at IoU {IOU}", xlabel="epoch", ylim=(0, 101))
    if measured := [own for own in history if own.get("ap_3d") is not None]:
        epochs = [own["epoch"] for own in measured]
        quality.plot(epochs, [own["ap_3d"] for own in measured], "ko-", lw=2, label="mean")
        for name in list(measured[0]["ap_3d_by_class"])[:10]:
            values = [own["ap_3d_by_class"][name] for own in measured]
            quality.plot(epochs, values, ".-", lw=1, label=f" {name}")
        for text in quality.legend(**_BESIDE).get_texts():
            text.set_parse_math(False)
    else:
        quality.text(0.5, 50, "No frames were held out.", ha="center")
    return figure


def _frames(config: Config, labels: Dataset, found: Dataset) -> Iterator[tuple[str, Any]]:
    labelled = [frame.index for frame in labels if len(frame.boxes)]
    stretches = np.array_split(labelled, min(_FRAMES_SHOWN, len(labelled)))
    some = labels.select([int(stretch[0]) for stretch in stretches])
    sure = found.filter(np.asarray(found.scores) >= _LEAST_SCORE_SHOWN).on_frames(some.ids)
    result = evaluate(some, sure, iou_thresholds=IOU, config=config)
    for frame in some:
        scene = build_scene(frame, None, sure[frame.index], matches=result.frame(frame.id))
        yield f"Frame {frame.id}, scores from {_LEAST_SCORE_SHOWN}", draw_bev(scene).figure
