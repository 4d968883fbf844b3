"""Printing. Results go to stdout, notes to stderr, and users' text is never read as markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from rich import box
from rich.console import Console
from rich.table import Table


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a pipe has no edge to wrap at
    return console


def _printable(text: str) -> str:
    """Show control characters, which a terminal would otherwise obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(text: str = "", style: str | None = None) -> None:
    _console().print(_printable(text), style=style, soft_wrap=True)


def emit(text: str) -> None:
    """Print a document for another program, exactly as it is."""
    sys.stdout.write(text)


def emit_json(content: Any) -> None:
    emit(json.dumps(content, indent=2, allow_nan=False) + "\n")


def note(text: str) -> None:
    _console(stderr=True).print(_printable(text), soft_wrap=True)


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> None:
    """Print a table whose first `text_columns` are flush left, and the rest flush right."""
    if not (rows := list(rows)):
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for k, name in enumerate(header):
        justify: Literal["left", "right"] = "left" if k < text_columns else "right"
        table.add_column(_printable(name), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    say(title, "bold")
    _console().print(table)
    say()


def print_findings(title: str, findings: Sequence[Any]) -> None:
    if not findings:
        say("No findings.", "green")
        return
    say(title, "bold")
    for rank, finding in enumerate(findings, 1):
        say(f"{rank:2}. {finding.problem}")
        say(f"    {finding.fix}", "cyan")
