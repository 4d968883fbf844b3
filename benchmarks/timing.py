"""Times a call of ours beside its peers."""

import itertools
import time
import tracemalloc
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Call = Callable[[], Any]


class Case(NamedTuple):
    name: str
    ours: Call
    peers: Mapping[str, Call] = {}
    target: float | None = None  # the fastest peer's time over ours
    is_slow: bool = False  # time one call, and take the peak memory from the same one
    peer_scale: float = 1.0  # where a slow peer is timed on a stated share of the work


def _seconds_a_call(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def best_times(calls: list[Call], rounds: int) -> list[float]:
    """Return each call's best mean over bursts of 20 ms. The calls take turns, to share noise."""
    for call in calls:
        call()
    best = [_seconds_a_call(call, 1) for call in calls]
    for turn in range(rounds):
        for k, call in enumerate(calls):
            if best[k] * (turn + 1) < 3:
                time.sleep(0.02)  # a peer's idle threads spin for a while
                best[k] = min(best[k], _seconds_a_call(call, max(1, int(0.02 / best[k]))))
    return best


def traced(call: Call) -> tuple[float, int]:
    """Return one call's time, and the most that Python, NumPy and Numba held (not PyTorch)."""
    tracemalloc.start()
    seconds = _seconds_a_call(call, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def in_turn(call, samples):
    """Return a call that takes the next sample each time, so that none stays in the cache."""
    cycle = itertools.cycle(samples)
    return lambda: call(next(cycle))
