"""Grouping rows into chunks for the model, from a file or from a live pipe."""

import itertools
import queue
import threading
from collections.abc import Iterator
from typing import TypeVar

Item = TypeVar("Item")
# How long a chunk waits for one more row before it goes ahead without. Set by hand.
MAX_WAIT_SECONDS = 0.02


def full_chunks(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` items, and then any that are left."""
    while chunk := list(itertools.islice(items, size)):
        yield chunk


def ready_chunks(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of up to `size` items, without waiting for a slow source to fill one.

    A thread reads ahead. An error of the source is raised after the items that came before it.
    """
    arrivals: queue.Queue[Item | Exception] = queue.Queue(size)

    def read() -> None:
        """Put each item on the queue, then the exception that ended them, even `StopIteration`."""
        try:
            while True:
                arrivals.put(next(items))
        except Exception as ending:  # StopIteration too
            arrivals.put(ending)

    threading.Thread(target=read, daemon=True).start()
    chunk: list[Item] = []
    while True:
        try:
            item = arrivals.get(timeout=MAX_WAIT_SECONDS if chunk else None)
        except queue.Empty:
            yield chunk
            chunk = []
            continue
        if isinstance(item, Exception):
            if chunk:
                yield chunk
            if isinstance(item, StopIteration):
                return
            raise item
        chunk.append(item)
        if len(chunk) == size:
            yield chunk
            chunk = []
