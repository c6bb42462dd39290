"""The cores that this process may use, and threads that keep them busy."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")
Done = TypeVar("Done")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def scoring_threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdigit() and int(asked) else usable_cores()


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Each process has its own, since threads do not outlive a fork."""
    return ThreadPoolExecutor(threads)


def map_in_threads(work: Callable[[Part], Done], parts: Sequence[Part], threads: int) -> list[Done]:
    if len(parts) == 1 or threads == 1:
        return list(map(work, parts))
    return list(_pool(threads, os.getpid()).map(work, parts))
