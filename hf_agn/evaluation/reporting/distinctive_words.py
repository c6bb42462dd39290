"""Finding each label's distinctive words: those that most set its rows apart from the others."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from hf_agn.data.identifiers import masked
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet
from hf_agn.data.shared_words import SharedWords
from hf_agn.explaining.occlusion import find_words
from hf_agn.task import Label, Text, halves, names_in, without_cells

# Limits on all the rows and on each text, which keep the memory flat. Set by hand.
MAX_WORDS_READ = 2_000_000
MAX_CHARACTERS = 20_000
# Filler words tell a reader nothing, however well they mark a label. Negations and question words
# do, so they are not listed. In any language, neither does a word that is in this share of the
# other labels' rows, which was set by hand.
FILLERS = re.compile(
    "an?|the|this|that|these|those|i|i'm|i've|me|my|we|us|our|you|your|he|his|she|her|it|it's|its|"
    "they|them|their|s|am|is|are|was|were|be|been|do|does|did|have|has|had|will|would|can|could|"
    "of|to|in|on|at|by|for|from|with|about|as|and|or|so|if|than|there|just|also|any|some|please"
)
COMMON_ELSEWHERE = 0.25


class WordTally:
    """Document frequencies of words, over all rows and for each label.

    Counting stops after `MAX_WORDS_READ` words; `room` is what remains of those.
    """

    def __init__(self, label_names: Sequence[str]) -> None:
        self.labels = LabelSet(label_names)
        self.rows = 0
        self.everywhere = Counter[str]()
        self.rows_of = Counter[str]()
        self.by_label: dict[str, Counter[str]] = defaultdict(Counter)
        self.room = MAX_WORDS_READ
        self.shared = SharedWords()  # A report gets shared, so it must hide rare words.

    def _words(self, text: Text, source: int) -> set[str]:
        """Return a text's distinct lower-case words, leaving out addresses and long numbers.

        It also records that `source`, the hash of the text or of its group, used them. Reports show
        only words that several sources use.
        """
        found = set()
        for half in halves(without_cells(text)):
            start = masked(half[: 2 * MAX_CHARACTERS], " ")[:MAX_CHARACTERS]
            for line in start.splitlines():
                words = {w["word"].lower() for w in find_words(line) if w["word"][0].isalnum()}
                self.shared.add(words, line, source)
                found |= words
        return found

    def add(self, text: Text, source: int, names: Sequence[str] = ()) -> None:
        """Count each distinct word of a text, unless the cap on all words read has been reached.

        Args:
            text: The text.
            source: The hash of its group or of itself. A word is shown only if several sources use
                it.
            names: The labels to count it under.
        """
        if self.room > 0:
            words = self._words(text, source)
            self.rows += 1
            self.room -= len(words) + 1
            self.everywhere.update(words)
            for name in names:
                self.rows_of[name] += 1
                self.by_label[name].update(words)

    def watch(self, rows: LabelledRows) -> Iterator[tuple[Text, Label]]:
        """Yield each text and label, and count its words, since a table can be read only once."""
        for text, label in rows:
            group = rows.groups[-1] if rows.groups else 0
            self.add(text, group or rows.identities[-1], names_in(self.labels.named(label)))
            yield text, label

    def distinctive(self, label: str, count: int) -> list[str]:
        """Return up to `count` words that most set a label's rows apart.

        A word scores the square root of its rows under the label, times the log ratio of its
        frequency there to that elsewhere.
        """
        inside = self.rows_of[label]
        outside = self.rows - self.rows_of[label]

        def score(word: str) -> float:
            """Return how strongly a word marks the label: above 0 if it is commoner there."""
            here = self.by_label[label][word]
            elsewhere = (self.everywhere[word] - here + 1) / (outside + 1)
            if self.everywhere[word] - here > COMMON_ELSEWHERE * outside:
                return 0.0
            return math.sqrt(here) * math.log(here / (inside + 1) / elsewhere)

        if inside < self.shared.needed:
            return []
        common = (word for word in self.by_label[label] if word in self.shared)
        common = (w for w in common if not FILLERS.fullmatch(w.replace("\u2019", "'")))
        words = sorted(w for w in common if self.by_label[label][w] > 1 and score(w) > 0)
        return heapq.nlargest(count, words, score)
