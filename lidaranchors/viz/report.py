"""One self-contained HTML page for a result."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from ..aliases import Pathish
from ..config.dump import to_yaml
from ..files import read_text, write_text
from ..tuning.check import Check
from ..tuning.fit import Fit
from .charts import class_figure
from .tables import check_tables, fit_tables, outside_note


def save_report(result: Check | Fit, path: Pathish) -> None:
    """Write the result of `check_anchors` or `fit_anchors` as a page that needs no other file."""
    if isinstance(result, Fit):
        stages = {k: check for k, check in result.stages.items() if k != "class_mean"}
        check, tables = result.after, list(fit_tables(result))
        page = {"title": "Fitted anchors", "config": to_yaml(result.config)}
        notes = result.notes
    else:
        stages, check, tables = {"anchors": result}, result, list(check_tables(result))
        page, notes = {"title": "Anchor check"}, []
    findings = {"Findings": check.findings}
    if "before" in stages:
        findings = {"Findings before": stages["before"].findings, "Findings after": check.findings}
    figures = ((name, class_figure(stages, k)) for k, name in enumerate(check.classes))
    template = jinja2.Template(read_text(Path(__file__).with_name("report.html")), autoescape=True)
    notes = notes + outside_note(result.outside_config)
    write_text(
        path,
        template.render(
            page, findings=findings, notes=notes, tables=tables, figures=_encoded(figures)
        ),
    )


def _encoded(figures: Iterable[tuple[str, Figure | None]]) -> Iterable[tuple[str, str]]:
    for name, figure in figures:
        if figure:
            figure.savefig(content := io.BytesIO(), format="png", dpi=100)
            yield name, base64.b64encode(content.getvalue()).decode()
