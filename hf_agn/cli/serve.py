"""`hf-agn serve`: run the HTTP server until it is stopped."""

import signal
import sys

import hf_agn
from hf_agn.options import ServeOptions


def run(options: ServeOptions, as_json: bool) -> None:
    """Answer HTTP requests with a model."""
    # Uvicorn lets the running requests finish, and then sends the signal again.
    usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        hf_agn.serve(**vars(options))
    finally:
        signal.signal(signal.SIGTERM, usual)
