"""The tables of `eval`."""

from collections.abc import Iterator
from functools import singledispatch

from ..evaluation.kitti import DIFFICULTIES, KittiEvaluation
from ..evaluation.lidar import LidarEvaluation
from ..evaluation.nuscenes import ERRORS, NuscenesEvaluation
from ..evaluation.result import Evaluation
from .tables import Table, number, percent


def evaluation_tables(result: Evaluation) -> Iterator[Table]:
    yield from _metric_tables(result)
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
