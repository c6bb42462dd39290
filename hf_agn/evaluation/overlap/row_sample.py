"""A bounded sample of labelled rows, for checking later whether a model was trained on them."""

import heapq
from array import array
from collections.abc import Iterable
from typing import Self

from hf_agn.data.data_sets import digest_of
from hf_agn.data.identity import text_identity
from hf_agn.data.scripts import count_words
from hf_agn.task import Label, Text, halves, without_cells

# Set by hand. benchmarks/seen_rows.py measures the check on files of 100 and of up to 1,000 rows.
ROWS_KEPT = 1000


class RowSample:
    """The digest of all the rows, and up to `ROWS_KEPT` different ones of them.

    Those with the highest hashes are kept. That is a fair sample whatever the order of the file,
    and it has each text once.
    """

    def __init__(self) -> None:
        self.rows = 0
        self.kept: dict[int, tuple[Text, Label]] = {}  # by the text's identity
        self._lowest_first: list[int] = []
        self._identities = array("q")

    @classmethod
    def of(cls, rows: Iterable[tuple[Text, Label]]) -> Self:
        """Return a bounded sample of these rows, for checking whether a model trained on them."""
        sample = cls()
        for text, label in rows:
            sample.add(text, label)
        return sample

    def add(self, text: Text, label: Label) -> int:
        """Count a row, offer it to the sample, and return the hash of its text.

        The sample keeps a fixed number of distinct texts, those with the highest hashes, and none
        without a word.
        """
        identity = text_identity(text)
        self.rows += 1
        if not any(map(count_words, halves(without_cells(text)))):  # Training leaves it out.
            return identity
        self._identities.append(identity)
        if identity not in self.kept:
            self.kept[identity] = text, label
            heapq.heappush(self._lowest_first, identity)
            if len(self.kept) > ROWS_KEPT:
                del self.kept[heapq.heappop(self._lowest_first)]
        return identity

    def digest(self) -> str | None:
        """Return the digest of all the texts, to compare with those of a model's data sets."""
        return digest_of(self._identities)
