"""The counts that each text of a batch has itself added to a count table.

A network that trains on a text's own counts sees its label, and learns to trust rare words blindly.
`attach_statistics` leaves out the text's whole fold. Without it, the text leaves out itself.
"""

import torch
from torch import Tensor

from .count_table import CountTable

# A counted text may lack this share of its terms under its label, as identifiers have no counts.
# Set by hand.
MAX_MISSING_SHARE = 0.2


class OwnCounts:
    """Each text's own counts, to be subtracted from the table's as a held-out fold's are.

    Labels are not always passed to a model. So a text is taken to have been counted under the
    labels that lack the fewest of its terms, unless they lack more than `MAX_MISSING_SHARE`.
    """

    def __init__(self, table: CountTable, keys: Tensor, mask: Tensor, step: int) -> None:
        """Infer the columns under which each text was counted.

        Args:
            table: The model's counts.
            keys: The batch's terms, `[batch, tokens, kinds]`.
            mask: `[batch, tokens]`, False on padding.
            step: How many tokens of each text to look up at a time, which bounds the memory.
        """
        self.table = table
        self.label_totals = torch.zeros_like(table.label_totals)
        keys = keys * mask[..., None]  # No term has the key 0.
        self.ascending = keys.flatten(1).sort().values
        missing = keys.new_zeros(len(keys), len(table.label_totals))
        for part in keys.split(step, 1):
            counts = table.lookup(part)
            is_stored = counts.any(-1, keepdim=True)
            missing += ((counts < self._occurrences(part)) & is_stored).sum((1, 2))
        terms = mask.sum(1, keepdim=True) * keys.shape[2]
        fewest = missing.amin(1, keepdim=True)
        self.columns = (missing == fewest) & (missing <= MAX_MISSING_SHARE * terms)

    def _occurrences(self, keys: Tensor) -> Tensor:
        """Return how often each term key occurs in its own text, `[batch, tokens, kinds, 1]`."""
        flat = keys.flatten(1).contiguous()
        first = torch.searchsorted(self.ascending, flat)
        after = torch.searchsorted(self.ascending, flat, right=True)
        return (after - first).view(*keys.shape, 1)

    def lookup(self, keys: Tensor) -> Tensor:
        """Return how much each text itself added to the table's counts of these term keys.

        The shape is `[batch, tokens, kinds, columns]`. Subtracting it hides a text's label from it.
        """
        own = self._occurrences(keys) * self.columns[:, None, None]
        return own.minimum(self.table.lookup(keys))
