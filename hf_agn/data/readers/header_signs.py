"""Decide whether a row is a header, by comparing each of its cells with the column below.

The word lists and the thresholds in these rules were set by hand, not tuned on a data set.
"""

import enum
import re
from collections import Counter
from collections.abc import Collection, Sequence

from hf_agn.data.columns import LABEL_NAMES, TEXT_NAMES, ColumnRequest, holds_prose, name_key
from hf_agn.data.labels import label_key

NUMBER = re.compile(r"-?\d[\d.,:/ -]*")
# The words of a name such as `email_text`, `Email Text` or `emailText`.
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
# One word of code, which nobody types as a text: `email_text`, `emailText`, `Q2`.
IDENTIFIER = re.compile(r"[A-Za-z]+([_.][A-Za-z\d]+)+|[a-z]+[A-Z][a-z]\w*|[A-Za-z]+\d+")
# Words that a column of texts is often named with, though they do not make it the text's column.
NAMING_WORDS = {
    *TEXT_NAMES,
    *("answer", "case", "comments", "complaint", "consumer", "customer", "data", "details"),
    *("email", "feedback", "headline", "input", "issue", "mail", "messages", "msg", "name"),
    *("narrative", "news", "note", "notes", "phrase", "post", "problem", "prompt", "reply"),
    *("request", "response", "reviews", "sms", "ticket", "transcript", "user"),
    *("texte", "texto", "testo", "tekst", "nachricht", "mensaje", "mensagem", "commentaire"),
    *("kommentar", "comentario", "beschreibung", "текст", "文本", "内容"),
}
# What Qualtrics and SurveyMonkey write in the last row of their headers.
SURVEY_MARK = re.compile(r"""\{\s*["']ImportId["']\s*:.*\}|Open-Ended Response""")
# The most rows below a header that may continue it. Survey tools write one or two.
MAX_EXTRA_HEADER_ROWS = 3
# With fewer cells than this, a column shows no pattern.
MIN_CELLS_FOR_A_PATTERN = 4


class Sign(enum.Enum):
    """The evidence that one cell gives on whether its row is a header or data."""

    KNOWN_NAME = enum.auto()  # a usual column name, or one that the user or the model gave
    NAME = enum.auto()  # words above numbers
    LIKE_A_NAME = enum.auto()  # a usual word, code, or a capital above labels that have none
    NEW_CATEGORY = enum.auto()  # a name, or else a rare label
    SHORT = enum.auto()  # a name, or else a text that is far shorter than the others
    LIKE_DATA = enum.auto()  # a sentence above sentences
    DATA = enum.auto()  # a value that recurs below, or a number above numbers


def _column(rows: Sequence[list[str]], index: int) -> list[str]:
    """Return the cells at `index` that are not blank, stripped of spaces."""
    return [text for row in rows if index < len(row) and (text := row[index].strip())]


def _holds_categories(column: list[str]) -> bool:
    """Return whether a column looks categorical: every value in it occurs at least twice."""
    return len(column) >= MIN_CELLS_FOR_A_PATTERN and min(Counter(column).values()) > 1


def _sign_above_texts(cell: str, column: list[str]) -> Sign | None:
    """Return how strongly `cell` looks like the name of the `column` of free text below it.

    From strongest to weakest: an identifier that ends in a word for text (`email_text`), another
    identifier or common header words ("Customer feedback"), or merely being shorter than nearly all
    the texts. Anything else gives `None`.
    """
    words = [word.lower() for word in WORD.findall(cell)]
    if IDENTIFIER.fullmatch(cell) and words[-1] in TEXT_NAMES:
        return Sign.KNOWN_NAME
    if IDENTIFIER.fullmatch(cell) or (words and NAMING_WORDS.issuperset(words)):
        return Sign.LIKE_A_NAME
    shorter = sum(len(text) <= len(cell) for text in column)
    return Sign.SHORT if 10 * shorter < len(column) else None


def _sign_above_categories(cell: str, column: list[str]) -> Sign:
    """Return whether `cell` looks like the name of the categorical `column` below, which lacks it.

    It is `LIKE_A_NAME` if it ends in a word such as "label", or differs from the values by being
    an identifier or capitalised. Otherwise it is `NEW_CATEGORY`: a name, or just a rare value.
    """
    is_code = IDENTIFIER.fullmatch(cell) and not any(map(IDENTIFIER.fullmatch, column))
    is_usual = any(word.lower() in LABEL_NAMES for word in WORD.findall(cell)[-1:])
    has_capital = cell[0].isupper() and all(map(str.islower, column))
    return Sign.LIKE_A_NAME if is_code or is_usual or has_capital else Sign.NEW_CATEGORY


