"""`lidaranchors fit-image`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la
from lidaranchors import viz

from .options import AsJson, height_by_width
from .output import emit_json, note, print_table


def fit_image(
    labels: Annotated[Path, typer.Argument(help="A folder of YOLO or Pascal VOC labels.")],
    count: Annotated[int, typer.Option(help="How many anchors.")] = 9,
    method: Annotated[
        str, typer.Option(help="yolov5, or yolov2 for IoU k-means alone.")
    ] = "yolov5",
    train_size: Annotated[int, typer.Option(help="The longer side of a training image.")] = 640,
    image_size: Annotated[
        str | None, typer.Option(metavar="HxW", help="For YOLO labels without their images.")
    ] = None,
    outlines: Annotated[
        bool | None, typer.Option("--outlines/--keypoints", help="What long YOLO lines hold.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the sizes and anchors.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit image anchors to 2D labels."""
    shape = height_by_width(image_size, "--image-size") if image_size else None
    fit = la.fit_image_anchors(
        la.read_image_sizes(labels, train_size=train_size, image_size=shape, outlines=outlines),
        count,
        method=method,
        seed=seed,
    )
    keys = ("fitness", "best_possible_recall", "anchors_above_threshold", "mean_iou")
    figures = {key: getattr(fit, key) for key in keys}
    if as_json:
        emit_json({"anchors": fit.anchors.tolist(), **figures})
    else:
        rows = [(f"{width:.1f}", f"{height:.1f}") for width, height in fit.anchors]
        print_table(
            f"Anchors for {len(fit.sizes):,} boxes, in pixels", ("Width", "Height"), rows, 0
        )
        print_table(
            "Their fit",
            [key.replace("_", " ") for key in keys],
            [[f"{v:.4f}" for v in figures.values()]],
            0,
        )
    if plot:
        from ..viz.bev import save_figure

        save_figure(viz.size_scatter(fit), plot)
        note(f"Wrote {plot}")
