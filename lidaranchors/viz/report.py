"""One self-contained HTML page for a result."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from ..aliases import Pathish
from ..config.dump import to_yaml
from ..diagnosis.labels import LabelCheck
from ..evaluation.result import Evaluation
from ..files import read_text, write_text
from ..tuning.check import Check
from ..tuning.fit import Fit
from .charts import class_figure, curves_figure
from .evaluation_tables import evaluation_tables
from .tables import check_tables, fit_tables, outside_note


def save_report(result: Check | LabelCheck | Fit | Evaluation, path: Pathish) -> None:
    """Write a result as one HTML page, which needs no other file and has no script.

    Parameters
    ----------
    result : Check, LabelCheck, Fit or Evaluation
        What a check, a fit or `evaluate` gave.
    path : path
        Of the page.

    Examples
    --------
    >>> import lidaranchors as la
    >>> save_report(la.check_labels(la.simulate_scene(0)), "check.html")
    """
    page = evaluation_page(result) if isinstance(result, Evaluation) else _anchor_page(result)
    save_page(page, path)


def save_page(page: dict[str, Any], path: Pathish) -> None:
    template = jinja2.Template(read_text(Path(__file__).with_name("report.html")), autoescape=True)
    write_text(path, template.render(page, figures=_encoded(page["figures"])))


def evaluation_page(result: Evaluation) -> dict[str, Any]:
    return {
        "title": f"Evaluation: the {result.protocol} protocol",
        "findings": {},
        "notes": result.notes,
        "tables": evaluation_tables(result),
        "figures": ((name, curves_figure(curves)) for name, curves in result.curves.items()),
    }


def _anchor_page(result: Check | LabelCheck | Fit) -> dict[str, Any]:
    if isinstance(result, LabelCheck):
        findings, tables = {"Findings": result.findings}, check_tables(result)
        page: dict[str, Any] = {"title": "Label check", "notes": result.notes, "figures": ()}
        return {**page, "findings": findings, "tables": tables}
    if isinstance(result, Fit):
        stages = {k: check for k, check in result.stages.items() if k != "class_mean"}
        check, tables, notes = result.after, fit_tables(result), result.notes
        page = {"title": "Fitted anchors", "config": to_yaml(result.config)}
    else:
        stages, check, tables = {"anchors": result}, result, check_tables(result)
        page, notes = {"title": "Anchor check"}, result.notes
    findings = {"Findings": check.findings}
    if "before" in stages:
        findings = {"Findings before": stages["before"].findings, "Findings after": check.findings}
    figures = ((name, class_figure(stages, k)) for k, name in enumerate(check.classes))
    notes = notes + outside_note(result.outside_config)
    return {**page, "findings": findings, "notes": notes, "tables": tables, "figures": figures}


def _encoded(figures: Iterable[tuple[str, Figure | None]]) -> Iterable[tuple[str, str]]:
    for name, figure in figures:
        if figure:
            figure.savefig(content := io.BytesIO(), format="png", dpi=100)
            yield name, base64.b64encode(content.getvalue()).decode()
