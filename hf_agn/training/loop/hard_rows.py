"""Training on the rows that still teach: one pass over all, and then those with a high error.

After one pass, a pretrained encoder answers most rows correctly and surely, and their gradients
are nearly zero. So an epoch has half of the rows. The first two epochs cover every row, and note
its error. Each later one draws its rows in proportion to that.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from torch import Tensor

from hf_agn.training.config.recipe import Recipe
from hf_agn.training.loop.hardware import trains_on_gpu

ROW = "row_number"  # the column, and its key in a batch
ERRORS_FILE = "row_errors.npy"  # in a checkpoint
EPOCHS_FOR_A_PASS = 2
# Both were set by hand. With fewer rows, training is short, and needs all of its steps.
FEWEST_ROWS = 2000
# This share of the mean error is added to each row's, so that some easy rows are drawn too.
FLOOR = 0.25
# With these fields of `TrainingArguments`, the user decides what an epoch is.
OWN_EPOCHS = {"max_steps", "num_train_epochs", "train_sampling_strategy"}


def draws_hard_rows(recipe: Recipe, rows: Dataset, processes: int) -> bool:
    """Return whether training on these tokenized rows is to draw them by their error.

    The recipe must ask for it, and many rows with one label each must train in one CPU process.
    """
    return (
        recipe.loop.hard_rows is True
        and recipe.loop.epochs >= EPOCHS_FOR_A_PASS
        and OWN_EPOCHS.isdisjoint(recipe.trainer)
        and len(rows) >= FEWEST_ROWS
        and isinstance(rows[0]["labels"], int)
        and processes == 1
        and not trains_on_gpu(recipe)
    )


def with_row_numbers(
    collate: Callable[[Any], dict[str, Any]], rows: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Collate rows into a batch, and add their numbers if they have any."""
    numbers = {ROW: [row[ROW] for row in rows]} if ROW in rows[0] else {}
    return collate(rows) | numbers


class HardRows:
    """Each training row's error in the first pass, and the rows that each epoch draws by it.

    Args:
        rows: How many rows there are.
        seed: Decides the draws.
        checkpoint: The checkpoint that the run resumes from, if any.
    """

    def __init__(self, rows: int, seed: int, checkpoint: Path | None = None) -> None:
        self.seed = seed
        self.size = -(-rows // EPOCHS_FOR_A_PASS)  # of an epoch
        self.errors = np.ones(rows) if checkpoint is None else np.load(checkpoint / ERRORS_FILE)

    def of_epoch(self, epoch: int) -> np.ndarray:
        """Return the numbers of an epoch's rows. The first epoch is 0."""
        count = len(self.errors)
        if epoch < EPOCHS_FOR_A_PASS:
            order = np.random.default_rng(self.seed).permutation(count)
            return order.take(np.arange(self.size) + epoch * self.size, mode="wrap")
        weights = self.errors + FLOOR * self.errors.mean() + 1e-12
        draw = np.random.default_rng([self.seed, epoch])
        return draw.choice(count, self.size, replace=False, p=weights / weights.sum())

    def note(self, rows: list[int], logits: Tensor, labels: Tensor) -> None:
        """Record a batch's errors: how far the score of each row's label is below 1."""
        scores = logits.detach().float().softmax(1).gather(1, labels[:, None])[:, 0]
        self.errors[rows] = 1 - scores.numpy()

    def save(self, checkpoint: Path) -> None:
        """Add the errors to a checkpoint, so that a resumed run draws the same rows."""
        np.save(checkpoint / ERRORS_FILE, self.errors)
