"""What a word is in each writing system: classes for regular expressions, and a word count."""

import re

# These scripts have no spaces, so each character is a token and the counted pairs act as words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD_LETTER = rf"[\p{{L}}\p{{M}}\p{{N}}&&[^{UNSPACED}]]"
# The same scripts for Python's `re`, which knows them only by their blocks.
UNSPACED_RANGES = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

WORD = re.compile(rf"[{UNSPACED_RANGES}]|[^\s{UNSPACED_RANGES}]+")
# Splitting is faster than searching, but takes ten times the text's size in memory. The
# length at which to switch was set by hand, and does not change the count.
LONGEST_SPLIT = 100_000


def count_words(text: str) -> int:
    """Count a text's words. In a script without spaces, each character counts as one."""
    if len(text) <= LONGEST_SPLIT:
        return len(text.split() if text.isascii() else WORD.findall(text))
    return sum(1 for _ in WORD.finditer(text))
