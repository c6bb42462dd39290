"""The words that most set a label's rows apart from the others."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from hf_agn.serving.occlusion import find_words
from hf_agn.tables.labels import LabelSet, names_in
from hf_agn.tables.table import Label, Text

# The first rows say enough, and keep the memory flat.
MAX_WORDS_READ = 2_000_000


class WordTally:
    """In how many of each label's rows each word stands."""

    def __init__(self, label_names: list[str]) -> None:
        self.labels = LabelSet(label_names)
        self.rows, self.everywhere, self.rows_of = 0, Counter[str](), Counter[str]()
        self.by_label: dict[str, Counter[str]] = defaultdict(Counter)

    def watch(self, rows: Iterable[tuple[Text, Label]]) -> Iterator[tuple[Text, Label]]:
        """Count the rows as they pass, since a table can be read only once."""
        room = MAX_WORDS_READ
        for text, label in rows:
            if room > 0:
                words = {w["word"].lower() for w in find_words(text) if w["word"][0].isalnum()}
                self.rows, room = self.rows + 1, room - len(words) - 1
                self.everywhere.update(words)
                for name in names_in(self.labels.named(label)):
                    self.rows_of[name] += 1
                    self.by_label[name].update(words)
            yield text, label

    def telling(self, label: str, count: int) -> list[str]:
        """Ranked by how common a word is under the label, times the log of how much commoner."""
        inside, outside = self.rows_of[label], self.rows - self.rows_of[label]

        def merit(word: str) -> float:
            here = self.by_label[label][word]
            elsewhere = (self.everywhere[word] - here + 1) / (outside + 1)
            return math.sqrt(here) * math.log(here / (inside + 1) / elsewhere)

        words = sorted(w for w, rows in self.by_label[label].items() if rows > 1 and merit(w) > 0)
        return heapq.nlargest(count, words, merit)
