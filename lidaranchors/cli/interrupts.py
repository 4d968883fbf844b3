"""Ctrl-C, wherever it lands."""

import contextlib
from collections.abc import Iterator

from .output import note


@contextlib.contextmanager
def stopping_quietly(advice: str | None = None) -> Iterator[None]:
    """End with the shell's status for Ctrl-C, and no traceback.

    When the key is pressed inside a kernel, Numba wraps the interrupt in `SystemError`s.
    """
    try:
        yield
    except (KeyboardInterrupt, SystemError) as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if not isinstance(cause, KeyboardInterrupt):
            raise
        if advice:
            note(advice)
        raise SystemExit(130) from None
