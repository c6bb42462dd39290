"""Finding the e-mail addresses and long numbers in a text, which nothing may store or quote."""

import re
from collections.abc import Iterator

from hf_agn.data.scripts import UNSPACED_RANGES

Span = tuple[int, int]

# Seven digits or more, with anything but letters between them. Seven is a convention: the
# length of a local phone number.
LONG_NUMBER = re.compile(r"\d(?:[\W_]*+\d){6,}+")

# Accents, invisible characters, an escape, and U+FFFD for a letter that a tokenizer has cut in two.
_INSIDE = r"\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff\\\ufffd"
_NAME = rf"(?:[^\W{UNSPACED_RANGES}]|[{_INSIDE}])++"
_JOINT = r"(?:[.+%'-]++|[^\S\r\n]*+[._+-][^\S\r\n]*+)"
_NAMES = rf"{_NAME}(?:{_JOINT}{_NAME})*+"
# Each choice starts with one plain character, which lets the search skip all others quickly.
AT_SIGN = re.compile(r"@|\uff20|\((?i:at)[)\]]|\[(?i:at)[)\]]|%40|&(?i:#0*64|#x0*40|commat);")
NAMES_BESIDE = re.compile(rf"\s*+{_NAMES}")
# RFC 5321 allows 64 characters before the sign and 255 after. Spaces may double them.
LONGEST_NAME = 128
LONGEST_DOMAIN = 510


def _addresses(text: str) -> Iterator[Span]:
    """Yield the span of each e-mail address, including disguised ones such as `ann(at)acme`."""
    for sign in AT_SIGN.finditer(text):
        start, end = sign.span()
        # Read backwards from the sign, since trying every start would take quadratic time.
        name = NAMES_BESIDE.match(text[max(start - LONGEST_NAME, 0) : start][::-1])
        domain = NAMES_BESIDE.match(text[end : end + LONGEST_DOMAIN])
        if name is None or domain is None:
            continue
        is_spaced = name[0][0].isspace() or domain[0][0].isspace()
        if "." in domain[0] or not is_spaced:  # "thanks @acme" and "2 @ 5" are no addresses.
            yield start - name.end(), end + domain.end()


def identifier_spans(text: str) -> list[Span]:
    """Return `(start, end)` for each e-mail address and each number of seven or more digits.

    The spans are in order, and no two overlap.
    """
    numbers = (number.span() for number in LONG_NUMBER.finditer(text))
    spans: list[Span] = []
    for start, end in sorted([*numbers, *_addresses(text)]):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def masked(text: str, mask: str) -> str:
    """Write the character `mask` over each address and long number. Positions stay as they are."""
    parts = []
    done = 0
    for start, end in identifier_spans(text):
        parts += [text[done:start], mask * (end - start)]
        done = end
    return "".join([*parts, text[done:]])


def masked_excerpt(text: str, characters: int) -> str:
    """Return the first `characters` of a text, with addresses and long numbers masked.

    Use it to quote a text in a page or a message that may be shared.
    """
    # An address that the cut goes through can be recognised only with its other half.
    start = masked(text[: characters + LONGEST_NAME + LONGEST_DOMAIN], "\N{BULLET}")[:characters]
    return start if len(start) == len(text) else f"{start}\N{HORIZONTAL ELLIPSIS}"
