"""Counting the cores that this process may use, and mapping a function in threads."""

import functools
import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Part = TypeVar("Part")
Done = TypeVar("Done")

# The files with a container's CPU quota and its period, under cgroups 2 and under cgroups 1.
CGROUP = Path("/sys/fs/cgroup")
QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])

_this_thread = threading.local()


def usable_cores() -> int:
    """Return the number of cores that this process may run on, within any container's quota."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            quota, period = map(int, " ".join((CGROUP / n).read_text() for n in names).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


def work_alone() -> None:
    """Keep the calling thread's work out of the shared threads, so that none waits behind it."""
    _this_thread.works_alone = True


def scoring_threads() -> int:
    """Return how many threads to score with: `OMP_NUM_THREADS`, or else one for each core."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdigit() and int(asked) else usable_cores()


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Return a shared pool of `threads` threads, creating it on the first call.

    `process` is the caller's process id. It is only a cache key, as threads do not survive a fork.
    """
    return ThreadPoolExecutor(threads)


def map_in_threads(work: Callable[[Part], Done], parts: Sequence[Part], threads: int) -> list[Done]:
    """Return `work(part)` for each part, in order, using up to `threads` threads."""
    if len(parts) == 1 or threads == 1 or hasattr(_this_thread, "works_alone"):
        return list(map(work, parts))
    return list(_pool(threads, os.getpid()).map(work, parts))


def map_ahead(work: Callable[[Part], Done], parts: Iterator[Part]) -> Iterator[Done]:
    """Yield `work(part)` for each of `parts`, in order, while threads compute the next few results.

    It uses `OMP_NUM_THREADS` threads, or one for each core. With only one thread or one input, it
    runs in the caller's thread.
    """
    first_two = list(itertools.islice(parts, 2))
    parts = itertools.chain(first_two, parts)
    if len(first_two) < 2 or (threads := scoring_threads()) == 1:
        yield from map(work, parts)
        return
    pool = _pool(threads, os.getpid())
    running = deque[Future[Done]]()
    for part in parts:
        running.append(pool.submit(work, part))
        if len(running) > threads:
            yield running.popleft().result()
    for future in running:
        yield future.result()
