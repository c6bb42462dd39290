"""Altered copies of texts, on which a teacher can show more than their labels say."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hf_agn.task import Text, from_halves, halves

# A short copy teaches as much as a long one, and costs the teacher less.
LONGEST_COPY = 48
DROPPED = 0.25
REPLACED = 0.2


def _units(text: str) -> tuple[list[str], str]:
    """Words and what joins them. A script without spaces is taken a character at a time."""
    words = text.split()
    if not text.isascii() and len(text) > 12 * len(words):
        return list(text), ""
    return words, " "


class Augmenter:
    def __init__(self, vocabulary: Sequence[str], seed: int) -> None:
        self.vocabulary = vocabulary
        self.random = random.Random(seed)

    def _span(self, words: list[str], length: int) -> list[str]:
        start = self.random.randint(0, max(len(words) - length, 0))
        return words[start : start + length]

    def _any_word(self, others: list[str]) -> str:
        """Words that training lacks let the teacher pass on what it knows of them."""
        from_vocabulary = self.vocabulary and self.random.random() < 0.5
        return self.random.choice(self.vocabulary if from_vocabulary else others or [""])

    def alter(self, text: str, other: str) -> str:
        """Crop `text`, drop or replace some of its words, or end it as `other` ends."""
        (words, space) = _units(text)
        others = _units(other)[0]
        words = self._span(words, LONGEST_COPY)
        chance = self.random.random
        way = self.random.choice(["crop", "drop", "replace", "splice"])
        if way == "crop":
            words = self._span(words, self.random.randint(1, len(words) * 3 // 4 + 1))
        elif way == "drop":
            words = [word for word in words if chance() > DROPPED] or words[:1]
        elif way == "replace":
            words = [self._any_word(others) if chance() < REPLACED else word for word in words]
        else:
            ending = others[-LONGEST_COPY:]
            share = self.random.uniform(0.25, 0.75)
            words = words[: round(share * len(words))] + ending[round(share * len(ending)) :]
        return space.join(words)

    def copies(
        self, texts: Sequence[Text], folds: Sequence[int], count: int
    ) -> Iterator[tuple[int, Text]]:
        """Each with the row it was made from. Texts mix only within a fold, lest labels leak."""
        members = defaultdict(list)
        for row, fold in enumerate(folds):
            members[fold].append(row)
        order = self.random.sample(range(len(texts)), len(texts))
        for turn in range(count):
            row = order[turn % len(order)]
            other = texts[self.random.choice(members[folds[row]])]
            made = tuple(map(self.alter, halves(texts[row]), halves(other)))
            yield row, from_halves(made)