def _sign(cell: str, column: list[str], known: Collection[str], labels: set[str]) -> Sign | None:
    """Return what one cell suggests about its row being a header or data, or `None` if nothing.

    For example, a value that recurs below suggests data, and a word above numbers a header.

    Args:
        cell: A cell of the row that may be the header.
        column: The cells below it.
        known: The expected column names, in lower case and without spaces or punctuation.
        labels: The model's labels in their normalised spelling, if there is a model.
    """
    if cell in column:
        return Sign.DATA
    if name_key(cell) in known:
        return Sign.KNOWN_NAME
    if label_key(cell) in labels and any(label_key(text) in labels for text in column):
        return Sign.DATA
    if len(column) > 1 and all(map(NUMBER.fullmatch, column)):
        return Sign.DATA if NUMBER.fullmatch(cell) else Sign.NAME
    if _holds_categories(column):
        return _sign_above_categories(cell, column)
    is_sentence = holds_prose([cell]) and (len(cell.split()) > 3 or not cell.isascii())
    is_finished = cell[-1] in ".!\u3002\uff01" or (len(cell) > 8 and cell[-1] == "?")
    if (is_sentence or is_finished) and holds_prose(column or [cell]):
        return Sign.LIKE_DATA
    return _sign_above_texts(cell, column) if holds_prose(column) else None


def _is_cased_like_data(cells: list[str], columns: list[list[str]]) -> bool:
    """Return whether the capitals in a row suggest that it is data, and not a header.

    They do if only some of its `cells` start with a capital, as in `My card,billing`, and each
    starts in the same case as some value below it in `columns`. A header's names usually agree.
    """
    cased = [(cell, column) for cell, column in zip(cells, columns, strict=True) if cell and column]
    is_mixed = len({cell[0].isupper() for cell, _ in cased}) > 1
    return is_mixed and all(
        any(text[0].isupper() == cell[0].isupper() for text in column) for cell, column in cased
    )


def is_header(
    first: list[str], below: Sequence[list[str]], known: Collection[str], request: ColumnRequest
) -> bool | None:
    """Return whether a row names the columns of the rows below, or `None` if that is unclear.

    Args:
        first: The row that may be the header.
        below: A sample of the rows after it.
        known: The expected column names, in lower case and without spaces or punctuation.
        request: Gives the model's labels, and whether only texts are wanted.
    """
    cells = [cell.strip() for cell in first]
    if (numbered := list(filter(None, cells))) == list(map(str, range(max(len(numbered), 2)))):
        return True  # pandas numbers the columns that have no names.
    is_known = any(name_key(cell) in known for cell in numbered)
    others = [row for row in below if row != first or not is_known]
    columns = [_column(others, index) if cell else [] for index, cell in enumerate(cells)]
    labels = set(map(label_key, request.label_names))
    signs = Counter(
        _sign(cell, column, known, labels)
        for cell, column in zip(cells, columns, strict=True)
        if cell
    )
    if Sign.KNOWN_NAME in signs:
        return True
    if Sign.DATA in signs:
        weak_name_signs = signs[Sign.NEW_CATEGORY] + signs[Sign.LIKE_A_NAME] + signs[Sign.SHORT]
        is_contested = weak_name_signs >= signs[Sign.DATA] and Sign.LIKE_DATA not in signs
        return None if is_contested or Sign.NAME in signs else False
    if Sign.NAME in signs:
        return True
    if Sign.LIKE_DATA in signs:
        return None
    if Sign.LIKE_A_NAME in signs or signs[Sign.NEW_CATEGORY] > 1:
        return True
    # No evidence either way. If this row is data, training loses at most a label's only example.
    # But a model must answer every row, and would have recognised the names of its own columns.
    must_answer_every_row = request.texts_only or bool(labels)
    return None if must_answer_every_row or _is_cased_like_data(cells, columns) else True


def _is_question(text: str) -> bool:
    """Whether a cell is a question of several words, as a survey has in its header."""
    return text.endswith("?") and len(text.split()) > 2


def _describes_columns(row: list[str], columns: list[list[str]]) -> bool:
    """Return whether a row looks like a second header row, as survey tools write one.

    `columns` has the values below each of its cells. Such a row repeats none of them. It has words
    above every column of numbers or dates or, if there is no such column, a question above a
    categorical one.
    """
    above_numbers = []
    above_categories = []
    asks_a_question = False
    for cell, column in zip(map(str.strip, row), columns, strict=False):
        if cell in column:
            return False
        starts_with_digits = all(text.lstrip("-")[:1].isdigit() for text in column)
        if len(column) >= MIN_CELLS_FOR_A_PATTERN and starts_with_digits:
            above_numbers.append(cell)
        elif cell and _holds_categories(column):
            above_categories.append(cell)
            asks_a_question |= _is_question(cell) and not any(map(_is_question, column))
    if not above_numbers:
        return asks_a_question
    # One such cell alone may be a score of "n/a", or an id such as "test".
    has_phrase = len(columns) > 1 and any(len(cell.split()) > 1 for cell in above_numbers)
    is_worded = all(cell[:1].isalpha() for cell in above_numbers)
    return is_worded and (has_phrase or bool(above_categories))


def extra_header_rows(header: list[str], below: Sequence[list[str]]) -> tuple[int, bool]:
    """Count the further header rows that survey tools write, at the top of the rows `below`.

    Returns:
        The count, and whether it is certain because one has a marker such as Qualtrics' "ImportId".
    """
    top = below[:MAX_EXTRA_HEADER_ROWS]
    for count, row in enumerate(top, start=1):
        if any(SURVEY_MARK.fullmatch(cell.strip()) for cell in row):
            return count, True
    for count in range(len(top), 0, -1):
        columns = [_column(below[count:], index) for index in range(len(header))]
        if all(row != header and _describes_columns(row, columns) for row in top[:count]):
            return count, False
    return 0, False
