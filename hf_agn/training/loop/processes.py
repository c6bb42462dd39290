"""The processes that `accelerate launch` or `torchrun` starts for one training.

The first one leads: it alone reads the data, makes the statistics and writes files. The others wait
for a job from it, so that all start from the very same model.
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
# The others wait while the leader counts, which on a large corpus outlasts the usual limit.
LONGEST_WAIT = timedelta(days=7)


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def is_leader() -> bool:
    return process_count() == 1 or os.environ.get("RANK", "0") == "0"


class Processes:
    """A processes of one loads no torch."""

    def __init__(self) -> None:
        self.size = process_count()
        self.leads = is_leader()
        if self.size > 1:
            import torch
            from accelerate import PartialState

            PartialState(cpu=not torch.cuda.is_available())
            self._network = torch.distributed
            self._group = self._network.new_group(backend="gloo", timeout=LONGEST_WAIT)

    def broadcast(self, value: Value) -> Value:
        """Every process calls this, and gets the value that the leader gave."""
        if self.size == 1:
            return value
        box = [value]
        self._network.broadcast_object_list(box, group=self._group)
        return value if self.leads else box[0]

    def wait(self) -> None:
        if self.size > 1:
            self._network.barrier(self._group)

    def together(self, work: Callable[..., Value], *arguments: object) -> Value:
        """Have every process call `work(processes, *arguments)`."""
        self.broadcast((work, arguments))
        return work(self, *arguments)

    def follow(self) -> object:
        """Do as the leader says, and end as it does."""
        while isinstance(order := self.broadcast(None), tuple):
            with suppress(InputError):  # The leader has met it too, and will say so.
                order[0](self, *order[1])
        if isinstance(order, InputError):
            raise order
        return order


def on_main_process(lead: Callable[[Chosen, Processes], Value]) -> Callable[[Chosen], Value]:
    """Only the leader calls `lead`. The others get its result, or the mistake that prevented it."""

    @functools.wraps(lead)
    def call(options: Chosen) -> Value:
        processes = Processes()
        if not processes.leads:
            return cast(Value, processes.follow())
        try:
            return processes.broadcast(lead(options, processes))
        except InputError as error:
            processes.broadcast(InputError(error.for_terminal))
            raise

    return call
