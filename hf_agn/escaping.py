"""Spelling out the characters by which a user's text could act on what shows it."""

import re

# Control characters, and those that reorder the text around them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def visible(text: str) -> str:
    """The same, but tabs and line breaks stay."""
    return UNPRINTABLE.sub(
        lambda m: m[0] if m[0] in "\t\n" else printable(m[0]), text.replace("\r\n", "\n")
    )
