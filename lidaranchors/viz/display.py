"""Whether a window can be opened. Without one, Open3D would wait for ever on an unseen picture."""

import ctypes
import os
import sys
import threading
from pathlib import Path

_PATIENCE_S = 3


def require_display() -> None:
    if sys.platform in ("darwin", "win32"):
        return
    wayland, x11 = os.environ.get("WAYLAND_DISPLAY"), os.environ.get("DISPLAY")
    if wayland and Path(os.environ.get("XDG_RUNTIME_DIR", ""), wayland).exists():
        return
    if not (x11 and _x11_answers()):
        problem = f"the display {x11} does not answer" if x11 else "there is no display"
        raise OSError(
            f"No window can open, as {problem}. Write a picture instead: --output FILE.png"
        )


def _x11_answers() -> bool:
    try:
        library = ctypes.CDLL("libX11.so.6")
    except OSError:
        return False
    library.XOpenDisplay.restype = ctypes.c_void_p
    # The connection stays open: a server may reset itself when its last client leaves.
    opened: list[int | None] = []
    attempt = threading.Thread(
        target=lambda: opened.append(library.XOpenDisplay(None)), daemon=True
    )
    attempt.start()
    attempt.join(_PATIENCE_S)
    return any(opened)
