"""Splits large jobs over a thread pool. Small jobs, and all jobs in a forked child, stay serial."""

import operator
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Waking a thread and waiting for it takes about 60 microseconds.
_LEAST_SHARE_NS = 200_000
_MOST_THREADS = 256

_thread_count: int | None = None
_pool = ThreadPoolExecutor(_MOST_THREADS, "lidaranchors")  # starts threads only as needed


def set_num_threads(count: int) -> None:
    """Let large jobs use up to `count` threads. Results never depend on it.

    Parameters
    ----------
    count : int
        From 1 to 256.

    Examples
    --------
    >>> set_num_threads(get_num_threads())
    """
    global _thread_count
    if not 1 <= operator.index(count) <= _MOST_THREADS:
        raise ValueError(f"count must be from 1 to {_MOST_THREADS}, not {count}")
    _thread_count = operator.index(count)


def get_num_threads() -> int:
    """Return how many threads a large job may use.

    Until `set_num_threads` is called, that is `LIDARANCHORS_NUM_THREADS`, or else the cores
    that the process may use, at most 8. A forked child starts with 1.

    Examples
    --------
    >>> get_num_threads() >= 1
    True
    """
    global _thread_count
    if _thread_count is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        setting = os.environ.get("LIDARANCHORS_NUM_THREADS") or str(min(cores or 1, 8))
        if not setting.isdecimal() or not 1 <= int(setting) <= _MOST_THREADS:
            raise ValueError(
                f"LIDARANCHORS_NUM_THREADS must be from 1 to {_MOST_THREADS}, not {setting!r}"
            )
        _thread_count = int(setting)
    return _thread_count


def run_split(job: Callable[..., T], count: int, cost_ns: float, *arguments: Any) -> list[T]:
    """Call `job(start, stop, *arguments)` over `range(count)`; return its results in order.

    `cost_ns` is a rough serial time for the whole job. A job must not call `run_split` itself.
    """
    # Once the main thread has ended, Python's pools take no more work.
    if cost_ns < 2 * _LEAST_SHARE_NS or not threading.main_thread().is_alive():
        return [job(0, count, *arguments)]
    shares = max(1, min(get_num_threads(), count, int(cost_ns // _LEAST_SHARE_NS)))
    edges = [count * share // shares for share in range(shares + 1)]
    others = [_pool.submit(job, edges[k], edges[k + 1], *arguments) for k in range(1, shares)]
    return [job(0, edges[1], *arguments), *(other.result() for other in others)]


def _drop_pool() -> None:
    global _pool, _thread_count
    _pool = ThreadPoolExecutor(_MOST_THREADS, "lidaranchors")
    _thread_count = 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_pool)
