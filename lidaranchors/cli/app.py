"""The `lidaranchors` command. Commands import the library only when they run."""

import io
import sys

import typer

from . import check, config, demo, evaluate, fit, fit_image, view
from .output import note

app = typer.Typer(
    help="Anchors for 3D LiDAR detectors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo.demo, check.check, fit.fit, fit_image.fit_image, view.view, config.config):
    app.command()(command)
app.command("eval")(evaluate.evaluate)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name must not depend on the locale
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace"
        )
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        has_path = isinstance(error, OSError) and error.filename
        note(f"error: {error.filename}: {error.strerror}" if has_path else f"error: {error}")  # type: ignore[union-attr]
        sys.exit(2)
