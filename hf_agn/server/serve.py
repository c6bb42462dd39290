"""Starting a server."""

import ipaddress
import logging
import os
import socket

from hf_agn.errors import InputError
from hf_agn.inference.extras import from_extra
from hf_agn.options import ServeOptions, as_names, verb
from hf_agn.server.access import Access
from hf_agn.server.reloading import ServedModel

logger = logging.getLogger(__name__)

KEY_VARIABLE = "HF_AGN_API_KEY"
SECONDS_TO_FINISH = 60  # for running requests, after SIGTERM. A convention, not tuned
SECONDS_IDLE = 75  # longer than the minute for which load balancers keep a connection
BACKLOG = 2048  # connections that wait to be accepted: uvicorn's default


def _api_key(options: ServeOptions) -> str | None:
    """Return the key from the options or else the environment, or `None` if it is blank."""
    key = (options.api_key or os.environ.get(KEY_VARIABLE, "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            "The API key is sent in a header, so it may have only printable ASCII characters."
        )
    return key or None


def _address(options: ServeOptions) -> tuple[socket.AddressFamily, str]:
    """Resolve the host to an address family and an IP address, preferring IPv4."""
    try:
        found = socket.getaddrinfo(options.host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(f'"{options.host}" is not a known address. Correct --host.') from error
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, str(address[0])


@verb(ServeOptions)
def serve(options: ServeOptions) -> None:
    """Answer HTTP requests with a model, until the process is interrupted or gets SIGTERM.

    Example:
        >>> hf_agn.serve("ticket-model", port=8000)
    """
    uvicorn = from_extra("uvicorn", "serve")
    endpoints = from_extra("hf_agn.server.app", "serve")
    key = _api_key(options)
    family, address = _address(options)
    is_loopback = ipaddress.ip_address(address).is_loopback
    if key is None and not is_loopback:
        raise InputError(
            f"Other machines can reach {options.host}, so it needs a key. Set {KEY_VARIABLE}, or "
            "give --api-key."
        )
    allowed = as_names(options.allow_host)
    access = Access(key, [options.host, *allowed], is_loopback, origins=allowed)
    app = endpoints.build_app(ServedModel(options), access)
    try:
        listener = socket.create_server((address, options.port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {options.port} of {options.host}: "
            f"{os.strerror(error.errno or 0)}. Give another --port or --host."
        ) from error
    config = uvicorn.Config(
        app,
        access_log=False,  # A URL may hold a text.
        log_config=None,
        log_level="error",
        server_header=False,
        proxy_headers=False,
        http=from_extra("hf_agn.server.protocol", "serve").PlainHttp,
        ws="none",
        timeout_keep_alive=SECONDS_IDLE,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{address}]" if family == socket.AF_INET6 else address
        logger.info(f"Serving on http://{shown}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])
