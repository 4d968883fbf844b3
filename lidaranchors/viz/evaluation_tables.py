"""The tables of `eval`."""

from collections.abc import Iterator
from functools import singledispatch
from typing import Any

from ..evaluation.errors import CAUSES
from ..evaluation.kitti import DIFFICULTIES, KittiEvaluation
from ..evaluation.lidar import LidarEvaluation
from ..evaluation.nuscenes import ERRORS, NuscenesEvaluation
from ..evaluation.result import Evaluation
from ..evaluation.waymo import LEVELS, WaymoEvaluation
from .tables import Table, number, percent

_MOST_CONFUSED = 11  # classes in a matrix that can still be read


def evaluation_tables(result: Evaluation, errors: bool = True) -> Iterator[Table]:
    yield from _metric_tables(result)
    if errors:
        yield from _error_tables(result.errors)
    yield Table(
        "Left out",
        ("Of the", "Why", "Boxes"),
        [
            (side, why, f"{count:,}")
            for side, own in result.left_out.items()
            for why, count in own.items()
        ],
        2,
    )


def _error_tables(errors: dict[str, Any]) -> Iterator[Table]:
    causes = [cause.replace("_", " ").capitalize() for cause in (*CAUSES, "misses")]
    yield Table(
        "Where AP was lost, in points",
        ("Class", "AP", *causes),
        [
            (name, *(number(value, 1) for value in (own["ap"], *own["lost"].values())))
            for name, own in errors["classes"].items()
        ],
    )
    yield _confusion_table(
        [*errors["confusion"]["classes"], "(none)"], errors["confusion"]["matrix"]
    )
    yield Table(
        "The worst frames",
        ("Frame", "Labels", "Missed", "False"),
        [tuple(map(str, own.values())) for own in errors["worst_frames"][:5]],
    )
    yield Table(
        "Confident detections with no label, which is often missing",
        ("Frame", "Class", "Score", "x", "y"),
        [
            (
                own["frame"],
                own["class"],
                f"{own['score']:.3g}",
                *(number(v, 1) for v in own["box"][:2]),
            )
            for own in errors["unlabelled"][:8]
        ],
        2,
    )


def _confusion_table(names: list[str], matrix: list[list[int]]) -> Table:
    rows = list(zip(names, matrix, strict=True))
    if len(names) <= _MOST_CONFUSED:
        return Table(
            "Labels (rows) against confident detections",
            ("", *names),
            [(name, *(f"{count:,}" for count in row)) for name, row in rows],
        )
    cases = [
        (count, label, found)
        for label, row in rows
        for found, count in zip(names, row, strict=True)
        if count and label != found
    ]
    return Table(
        "The commonest confusions of confident detections",
        ("Label", "Detection", "Cases"),
        [(label, found, f"{count:,}") for count, label, found in sorted(cases, reverse=True)[:12]],
        2,
    )


@singledispatch
def _metric_tables(result: Evaluation) -> Iterator[Table]:
    raise TypeError(f"{type(result).__name__} has no tables")


@_metric_tables.register
def _lidar(result: LidarEvaluation) -> Iterator[Table]:
    metrics = result.metrics
    classes, keys = metrics["classes"].items(), ("ap_bev", "ap_3d", "aph_3d")
    yield Table(
        "Average precision, in percent",
        ("Class", "IoU", "Labels", "Detections", "BEV", "3D", "3D, heading", "Flipped"),
        [
            *(
                (
                    name,
                    f"{c['iou_threshold']:g}",
                    f"{c['labels']:,}",
                    f"{c['detections']:,}",
                    *(number(c[key], 2) for key in keys),
                    percent(c["flipped"]),
                )
                for name, c in classes
            ),
            ("Mean", "", "", "", *(number(metrics["mean"][key], 2) for key in keys), ""),
        ],
    )
    bands = next(iter(classes))[1]["by_distance"]
    yield Table(
        "BEV / 3D AP, by distance in metres",
        ("Class", *("{from:g}-{to:g}".format(**band) for band in bands)),
        [
            (
                name,
                *(f"{number(b['ap_bev'], 1)} / {number(b['ap_3d'], 1)}" for b in c["by_distance"]),
            )
            for name, c in classes
        ],
    )
    yield Table(
        "The score threshold of best 3D F1",
        ("Class", "Threshold", "F1", "Precision", "Recall"),
        [
            (
                name,
                f"{best['score_threshold']:.4g}",
                *(number(best[k]) for k in ("f1", "precision", "recall")),
            )
            for name, c in classes
            if (best := c["best_f1"])
        ],
    )


@_metric_tables.register
def _kitti(result: KittiEvaluation) -> Iterator[Table]:
    for name, own in result.metrics.items():
        yield Table(
            f"{name}: average precision, in percent",
            (
                "Metric",
                *(f"{points} {level}" for points in ("R40", "R11") for level in DIFFICULTIES),
            ),
            [
                (
                    key.upper().replace("_LOOSE", ", loose"),
                    *(number(v, 4) for v in ap["R40"] + ap["R11"]),
                )
                for key, ap in own.items()
            ],
        )


@_metric_tables.register
def _nuscenes(result: NuscenesEvaluation) -> Iterator[Table]:
    metrics = result.metrics
    rows = {**metrics["classes"], "mean": {"ap": metrics["mean_ap"], **metrics["tp_errors"]}}
    yield Table(
        f"mAP {metrics['mean_ap']:.4f}, NDS {metrics['nd_score']:.4f}",
        ("Class", "AP", "ATE", "ASE", "AOE", "AVE", "AAE"),
        [(name, *(number(c[key]) for key in ("ap", *ERRORS))) for name, c in rows.items()],
    )


@_metric_tables.register
def _waymo(result: WaymoEvaluation) -> Iterator[Table]:
    def cells(figures: dict[str, Any]) -> list[str]:
        return [number(figures[level][key], 4) for level in LEVELS for key in ("ap", "aph")]

    metrics, header = result.metrics, ("L1 AP", "L1 APH", "L2 AP", "L2 APH")
    rows = {name: metrics["classes"][name] for name in result.curves}
    rows["Mean, without Sign" if "Sign" in rows else "Mean"] = metrics["mean"]
    yield Table("By class", ("Class", *header), [(k, *cells(own)) for k, own in rows.items()])
    yield Table(
        "By range",
        ("Class", "Metres", *header),
        [
            (name, band, *cells(own))
            for name in result.curves
            for band, own in metrics["ranges"][name].items()
        ],
        2,
    )
