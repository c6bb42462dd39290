"""Escaping users' text for a terminal or Markdown, and finding spreadsheet formulas in it."""

import re
from collections.abc import Iterable, Sequence

# Control characters, and those that reorder the text around them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Replace control characters with their backslash escapes, so that a text is safe to print."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def visible(text: str) -> str:
    """Replace control characters with their backslash escapes, but keep tabs and line breaks."""
    return UNPRINTABLE.sub(
        lambda m: m[0] if m[0] in "\t\n" else printable(m[0]), text.replace("\r\n", "\n")
    )


# An underscore inside a word means nothing to Markdown, and names are full of them.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#{}]|(?<![^\W_])_|_(?![^\W_])")


def markdown_text(text: str) -> str:
    """Return a text on one line, with Markdown's special characters escaped."""
    line = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
    return MARKUP.sub(lambda match: f"\\{match[0]}", line)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table with every cell escaped."""
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def markdown_code(code: str, language: str = "") -> str:
    """Return a fenced code block, whose fence is longer than any run of backticks in `code`."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    shown = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", code.rstrip())
    return f"{fence}{language}\n{shown}\n{fence}"


# Such as an amount or a telephone number: with no name in it, it can call nothing.
SIGNED_NUMBER = re.compile(r"[+-][\d\s.,%()/+$\u20ac\u00a3-]*([eE][+-]?\d+)?")
FORMULA_SIGNS = ("=", "+", "-", "@")


def formulas_among(texts: list[str]) -> list[int]:
    """Return the indices of the texts that a spreadsheet could run as formulas, such as `=A1`."""
    likely = [row for row, text in enumerate(texts) if text.lstrip()[:1] in FORMULA_SIGNS]
    return [row for row in likely if is_formula(texts[row])]


def is_formula(text: str) -> bool:
    """Return whether a spreadsheet could run this cell of a CSV file as a formula."""
    cell = text.strip()
    return cell.startswith(FORMULA_SIGNS) and len(cell) > 1 and not SIGNED_NUMBER.fullmatch(cell)
