"""`lidaranchors fit`"""

from pathlib import Path
from typing import Annotated

import typer

import lidaranchors as la
from lidaranchors import viz

from ..files import write_text
from .options import (
    CONFIG_HELP,
    AnchorsOnly,
    AsJson,
    Base,
    DatasetPath,
    Form,
    Layout,
    Report,
    Split,
    by_class,
    merges,
    numbers,
)
from .output import emit, emit_json, note, print_findings, print_table


def fit(
    dataset: DatasetPath,
    output: Annotated[Path, typer.Option(metavar="FILE.yaml", help="Where to write the config.")],
    config: Annotated[
        str | None, typer.Option(help=f"The start, whose grid is kept. {CONFIG_HELP}")
    ] = None,
    split: Split = None,
    format: Layout = None,
    sizes: Annotated[
        str | None, typer.Option(help="Sizes a class: 2, auto, or Car=2,Cyclist=auto.")
    ] = None,
    yaws: Annotated[bool, typer.Option("--yaws", help="Fit the yaws too.")] = False,
    cell: Annotated[
        float | None, typer.Option(help="Cell size in metres, with no --config.")
    ] = None,
    limits: Annotated[
        str | None,
        typer.Option("--range", metavar="X0,Y0,Z0,X1,Y1,Z1", help="In metres, with no --config."),
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(
            help="Those to fit, and merges: Pedestrian,Vehicle=Car+Van. With no --config."
        ),
    ] = None,
    fitness: Annotated[str, typer.Option(help="grid, or YOLOv5's ratio.")] = "grid",
    distance: Annotated[str, typer.Option(help="For k-means: iou or euclidean.")] = "iou",
    validate_on: Annotated[
        str | None,
        typer.Option(metavar="SPLIT", help="Measure on this split, and hold nothing out."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    to: Annotated[
        Form | None, typer.Option(help="Print the result in this form, in place of the tables.")
    ] = None,
    base: Base = None,
    anchors_only: AnchorsOnly = False,
    report: Report = None,
    as_json: AsJson = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing output.")] = False,
) -> None:
    """Fit anchors to a dataset's labels, and write them as a config."""
    from ..config.load import read_foreign
    from ..viz.tables import fit_tables, outside_note

    if output.exists():
        if any(
            Path(given).exists() and output.samefile(given)
            for given in (config, dataset, base)
            if given
        ):
            raise ValueError(f"{output} is an input of this fit; choose another --output")
        if not force:
            raise ValueError(f"{output} is there already; choose another --output, or add --force")
    if to and as_json:
        raise ValueError("--to and --json both print to stdout; choose one")
    if base and not to:
        raise ValueError("--base needs --to")
    if to and config and not base and (own := read_foreign(config)) and own.framework == to:
        base = Path(config)
    start = None if config is None else la.load_config(config)
    result = la.fit_anchors(
        la.read_dataset(dataset, split, format),
        start,
        sizes=by_class(
            sizes, lambda word: "auto" if word.lower() == "auto" else int(word), "--sizes"
        ),
        yaws=yaws,
        cell=cell,
        range=None if limits is None else numbers(limits, "--range"),
        classes=None if classes is None else merges(classes),
        fitness=fitness,
        distance=distance,
        validation=None if validate_on is None else la.read_dataset(dataset, validate_on, format),
        seed=seed,
    )
    write_text(output, la.export_config(result.config))
    if as_json:
        emit_json(result.to_dict())
    elif not to:
        for table in fit_tables(result):
            print_table(*table)
        print_findings("What new sizes cannot mend", result.after.findings)
    for line in [*result.notes, *outside_note(result.outside_config), f"Wrote {output}"]:
        note(line)
    if report:
        viz.save_report(result, report)
        note(f"Wrote {report}")
    if to:
        emit(la.export_config(result.config, to, base=base, anchors_only=anchors_only))
