"""`lidaranchors eval`"""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import lidaranchors as la
from lidaranchors import viz

from ..files import read_text
from .options import AsJson, Layout, Report, Split, by_class
from .output import emit_json, note, print_table


def evaluate(
    labels: Annotated[Path, typer.Argument(help="A folder or file of labels, or a dataset.yaml.")],
    detections: Annotated[Path, typer.Argument(help="Scored boxes, in any layout.")],
    split: Split = None,
    protocol: Annotated[str, typer.Option(help="lidar, kitti, nuscenes or waymo.")] = "lidar",
    iou: Annotated[
        str | None, typer.Option(help="Thresholds: 0.5, or Car=0.7,Cyclist=0.5.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(help="A polygon as WKT or GeoJSON, or its file.")
    ] = None,
    config: Annotated[
        str | None, typer.Option(help="Take the classes and their labels from it.")
    ] = None,
    detected_frames: Annotated[
        bool,
        typer.Option("--detected-frames", help="Use only the frames that the detections list."),
    ] = False,
    errors: Annotated[
        bool | None,
        typer.Option(help="Say where AP was lost. On by default, but in KITTI's JSON."),
    ] = None,
    format: Layout = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Score detections against labels."""
    from ..datasets.aligning import align
    from ..datasets.uncalibrated import as_dataset
    from ..viz.evaluation_tables import evaluation_tables

    thresholds: Any = by_class(iou, float, "--iou")
    truth = as_dataset(la.read_dataset(labels, split, format))
    found = la.read_dataset(detections)
    if detected_frames and len(found):
        listed = set(align(found, truth)[1].ids)
        truth = truth.select([k for k, name in enumerate(truth.ids) if name in listed])
    polygon = read_text(region) if region and os.path.isfile(region) else region
    result = la.evaluate(
        truth, found, protocol.lower(), iou_thresholds=thresholds, region=polygon, config=config
    )
    if as_json:
        emit_json(result.to_dict() if errors is None else result.to_dict(errors))
    else:
        for table in evaluation_tables(result, errors is not False):
            print_table(*table)
    for line in result.notes:
        note(line)
    if report:
        viz.save_report(result, report)
        note(f"Wrote {report}")
