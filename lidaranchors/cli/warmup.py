"""`lidaranchors warmup`"""

import lidaranchors as la

from .output import say


def warmup() -> None:
    """Compile every kernel now, so that no later call has to."""
    la.warmup(la.get_num_threads())
    say("Every kernel is compiled.")
