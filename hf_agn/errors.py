"""The error for mistakes that the user can fix."""

from collections.abc import Iterable

MAX_LISTED = 20


class InputError(ValueError):
    """A mistake in the call or the input. The message names the place, the cause and the fix."""


def listing(names: Iterable[object]) -> str:
    """Join names for a message, cutting long names and long lists short."""
    shown = [text if len(text := str(name)) <= 60 else f"{text[:57]}..." for name in names]
    rest = f" and {len(shown) - MAX_LISTED:,} more" if len(shown) > MAX_LISTED else ""
    return ", ".join(shown[:MAX_LISTED]) + rest


def first_line(error: BaseException) -> str:
    """The gist of a library's error, which may run to many lines."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
