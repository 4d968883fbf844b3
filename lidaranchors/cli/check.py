"""`lidaranchors check`"""

from typing import Annotated

import typer

import lidaranchors as la
from lidaranchors import viz

from .options import CONFIG_HELP, AsJson, DatasetPath, Layout, Report, Split
from .output import emit_json, note, print_findings, print_table, say


def check(
    dataset: DatasetPath,
    config: Annotated[str, typer.Option(help=CONFIG_HELP)],
    split: Split = None,
    format: Layout = None,
    report: Report = None,
    as_json: AsJson = False,
    points: Annotated[bool, typer.Option(help="Test the labels against a dozen sweeps.")] = True,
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
    """Say how well a config's anchors serve a dataset, and what to change."""
    from ..viz.tables import check_tables, outside_note

    loaded = la.load_config(config)
    result = la.check_anchors(loaded, la.read_dataset(dataset, split, format), points=points)
    if as_json:
        emit_json(result.to_dict())
    else:
        for table in check_tables(result):
            print_table(*table)
        for line in outside_note(result.outside_config):
            say(line + "\n")
        print_findings("Findings, most costly first", result.findings)
    if report:
        viz.save_report(result, report)
        note(f"Wrote {report}")

    shares = {name: 100 * entry.matched for name, entry in result.classes.items() if entry.objects}
    if fail_under and not shares:
        note("No label is of a class of the config.")
        raise typer.Exit(1)
    if short := [name for name, share in shares.items() if share < (fail_under or 0)]:
        note(f"Less than {fail_under:g}% is matched of: {', '.join(short)}")
    if short or (strict and result.findings):
        raise typer.Exit(1)
