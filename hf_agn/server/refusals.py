"""The errors that a server sends to its clients."""

import logging
from collections.abc import Sequence

logger = logging.getLogger(__name__)


class Refusal(Exception):
    """An HTTP error. The client gets the message under `detail`, and no log does."""

    def __init__(self, status: int, message: str, headers: Sequence[tuple[str, str]] = ()) -> None:
        self.status = status
        self.message = message
        self.headers = dict(headers)


def overloaded() -> Refusal:
    """Return the 503 that asks a client to try again in a second."""
    return Refusal(503, "The server is overloaded. Try again shortly.", [("Retry-After", "1")])


def failure(error: Exception) -> Refusal:
    """Log an unexpected exception, and return the HTTP 500 error to send for it.

    Both give only the exception's type, since its message may quote a client's text.
    """
    logger.error(f"A request failed with {type(error).__name__}.")
    return Refusal(500, f"The model failed on these inputs, with {type(error).__name__}.")
