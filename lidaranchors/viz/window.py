"""The interactive Open3D window."""

from __future__ import annotations

import itertools
import re
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PIL import Image

from ..aliases import Array
from ..files import writing
from .camera import Camera
from .display import require_display
from .geometry import load_open3d
from .legend import legend_image
from .overlay import Overlay
from .scene import Scene, surroundings
from .stage import Stage

# Given a frame's position and "height" or "intensity", returns its scene.
SceneSource = Callable[[int, str], Scene]

_SIZE = (1400, 850)
_RIGHT, _LEFT = 262, 263  # GLFW's codes for the arrow keys
_LAYER_KEYS = {
    "L": "labels",
    "A": "positive",
    "F": "forced",
    "I": "ignored",
    "D": "detections",
    "R": "range",
    "G": "grid",
}
KEYS = (
    "N, P or arrows: next, previous frame",
    "L labels, A positive, F forced, I ignored",
    "D detections, R range, G grid",
    "O: next object   V: whole scene",
    "T: top or 3D   C: height or intensity",
    "S: save a picture   H: legend   Q: quit",
)


def show(
    scenes: Scene | SceneSource,
    count: int = 1,
    *,
    start: int = 0,
    hidden: Iterable[str] = (),
    colour_by: str = "height",
    from_above: bool = False,
    report: Callable[[str], object] = print,
) -> None:
    """Open a window on one scene, or on `count` made on demand, and return when it is closed.

    Parameters
    ----------
    scenes : Scene or function
        `scenes(index, colour_by)` makes one.
    count, start : int
        How many there are, and the first to show.
    hidden : names
        The groups and classes that start switched off.
    colour_by : str
        "height" or "intensity".
    from_above : bool
        Begin looking straight down.
    report : function
        Is told each change.

    Raises
    ------
    OSError
        At once, where there is no display.

    Examples
    --------
    >>> from lidaranchors import simulate_scene, viz
    >>> scene = viz.build_scene(simulate_scene(0, beams=16))
    >>> show(scene)  # doctest: +SKIP
    """
    require_display()
    source = (lambda index, colours: scenes) if isinstance(scenes, Scene) else scenes
    _Viewer(source, count, start, set(hidden), colour_by, from_above, report).run()


class _Viewer:
    def __init__(
        self,
        source: SceneSource,
        count: int,
        index: int,
        hidden: set[str],
        colour_by: str,
        from_above: bool,
        report: Callable[[str], object],
    ) -> None:
        self._source, self._count, self._index, self._report = source, count, index, report
        self._hidden, self._colour_by, self._from_above = hidden, colour_by, from_above
        self._object = -1  # the whole scene
        self._classes: list[str] = []  # in the order met, so that a digit keeps its class
        self._scene = source(index, colour_by)
        self._stage = Stage(load_open3d().visualization.VisualizerWithKeyCallback(), _SIZE, True)
        self._overlay: Overlay | None = None

    def run(self) -> None:
        actions: dict[int | str, Callable[[], None]] = {
            **dict.fromkeys(("N", _RIGHT), partial(self._step, 1)),
            **dict.fromkeys(("P", _LEFT), partial(self._step, -1)),
            **{key: partial(self._toggle, group) for key, group in _LAYER_KEYS.items()},
            **{str(k + 1): partial(self._toggle_class, k) for k in range(9)},
            "H": partial(self._toggle, "legend"),
            "O": self._next_object,
            "V": partial(self._focus, -1),
            "T": self._switch_view,
            "C": self._switch_colours,
            "S": self._save,
        }
        # Callbacks only queue: in our own loop, errors and Ctrl-C arrive as they should.
        window, pending = self._stage.visualizer, deque[Callable[[], None]]()
        for key, action in actions.items():
            code = ord(key) if isinstance(key, str) else key
            window.register_key_callback(code, lambda _, action=action: pending.append(action))
        try:
            self._focus(-1)
            while window.poll_events():
                while pending:
                    pending.popleft()()
                if self._overlay:
                    self._overlay.follow_camera()
                time.sleep(0.01)
        finally:
            window.destroy_window()

    def _draw(self, news: str) -> None:
        names = (layer.class_name for layer in self._scene.layers if layer.class_name)
        self._classes = list(dict.fromkeys([*self._classes, *sorted(names)]))
        shown, self._overlay = self._scene.without(self._hidden), None
        self._stage.show(shown)
        if "legend" not in self._hidden:
            digits = [
                f"{k}: {name}{' (off)' * (name in self._hidden)}"
                for k, name in enumerate(self._classes[:9], 1)
            ]
            self._overlay = Overlay(self._stage, legend_image(shown, ["", *KEYS, *digits]))
        self._report(news)

    def _step(self, by: int) -> None:
        self._index = (self._index + by) % self._count
        try:
            self._scene = self._source(self._index, self._colour_by)
        except (ValueError, OSError) as error:  # one damaged sweep need not end the visit
            self._report(f"error: {error}")
        else:
            self._focus(-1)

    def _toggle(self, name: str) -> None:
        self._hidden ^= {name}
        self._draw(f"{name}: {'off' if name in self._hidden else 'on'}")

    def _toggle_class(self, index: int) -> None:
        if index < len(self._classes):
            self._toggle(self._classes[index])

    def _objects(self) -> Array:
        return self._scene.without(self._hidden).objects()

    def _next_object(self) -> None:
        if count := len(self._objects()):
            self._focus((self._object + 1) % count)

    def _focus(self, index: int) -> None:
        chosen, self._object = self._objects()[index : index + 1], index
        subject = surroundings(chosen) if len(chosen) else self._scene.subject(close=True)
        self._stage.visualizer.get_render_option().point_size = 4.0 if len(chosen) else 2.0
        self._stage.aim(Camera.framing(subject, _SIZE[0] / _SIZE[1], self._from_above))
        self._draw(self._scene.title + (f", object {index + 1}" if len(chosen) else ""))

    def _switch_view(self) -> None:
        self._from_above = not self._from_above
        self._focus(self._object)

    def _switch_colours(self) -> None:
        self._colour_by = "height" if self._colour_by == "intensity" else "intensity"
        self._scene = self._source(self._index, self._colour_by)
        self._draw(f"Points by {self._colour_by}")

    def _save(self) -> None:
        stem = re.sub(r"\W+", "-", self._scene.title.lower()).strip("-")[:80]
        path = next(p for k in itertools.count(1) if not (p := Path(f"{stem}-{k}.png")).exists())
        with writing(path) as scratch:
            Image.fromarray(self._stage.capture()).save(scratch)
        self._report(f"Wrote {path}")
