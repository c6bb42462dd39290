"""The processes that `accelerate launch` or `torchrun` starts for one training.

The main process alone reads the data, makes the statistics and writes files. The others wait for a
job from it, so that all start from the very same model.
"""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar, cast

from hf_agn.errors import InputError
from hf_agn.options import Chosen

Value = TypeVar("Value")
# The others wait while the main process counts, which on a large corpus outlasts torch's default.
# Set by hand, so long that it never ends a run.
TIMEOUT = timedelta(days=7)


def process_count() -> int:
    """Return how many processes `torchrun` or `accelerate launch` started, or 1 without either."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def is_main_process() -> bool:
    """Tell whether this is the main process, of rank 0."""
    return process_count() == 1 or os.environ.get("RANK", "0") == "0"


class Processes:
    """Communication among a run's processes. A single process needs none, and loads no torch.

    `size` is their number, and `is_main` tells whether this is the main one.
    """

    def __init__(self, device: str = "auto") -> None:
        self.size = process_count()
        self.is_main = is_main_process()
        if self.size > 1:
            import torch
            from accelerate import PartialState

            PartialState(cpu=device == "cpu" or not torch.cuda.is_available())
            self._network = torch.distributed
            self._group = self._network.new_group(backend="gloo", timeout=TIMEOUT)

    def broadcast(self, value: Value) -> Value:
        """Return the value that the main process gave. Every process must call this."""
        if self.size == 1:
            return value
        box = [value]
        self._network.broadcast_object_list(box, group=self._group)
        return value if self.is_main else box[0]

    def wait(self) -> None:
        """Block until every process has got here."""
        if self.size > 1:
            self._network.barrier(self._group)

    def together(self, work: Callable[..., Value], *arguments: object) -> Value:
        """From the main process, have every process call `work(processes, *arguments)`."""
        self.broadcast((work, arguments))
        return work(self, *arguments)

    def follow(self) -> object:
        """In a worker process, run each function that the main process sends, until that one ends.

        Then return the main process's result, or raise its `InputError`.
        """
        while isinstance(job := self.broadcast(None), tuple):
            with suppress(InputError):  # The main process gets it too, and reports it.
                job[0](self, *job[1])
        if isinstance(job, InputError):
            raise job
        return job


def on_main_process(lead: Callable[[Chosen, Processes], Value]) -> Callable[[Chosen], Value]:
    """Decorate a command so that only the main process runs it, with `Processes` as an argument.

    The others run the jobs that it sends them, and then get its result or its `InputError`.
    """

    @functools.wraps(lead)
    def call(options: Chosen) -> Value:
        """Run the command in the main process, and give every process its result."""
        processes = Processes(getattr(options, "device", "auto"))
        if not processes.is_main:
            return cast(Value, processes.follow())
        try:
            return processes.broadcast(lead(options, processes))
        except InputError as error:
            processes.broadcast(InputError(error.for_terminal))
            raise

    return call
