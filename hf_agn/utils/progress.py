"""Progress: one line that is redrawn in a terminal or a notebook, and a few plain ones in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import datasets
from datasets import Dataset
from tqdm import tqdm

logger = logging.getLogger(__name__)

SECONDS_BEFORE_A_BAR = 0.5
# A log gets a line for each quarter of a step, but none sooner than this after the last.
SECONDS_BETWEEN_LINES = 30


def _can_redraw() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


class Step:
    """One step's progress. Its bar vanishes when it is closed."""

    def __init__(self, name: str, total: int, done: int = 0, shown: bool = True) -> None:
        self.name = name
        self.total = total
        self.done = done
        self.shown = shown and datasets.is_progress_bar_enabled()
        self.last_line = time.monotonic(), done
        self.bar = tqdm(
            desc=name,
            total=total,
            initial=done,
            leave=False,
            delay=SECONDS_BEFORE_A_BAR,
            disable=not (self.shown and _can_redraw()),
            bar_format="{l_bar}{bar}| {remaining} left",
        )

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        self.bar.update(amount)
        then, done_then = self.last_line
        is_due = time.monotonic() - then > SECONDS_BETWEEN_LINES
        if self.shown and self.bar.disable and is_due and 4 * (self.done - done_then) >= self.total:
            logger.info(f"{self.name}: {self.done / self.total:.0%}")
            self.last_line = time.monotonic(), self.done

    def close(self) -> None:
        self.bar.close()


@contextmanager
def without_library_bars() -> Iterator[None]:
    were_enabled = datasets.is_progress_bar_enabled()
    if were_enabled:
        datasets.disable_progress_bars()
    try:
        yield
    finally:
        if were_enabled:
            datasets.enable_progress_bars()


def map_batches(
    rows: Dataset,
    function: Callable[..., object],
    name: str,
    batch_size: int | None,
    **options: object,
) -> Dataset:
    """`Dataset.map`, with our progress. Give a `new_fingerprint`, since a bar cannot be hashed."""
    if options.get("num_proc"):  # Each worker would draw its own.
        logger.info(f"{name}, in {options['num_proc']} processes.")
        with without_library_bars():
            return rows.map(function, batched=True, batch_size=batch_size, **options)
    step = Step(name, len(rows))

    def counting(*batch: object) -> object:
        result = function(*batch)
        step.advance(min(batch_size or step.total, step.total - step.done))
        return result

    with closing(step), without_library_bars():
        return rows.map(counting, batched=True, batch_size=batch_size, **options)
