"""Shows how far training is: a bar on a terminal, and a line now and then."""

import time
from pathlib import Path
from typing import Any, Self

from rich import progress
from rich.console import Console

from ..evaluation.result import Evaluation

_SECONDS_BETWEEN_LINES = 30


def tell_result(result: Evaluation, is_held_out: bool, report: Path) -> None:
    frames = "held-out frames" if is_held_out else "frames that were trained on"
    console, mean = Console(stderr=True, highlight=False, markup=False), result.metrics["mean"]
    if mean["ap_3d"] is not None:
        console.print(
            f"Mean AP on {frames}: {mean['ap_3d']:.1f} in 3D, {mean['ap_bev']:.1f} in BEV"
        )
    console.print(f"Wrote {str(report)!r}", soft_wrap=True, emoji=False)


class Progress:
    def __init__(self, steps: range, per_epoch: int, is_shown: bool) -> None:
        self._steps, self._done, self._epochs = steps, 0, steps.stop // per_epoch
        self._start = self._told = time.monotonic()
        self._console = Console(stderr=True, quiet=not is_shown, highlight=False)
        self._bar = progress.Progress(
            console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._task = self._bar.add_task("Training", total=steps.stop, completed=steps.start)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def advance(self) -> None:
        self._done += 1
        self._bar.advance(self._task)
        if not self._console.is_terminal and time.monotonic() - self._told > _SECONDS_BETWEEN_LINES:
            self._say(f"Step {self._steps.start + self._done:,} of {self._steps.stop:,}")

    def tell(self, figures: dict[str, Any]) -> None:
        """Print an epoch's figures, if it is the first, the last or was measured."""
        text = f"Epoch {figures['epoch']} of {self._epochs}: loss {figures['losses']['total']:.3f}"
        if figures.get("ap_3d") is not None:
            self._say(f"{text}, held-out 3D AP {figures['ap_3d']:.1f}")
        elif figures["epoch"] in (1, self._epochs):
            self._say(text)

    def _say(self, text: str) -> None:
        self._told, done = time.monotonic(), self._done + 1
        left = (self._told - self._start) * max(len(self._steps) - done, 0) / done
        self._console.print(f"{text}; {left // 60:.0f} min {left % 60:.0f} s left")
