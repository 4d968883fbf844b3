"""The tables of `check` and `fit`, as text: the terminal and the HTML report show the same ones."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datasets.dataset import Dataset
from ..diagnosis.labels import LabelCheck, frames_by_name
from ..tuning.check import Check, ClassCheck
from ..tuning.fit import Fit

_MOST_NAMES = 200


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: list[Sequence[str]]
    text_columns: int = 1  # these are flush left, and the others flush right


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _size(sides: Sequence[float]) -> str:
    return " x ".join(f"{side:.4g}" for side in sides)


def outside_note(counts: dict[str, int]) -> list[str]:
    listed = ", ".join(f"{name} {count:,}" for name, count in counts.items())
    return [f"Labels outside the config, left out: {listed}."] if counts else []


def check_notes(check: Check | LabelCheck) -> list[str]:
    return check.notes + outside_note(check.outside_config if isinstance(check, Check) else {})


def check_tables(check: Check | LabelCheck) -> Iterator[Table]:
    return _anchor_tables(check) if isinstance(check, Check) else _label_tables(check.dataset)


def _label_tables(dataset: Dataset) -> Iterator[Table]:
    frames, rows = frames_by_name(dataset), []
    for name, count in sorted(dataset.counts().items(), key=lambda item: -item[1])[:_MOST_NAMES]:
        boxes = dataset.boxes[dataset.name_codes == dataset.class_names.index(name)]
        bottom = np.median(boxes[:, 2] - boxes[:, 5] / 2)
        size = _size(np.median(boxes[:, 3:6], axis=0).round(2).tolist())
        rows.append((name, size, number(bottom, 2), f"{count:,}", f"{frames[name]:,}"))
    header = "Name", "Median size (l x w x h), m", "Bottom z", "Labels", "Frames"
    yield Table(f"Labels (frames: {len(dataset):,})", header, list(rows), 2)


def _anchor_tables(check: Check) -> Iterator[Table]:
    classes = check.classes.items()
    yield Table(
        f"Labels on {len(check.grid):,} anchors (frames: {len(check.dataset):,})",
        ("Class", "Objects", "Matched", "Forced only", "Unmatched", "Out of range"),
        [
            (
                name,
                f"{c.objects:,}",
                *map(percent, (c.matched, c.forced, c.unmatched, c.out_of_range)),
            )
            for name, c in classes
        ],
    )
    yield Table(
        "Objects in range (BPR, AAT: YOLOv5's best possible recall, anchors above threshold)",
        (
            "Class",
            "Recall at threshold",
            "Positives each",
            "Best BEV IoU",
            "Best 3D IoU",
            "BPR",
            "AAT",
        ),
        [
            (
                name,
                percent(c.reach),
                number(c.positives_per_object, 1),
                *map(number, (c.best_bev_iou, c.best_3d_iou, c.best_possible_recall)),
                number(c.anchors_above_threshold, 1),
            )
            for name, c in classes
        ],
    )
    yield _bands(check, "by_distance", "Matched, by distance in metres")
    yield _bands(check, "by_yaw", "Matched, by degrees off the x axis")
    yield Table(
        "Regression targets: mean (deviation)",
        ("Class", "x", "y", "z", "Length", "Width", "Height", "Yaw"),
        [
            (name, *("{mean:.2f} ({deviation:.2f})".format(**t) for t in c.targets.values()))
            for name, c in classes
            if c.targets
        ],
    )
    yield Table(
        "Least-fitting objects",
        ("Class", "Frame", "Size, m", "Box", "Best IoU"),
        [
            (name, o["frame"], _size(o["box"][3:6]), str(o["box_index"]), number(o["best_iou"]))
            for name, c in classes
            for o in c.least_fitting[:3]
        ],
        3,
    )


def _bands(check: Check, key: str, title: str) -> Table:
    bands: dict[str, list[dict[str, Any]]] = {n: getattr(c, key) for n, c in check.classes.items()}
    header = ["{from:g}-{to:g}".format(**band) for band in next(iter(bands.values()))]
    rows = [(name, *(percent(band["matched"]) for band in own)) for name, own in bands.items()]
    return Table(title, ("Class", *header), list(rows))


def fit_tables(fit: Fit) -> Iterator[Table]:
    config, grid = fit.config, fit.after.grid
    yield Table(
        f"Fitted anchors: {len(grid):,}, on cells of {grid.maps[0].cell_size[0]:.3g} m",
        ("Class", "Size (l x w x h), m", "Bottom z"),
        [
            (owner, _size(size), ", ".join(f"{z:g}" for z in entry.bottom_z or ()))
            for owner, entry in zip(config.anchor_set_titles, config.anchor_sets, strict=True)
            for size in entry.sizes
        ],
        2,
    )
    if fit.curves:
        counts = range(1, max(map(len, fit.curves.values())) + 1)
        yield Table(
            "Fitness by number of sizes",
            ("Class", *map(str, counts)),
            [(name, *(number(curve.get(k)) for k in counts)) for name, curve in fit.curves.items()],
        )

    def figures(c: ClassCheck) -> tuple[str, ...]:
        return percent(c.reach), number(c.best_bev_iou), number(c.best_3d_iou)

    held_out = f"On held-out frames ({len(fit.after.dataset):,})"
    yield Table(
        held_out
        if fit.is_held_out
        else "On the frames fitted, as they are too few to hold any out",
        ("Class", "Anchors", "Objects", "Recall at threshold", "Best BEV IoU", "Best 3D IoU"),
        [
            (name, stage.replace("_", " "), f"{c.objects:,}", *figures(c))
            for name in config.classes
            for stage, check in fit.stages.items()
            for c in [check.classes[name]]
        ],
        2,
    )
