"""The cores that this process may use, and threads that keep them busy."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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


def map_ahead(work: Callable[[Part], Done], parts: Iterator[Part]) -> Iterator[Done]:
    """As `map`, while threads work on the next few parts. A lone part needs no thread."""
    first_two = list(itertools.islice(parts, 2))
    parts = itertools.chain(first_two, parts)
    if len(first_two) < 2 or (threads := scoring_threads()) == 1:
        yield from map(work, parts)
        return
    pool, running = _pool(threads, os.getpid()), deque[Future[Done]]()
    for part in parts:
        running.append(pool.submit(work, part))
        if len(running) > threads:
            yield running.popleft().result()
    for future in running:
        yield future.result()
