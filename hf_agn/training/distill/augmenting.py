"""Data augmentation for distillation: altered copies of texts for the teacher to score."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hf_agn.task import Text, cells_of, from_halves, halves, with_cells, without_cells

# A short copy costs the teacher less. This length, the rates below and the shares in `Augmenter`
# are set by hand.
MAX_WORDS = 48
DROP_RATE = 0.25
REPLACE_RATE = 0.2


def _units(text: str) -> tuple[list[str], str]:
    """Split a text into words, and return them with the separator that joins them again.

    A script without spaces is split into characters.
    """
    words = text.split()
    # More than 12 characters to a word (set by hand) are taken for a script without spaces.
    if not text.isascii() and len(text) > 12 * len(words):
        return list(text), ""
    return words, " "


class Augmenter:
    """Makes randomly altered copies of texts.

    Args:
        vocabulary: Words that may replace those of a text.
        seed: The seed of all its random choices.
    """

    def __init__(self, vocabulary: Sequence[str], seed: int) -> None:
        self.vocabulary = vocabulary
        self.random = random.Random(seed)

    def _span(self, words: list[str], length: int) -> list[str]:
        """Return a random run of at most `length` consecutive words."""
        start = self.random.randint(0, max(len(words) - length, 0))
        return words[start : start + length]

    def _any_word(self, others: list[str]) -> str:
        """Return a random word, from the vocabulary or from `others` with equal chance.

        Words that the training rows lack let the teacher pass on what it knows of them.
        """
        from_vocabulary = self.vocabulary and self.random.random() < 0.5
        return self.random.choice(self.vocabulary if from_vocabulary else others or [""])

    def alter(self, text: str, other: str) -> str:
        """Return a randomly altered copy of up to 48 words of `text`.

        It is cropped, or has words dropped or replaced, or gets the ending of the text `other`.
        """
        (words, space) = _units(text)
        others = _units(other)[0]
        words = self._span(words, MAX_WORDS)
        chance = self.random.random
        way = self.random.choice(["crop", "drop", "replace", "splice"])
        if way == "crop":
            words = self._span(words, self.random.randint(1, len(words) * 3 // 4 + 1))
        elif way == "drop":
            words = [word for word in words if chance() > DROP_RATE] or words[:1]
        elif way == "replace":
            words = [self._any_word(others) if chance() < REPLACE_RATE else word for word in words]
        else:
            ending = others[-MAX_WORDS:]
            share = self.random.uniform(0.25, 0.75)
            words = words[: round(share * len(words))] + ending[round(share * len(ending)) :]
        return space.join(words)

    def copies(
        self, texts: Sequence[Text], folds: Sequence[int], count: int
    ) -> Iterator[tuple[int, Text]]:
        """Yield altered copies of the texts, each with the number of the row that it came from.

        Args:
            texts: The originals, which take turns in a random order.
            folds: Each text's fold. Texts are mixed only within a fold, so that no label leaks.
            count: The number of copies in all.
        """
        members = defaultdict(list)
        for row, fold in enumerate(folds):
            members[fold].append(row)
        order = self.random.sample(range(len(texts)), len(texts))
        for turn in range(count):
            row = order[turn % len(order)]
            other = texts[self.random.choice(members[folds[row]])]
            prose = (halves(without_cells(text)) for text in (texts[row], other))
            made = from_halves(list(map(self.alter, *prose)))
            yield row, with_cells(cells_of(texts[row]), made)
