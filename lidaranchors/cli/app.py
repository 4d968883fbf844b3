"""The `lidaranchors` command. Commands import the library only when they run."""

import sys

import typer

from . import config, demo
from .output import note

app = typer.Typer(
    help="Anchors for 3D LiDAR detectors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo.demo, config.config):
    app.command()(command)


def main() -> None:
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        has_path = isinstance(error, OSError) and error.filename
        note(f"error: {error.filename}: {error.strerror}" if has_path else f"error: {error}")  # type: ignore[union-attr]
        sys.exit(2)
