"""The words that most set a label's rows apart from the others."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from hf_agn.data.identifiers import masked
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet
from hf_agn.data.shared_words import SharedWords
from hf_agn.explaining.occlusion import find_words
from hf_agn.task import Label, Text, halves, names_in

# The first rows say enough, and keep the memory flat.
MAX_WORDS_READ = 2_000_000
MAX_CHARACTERS = 20_000


class WordTally:
    """In how many of each label's rows each word stands."""

    def __init__(self, label_names: Sequence[str]) -> None:
        self.labels = LabelSet(label_names)
        self.rows = 0
        self.everywhere = Counter[str]()
        self.rows_of = Counter[str]()
        self.by_label: dict[str, Counter[str]] = defaultdict(Counter)
        self.room = MAX_WORDS_READ
        self.shared = SharedWords()  # A report is handed on, as a model is.

    def _words(self, text: Text, source: int) -> set[str]:
        """A text's words, outside its addresses and long numbers. `source` is its group's hash."""
        found = set()
        for half in halves(text):
            start = masked(half[: 2 * MAX_CHARACTERS], " ")[:MAX_CHARACTERS]
            for line in start.splitlines():
                words = {w["word"].lower() for w in find_words(line) if w["word"][0].isalnum()}
                self.shared.add(words, line, source)
                found |= words
        return found

    def add(self, text: Text, source: int, names: Sequence[str] = ()) -> None:
        """Count a text, unless enough have been."""
        if self.room > 0:
            words = self._words(text, source)
            self.rows += 1
            self.room -= len(words) + 1
            self.everywhere.update(words)
            for name in names:
                self.rows_of[name] += 1
                self.by_label[name].update(words)

    def watch(self, rows: LabelledRows) -> Iterator[tuple[Text, Label]]:
        """Count the rows as they pass, since a table can be read only once."""
        for text, label in rows:
            group = rows.groups[-1] if rows.groups else 0
            self.add(text, group or rows.identities[-1], names_in(self.labels.named(label)))
            yield text, label

    def telling(self, label: str, count: int) -> list[str]:
        """Ranked by how common a word is under the label, times the log of how much commoner."""
        inside = self.rows_of[label]
        outside = self.rows - self.rows_of[label]

        def tellingness(word: str) -> float:
            here = self.by_label[label][word]
            elsewhere = (self.everywhere[word] - here + 1) / (outside + 1)
            return math.sqrt(here) * math.log(here / (inside + 1) / elsewhere)

        if inside < self.shared.needed:
            return []
        common = (word for word in self.by_label[label] if word in self.shared)
        words = sorted(w for w in common if self.by_label[label][w] > 1 and tellingness(w) > 0)
        return heapq.nlargest(count, words, tellingness)
