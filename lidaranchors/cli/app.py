"""The `lidaranchors` command. Commands import the library only when they run."""

import io
import logging
import sys
import warnings

import typer

from . import (
    check,
    config,
    convert,
    demo,
    evaluate,
    export,
    fit,
    fit_image,
    import_checkpoint,
    predict,
    simulate,
    train,
    view,
    warmup,
)
from .interrupts import stopping_quietly
from .output import note

app = typer.Typer(
    help="From labelled LiDAR sweeps to a 3D detector.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo.demo, check.check, fit.fit, fit_image.fit_image, view.view, config.config):
    app.command()(command)
app.command()(train.train)
app.command()(predict.predict)
app.command()(export.export)
app.command("import")(import_checkpoint.import_checkpoint)
app.command("eval")(evaluate.evaluate)
app.command()(convert.convert)
app.command()(simulate.simulate)
app.command()(warmup.warmup)


class _NoteOnce(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())
        self.setLevel(logging.CRITICAL)


def main() -> None:
    log = logging.getLogger("lidaranchors")  # it speaks only of compiling
    log.handlers, log.propagate = [_NoteOnce()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name must not depend on the locale
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace"
        )
    try:
        with warnings.catch_warnings(), stopping_quietly():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            app()
    except (ValueError, OSError, ImportError, MemoryError) as error:
        note(f"error: {_describe(error)}")
        sys.exit(2)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else str(error)
