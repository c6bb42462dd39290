"""Writing Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word means nothing to Markdown, and names are full of them.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#{}]|(?<![^\W_])_|_(?![^\W_])")


def markdown_text(text: str) -> str:
    """One line that shows as it was typed."""
    line = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
    return MARKUP.sub(lambda match: f"\\{match[0]}", line)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def markdown_code(code: str, language: str = "") -> str:
    """A block that nothing in `code` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    shown = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", code.rstrip())
    return f"{fence}{language}\n{shown}\n{fence}"
