"""The error for mistakes that the user can fix, and helpers for writing its messages."""

import re
from collections.abc import Iterable

# Both set by hand, to keep a message to a few lines.
MAX_LISTED = 20
MAX_NAME_LENGTH = 60

# A flag, or else a command in backticks or a user's text in quotes, which stay as they are.
FLAG = re.compile(
    r"""`[^`]*`|"[^"]*"|(?<![\w/-])--(?P<name>[a-z][a-z0-9-]*)"""
    r"(?: (?P<key>\w+)=(?P<setting>\d+\.\d+|\w+|\.\.\.)"
    r"| (?P<value>cnn|agn|PATH|\w+(?:,\w+)+)\b)?"
)
TWO_TEXT_COLUMNS = re.compile(r'--text-column ("[^"]*") --text-column ("[^"]*")')
# The flags that take no value, and so become `name=True`.
SWITCHES = {
    *("overwrite", "resume", "multi_label", "keep_label_spellings", "counts_only"),
    *("int8", "public", "private", "full", "suspects", "report_only", "per_label", "force"),
    *("no_header", "fail_if_worse", "ordered", "scores"),
}


def _as_keyword(match: re.Match[str]) -> str:
    """Rewrite a flag found in a message for Python: `--overwrite` gives `overwrite=True`.

    A match that is quoted text, and not a flag, is returned as it is.
    """
    if match["name"] is None:
        return match[0]
    name = match["name"].replace("-", "_")
    if match["key"]:
        keyword = "settings" if name == "set" else name
        return f'{keyword}={{"{match["key"]}": {_as_literal(match["setting"])}}}'
    if match["value"]:
        return f"{name}={_as_literal(match['value'])}"
    return f"{name}=True" if name in SWITCHES else f"{name}="


def _as_literal(value: str) -> str:
    """Return a command-line value as it is written in Python: a bool, a number or a string."""
    if value in ("true", "false"):
        return value.capitalize()
    return value if value == "..." or value.replace(".", "", 1).isdecimal() else f'"{value}"'


class InputError(ValueError):
    """A mistake in the call or the input. The message names the place, the cause and the fix.

    A message is written with the command line's flags, such as `--text-column`, and `for_terminal`
    gives it so. As a string it names Python's keywords instead, such as `text_column=`.

    Example:
        >>> try:
        ...     hf_agn.inspect("tickets.csv", text_column="body")
        ... except hf_agn.InputError as error:
        ...     print(error)
    """

    @property
    def for_terminal(self) -> str:
        """The message with flags such as `--text-column`, where `str` gives `text_column=`."""
        return str(self.args[0])

    def __str__(self) -> str:
        message = TWO_TEXT_COLUMNS.sub(r"text_column=[\1, \2]", self.for_terminal)
        return FLAG.sub(_as_keyword, message)


def listing(names: Iterable[object]) -> str:
    """Join names for a message, cutting long names and long lists short."""
    shown = [
        text if len(text) <= MAX_NAME_LENGTH else f"{text[: MAX_NAME_LENGTH - 3]}..."
        for text in map(str, names)
    ]
    rest = f" and {len(shown) - MAX_LISTED:,} more" if len(shown) > MAX_LISTED else ""
    return ", ".join(shown[:MAX_LISTED]) + rest


def first_line(error: BaseException) -> str:
    """Return the first line of an error's message, or its class name if it has none."""
    message = error.for_terminal if isinstance(error, InputError) else str(error)
    return (message.strip().splitlines() or [type(error).__name__])[0]
