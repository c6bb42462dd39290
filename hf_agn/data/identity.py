"""Hashes that tell when two texts, lines or groups are duplicates."""

import hashlib
import re
import string
import unicodedata

from hf_agn.task import Text, cells_of, halves, without_cells

# Four digits or more count as a ticket number. Set by hand: short codes, such as 404, are kept.
TICKET_NUMBER = re.compile(r"\d{4,}")
NUMBER = re.compile(r"\d+")
# Numbers are read only this far into a text, since a review sheet may show no more of a long one.
CHARACTERS_WITH_NUMBERS = 15_000


class _WithoutPunctuation(dict[int, int | None]):
    """A table for `str.translate` that drops punctuation, spaces and invisible characters."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        is_dropped = category[0] in "PZ" or category in ("Cc", "Cf")
        self[code] = None if is_dropped or chr(code) in string.punctuation else code
        return self[code]


WITHOUT_PUNCTUATION = _WithoutPunctuation()


def fingerprint(text: str) -> int:
    """Return a stable hash of a string that fits a signed 64-bit integer, and is never 0."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1 or 1


def _normalized(text: str) -> str:
    """Fold a text's case, and drop its spaces, punctuation and numbers of four or more digits."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    # Whole numbers go first, lest they swallow a short one beside them. Then the spaced ones go.
    words = TICKET_NUMBER.sub("", TICKET_NUMBER.sub("", plain).translate(WITHOUT_PUNCTUATION))
    # A text that is only a number, or only punctuation, is told apart by just that.
    return words or plain.translate(WITHOUT_PUNCTUATION) or plain.strip()


def text_identity(text: Text) -> int:
    """Hash a text or a pair, ignoring case, spaces, punctuation and numbers of 4 or more digits.

    So copies of a text that differ only in a ticket number, or in their feature columns, get the
    same hash.
    """
    return fingerprint("\n".join(map(_normalized, halves(without_cells(text)))))


def identity_with_cells(identity: int, text: Text) -> int:
    """Mix a text's feature cells into its hash, since rows with other cells get other answers."""
    cells = cells_of(text)
    return identity ^ fingerprint(cells) if cells else identity


def numbers_identity(text: Text) -> int:
    """Hash only the numbers in a text, such as error codes or amounts."""
    found = (NUMBER.findall(half[:CHARACTERS_WITH_NUMBERS]) for half in halves(without_cells(text)))
    return fingerprint(" ".join(number.lstrip("0") for numbers in found for number in numbers))


def exact_identity(text: Text) -> int:
    """Hash a text or a pair, ignoring case, spaces and punctuation, but none of its numbers.

    So "error 4012" and "error 5003" get different hashes.
    """
    return text_identity(text) ^ numbers_identity(text)
