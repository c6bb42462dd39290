"""Telling which words several texts share. Only those may be stored or reported."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from hf_agn.data.identity import text_identity


class SharedWords:
    """The set of words that occur in enough different texts to give none of them away.

    Args:
        needed: How many sources must have a word, each in a different line. The default of three is
            the rule in docs/guides/sharing.md, and is a convention.
    """

    def __init__(self, needed: int = 3) -> None:
        self.needed = needed
        # For each word, the identity of each line that had it, and that line's source.
        self.source_by_line: dict[str, dict[int, Hashable]] = defaultdict(dict)

    def add(self, words: Iterable[str], line: str, source: Hashable) -> None:
        """Count a line towards the number of different texts in which each of `words` occurs.

        A word may be stored or reported only once enough texts have it.

        Args:
            line: The line that has the words. Copies of a line count once.
            source: Identifies the text or the group that the line is from.
        """
        identity = text_identity(line)
        for word in words:
            seen = self.source_by_line[word]
            if len(seen) < self.needed and source not in seen.values():
                seen.setdefault(identity, source)

    def __contains__(self, word: str) -> bool:
        return len(self.source_by_line.get(word, ())) == self.needed
