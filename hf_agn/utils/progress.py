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

# Both intervals were set by hand.
SECONDS_BEFORE_A_BAR = 0.5
# A log gets a line for each quarter of a step, but none sooner than this after the last.
SECONDS_BETWEEN_LINES = 30


def _can_redraw() -> bool:
    """Return whether output goes to a terminal or a notebook, where a bar can be redrawn."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


class Step:
    """The progress of one step of a job: a bar that vanishes when closed, or lines in a log.

    Args:
        name: What is shown before the bar.
        total: The units of work in the step.
        done: The units that are already finished, as after a resumed run.
        shown: Whether to show anything. `datasets.disable_progress_bars` also hides it.
    """

    def __init__(self, name: str, total: int, done: int = 0, shown: bool = True) -> None:
        self.name = name
        self.total = total
        self.done = done
        self.shown = shown and datasets.is_progress_bar_enabled()
        self.logged_at = time.monotonic()
        self.logged_done = done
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
        """Add `amount` to the work done, and update the progress bar.

        Where no bar can be drawn, the percentage is logged instead, at most once for each quarter
        of the work and once in 30 seconds.
        """
        self.done += amount
        self.bar.update(amount)
        is_due = time.monotonic() - self.logged_at > SECONDS_BETWEEN_LINES
        is_a_quarter_on = 4 * (self.done - self.logged_done) >= self.total
        if self.shown and self.bar.disable and is_due and is_a_quarter_on:
            logger.info(f"{self.name}: {self.done / self.total:.0%}")
            self.logged_at = time.monotonic()
            self.logged_done = self.done

    def close(self) -> None:
        """Remove the progress bar from the screen."""
        self.bar.close()


@contextmanager
def without_library_bars() -> Iterator[None]:
    """Turn off the progress bars of `datasets` inside the block."""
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
    """Return the result of a batched `Dataset.map`, showing hf-agn's progress bar and not its own.

    Args:
        rows: The data set to map.
        function: Takes a batch, and returns its new columns.
        name: What the progress is shown as.
        batch_size: The rows in a batch, or `None` for all at once.
        **options: Passed to `Dataset.map`. Give a `new_fingerprint`, since a bar cannot be hashed.
    """
    if options.get("num_proc"):  # Each worker would draw its own.
        logger.info(f"{name}, in {options['num_proc']} processes.")
        with without_library_bars():
            return rows.map(function, batched=True, batch_size=batch_size, **options)
    step = Step(name, len(rows))

    def counting(*batch: object) -> object:
        """Return the mapped function's result for a batch, and add its rows to the progress bar."""
        result = function(*batch)
        step.advance(min(batch_size or step.total, step.total - step.done))
        return result

    with closing(step), without_library_bars():
        return rows.map(counting, batched=True, batch_size=batch_size, **options)
