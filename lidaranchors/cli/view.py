"""`lidaranchors view`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lidaranchors as la
from lidaranchors import viz

from .options import CONFIG_HELP, Layout, Split
from .output import note

if TYPE_CHECKING:
    from ..viz.scene import Scene


def view(
    source: Annotated[Path, typer.Argument(metavar="DATASET_OR_SWEEP")],
    frame: Annotated[
        str | None, typer.Option(metavar="ID", help="By default, the first with points.")
    ] = None,
    config: Annotated[str | None, typer.Option(help=CONFIG_HELP)] = None,
    detections: Annotated[Path | None, typer.Option(help="Scored boxes, in any layout.")] = None,
    model: Annotated[Path | None, typer.Option(help="Detect with this run or .onnx file.")] = None,
    min_score: Annotated[
        float | None, typer.Option(help="Leave out detections below this; with --model, 0.3.")
    ] = None,
    augment: Annotated[
        bool, typer.Option("--augment", help="Show what training is fed. Needs --config.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="For --augment.")] = 0,
    split: Split = None,
    format: Layout = None,
    columns: Annotated[int | None, typer.Option(help="Floats a point in a .bin sweep.")] = None,
    colour: Annotated[str, typer.Option(help="Colour points by height or intensity.")] = "height",
    hide: Annotated[
        list[str] | None,
        typer.Option(
            help="A class, or labels, positive, forced, ignored, detections, range, grid."
        ),
    ] = None,
    top: Annotated[bool, typer.Option("--top", help="Start the 3D view from above.")] = False,
    bev: Annotated[bool, typer.Option("--bev", help="Draw from above with matplotlib.")] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Write a picture; needs no display.")
    ] = None,
) -> None:
    """Show points, labels, their anchors and detections."""
    if output is None:
        from ..viz.display import require_display

        require_display()
    from ..datasets.aligning import align
    from ..viz.scene import GROUPS

    grid = None if config is None else la.AnchorGrid(config)
    labels = _read_source(source, frame, split, format, columns)
    if augment and (grid is None or detections is not None):
        raise ValueError("--augment needs --config, and cannot be combined with --detections")
    augmenter = la.Augmenter(grid.config, labels) if augment and grid else None
    if model is not None and detections is not None:
        raise ValueError("give --model or --detections, not both")
    detector = None if model is None else la.Detector.load(model)
    found = scored = None
    worth_showing = set(labels.sweeps)
    if detections is not None:
        found, given = align(la.read_dataset(detections), labels)
        worth_showing &= set(given.ids)
        if found.scores is not None and min_score is not None:
            found = found.filter(found.scores >= min_score)
        try:
            scored = la.evaluate(labels, found, config=grid.config if grid else None)
        except ValueError as error:
            note(f"Detections are not compared with labels: {error}")

    def scene_at(index: int, colour_by: str) -> "Scene":
        own, matches = labels[index], scored.frame(labels.ids[index]) if scored else None
        if augmenter and own.has_points:
            own = _augmented(own, augmenter, seed)
        if detector and own.has_points:
            sure = _detected(own, detector, 0.3 if min_score is None else min_score)
            return viz.build_scene(own, grid, sure, colour_by=colour_by, colour_detections=True)
        return viz.build_scene(
            own, grid, found[index] if found else None, matches=matches, colour_by=colour_by
        )

    first = next((name for name in labels.ids if name in worth_showing), labels.ids[0])
    start = labels.index_of(first if frame is None else frame)
    names = [*GROUPS, *labels.class_names, *(grid.config.classes if grid else ())]
    names += detector.config.class_names if detector else []
    hidden = _spellings_of(hide or [], names + (found.class_names if found else []))
    if not labels[start].has_points:
        note(f"Frame {labels.ids[start]} has no sweep, so only boxes are drawn.")
    if output is None and not bev:
        viz.show(
            scene_at,
            len(labels),
            start=start,
            hidden=hidden,
            colour_by=colour,
            from_above=top,
            report=note,
        )
        return
    scene = scene_at(start, colour).without(hidden)
    if output is None:
        _show_bev(scene)
    elif bev:
        viz.save_bev(scene, output)
    else:
        viz.save_3d(scene, output, from_above=top)
    if output:
        note(f"Wrote {output}")


def _detected(frame: "la.Frame", detector: "la.Detector", least: float) -> "la.Frame":
    found = detector.predict(frame)
    return (found if found.scores is None else found.filter(found.scores >= least))[0]


def _augmented(frame: "la.Frame", augmenter: "la.Augmenter", seed: int) -> "la.Frame":
    import numpy as np

    rng, name = np.random.default_rng([seed, frame.index]), f"{frame.id}, augmented"
    points, boxes, classes = augmenter(
        frame.points(), frame.boxes, frame.names, rng, keep_others=True
    )
    names = np.array([*augmenter.config.class_names, "Other"])[classes]
    return la.Dataset(boxes, names, [name] * len(boxes), ids=[name], points={name: points})[0]


def _read_source(
    source: Path, frame: str | None, split: str | None, format: str | None, columns: int | None
) -> "la.Dataset":
    from ..datasets.uncalibrated import as_dataset

    if len(labels := as_dataset(la.read_dataset(source, split, format))) == 0:
        raise ValueError(f"{source}: has no frames")
    if source.is_file() and len(labels) == 1 and len(labels.boxes) == 0:  # a lone sweep
        labels = labels.replace(ids=[frame or labels.ids[0]])
        if columns is not None:
            return labels.replace(points={labels.ids[0]: la.read_points(source, columns=columns)})
    if columns is not None:
        raise ValueError(
            "--columns is for one sweep; for a dataset, give point_columns in dataset.yaml"
        )
    return labels


def _spellings_of(asked: list[str], names: list[str]) -> list[str]:
    spellings = []
    for word in asked:
        if not (alike := [name for name in names if name.casefold() == word.casefold()]):
            raise ValueError(
                f"--hide must name a layer or a class, not {word!r}: {', '.join(names)}"
            )
        spellings += alike
    return spellings


def _show_bev(scene: "Scene") -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(13, 8), layout="constrained")
    if figure.canvas.required_interactive_framework is None:
        raise OSError("matplotlib has no window toolkit here; install tkinter, or use --output")
    viz.draw_bev(scene, axes)
    pyplot.show()
