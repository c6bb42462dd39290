"""Telling which words several texts share. Only those may be stored or reported."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from hf_agn.data.identity import text_identity


class SharedWords:
    """A word is shared once `needed` sources have it, each in a different line."""

    def __init__(self, needed: int = 3) -> None:
        self.needed = needed
        self.witnesses: dict[str, dict[int, Hashable]] = defaultdict(dict)  # a source for each line

    def add(self, words: Iterable[str], line: str, source: Hashable) -> None:
        """`source` stands for the line's text, or for its group."""
        identity = text_identity(line)
        for word in words:
            seen = self.witnesses[word]
            if len(seen) < self.needed and source not in seen.values():
                seen.setdefault(identity, source)

    def __contains__(self, word: str) -> bool:
        return len(self.witnesses.get(word, ())) == self.needed
