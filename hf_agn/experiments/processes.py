"""Running tasks side by side, each in its own process, so that even a crash harms no other."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Generator, Hashable, Iterable
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)


class Outcome(NamedTuple, Generic[Key]):
    """How a task ended: with its `value`, or with an `error` whose first line is the cause."""

    key: Key
    value: Any
    error: str | None
    seconds: float


def _end_with_parent() -> None:
    """Wait until the parent process ends, even by a kill, and then end this one."""
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)


def _run_in_child(task: Callable[[], object], connection: Connection) -> None:
    """Run the task in this child process, and send the parent its value or its traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    multiprocessing.current_process().daemon = False  # A task may start processes of its own.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        connection.send((task(), None))
    except Exception as error:
        connection.send((None, f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}"))


def run_tasks(
    tasks: Iterable[tuple[Key, Callable[[], object]]], jobs: int, preload: str
) -> Generator[Outcome[Key], None, None]:
    """Run each task in its own process, and yield its outcome as it ends.

    Closing the generator kills the tasks that are still running.

    Args:
        tasks: Pairs of a key and a function that can be pickled.
        jobs: How many tasks run in parallel.
        preload: A module that is imported once for all the tasks, where processes can be forked.
    """
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context: Any = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    if can_fork:
        context.set_forkserver_preload([preload])
    waiting = iter(tasks)
    running: dict[Connection, tuple[Key, multiprocessing.Process, float]] = {}
    try:
        while True:
            while len(running) < jobs and (item := next(waiting, None)):
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_run_in_child, args=(item[1], sender), daemon=True)
                process.start()
                sender.close()
                running[receiver] = item[0], process, time.perf_counter()
            if not running:
                return
            ended: list[Any] = wait(running)
            for receiver in ended:
                key, process, began = running.pop(receiver)
                try:
                    value, error = receiver.recv()
                except EOFError:
                    process.join()
                    value = None
                    error = (
                        f"Its process ended with status {process.exitcode}. If memory ran out, "
                        "give fewer --jobs."
                    )
                process.join()
                receiver.close()
                yield Outcome(key, value, error, time.perf_counter() - began)
    finally:
        for _, process, _ in running.values():
            process.kill()
            process.join()
