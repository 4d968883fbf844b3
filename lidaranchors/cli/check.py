"""`lidaranchors check`"""

from typing import Annotated, Any

import typer

import lidaranchors as la
from lidaranchors import viz

from .options import CONFIG_HELP, AsJson, DatasetPath, Layout, Report, Split
from .output import emit_json, note, print_findings, print_table, say


def check(
    dataset: DatasetPath,
    config: Annotated[
        str | None, typer.Option(help=f"{CONFIG_HELP} Without one, only the data is checked.")
    ] = None,
    split: Split = None,
    format: Layout = None,
    report: Report = None,
    as_json: AsJson = False,
    points: Annotated[bool, typer.Option(help="Test the labels against some sweeps.")] = True,
    fail_under: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=100,
            metavar="PERCENT",
            help="Exit with 1 if less of any class's objects is matched.",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on any finding.")] = False,
) -> None:
    """Say what is wrong with a dataset or a config's anchors, and what to change."""
    from ..viz.tables import check_notes, check_tables

    if fail_under and config is None:
        raise ValueError("--fail-under needs a --config")
    frames = la.read_dataset(dataset, split, format)
    result: Any
    if config is None:
        result = la.check_labels(frames, points=points)
    else:
        result = la.check_anchors(config, frames, points=points)
    if as_json:
        emit_json(result.to_dict())
    else:
        for table in check_tables(result):
            print_table(*table)
        for line in check_notes(result):
            say(line + "\n")
        print_findings("Findings: causes first, then the most costly", result.findings)
    if report:
        viz.save_report(result, report)
        note(f"Wrote {report}")
    if (fail_under and _falls_short(result, fail_under)) or (strict and result.findings):
        raise typer.Exit(1)


def _falls_short(result: Any, least: float) -> bool:
    shares = {name: 100 * entry.matched for name, entry in result.classes.items() if entry.objects}
    if not shares:
        note("No label is of a class of the config.")
    if short := [name for name, share in shares.items() if share < least]:
        note(f"Less than {least:g}% is matched of: {', '.join(short)}")
    return bool(short or not shares)
