"""Who may use a server: checks of the API key and of the Host and Origin headers."""

import functools
import hmac
import ipaddress
import socket
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from hf_agn.server.refusals import Refusal

# These need no key: a health check has none, and the page asks its user for it.
OPEN_PATHS = ("/", "/health")


@functools.lru_cache(maxsize=64)
def _hostname(host: str) -> str | None:
    """Return the name in a Host header without its port, or `None` if it is malformed."""
    try:
        return None if "@" in host or "/" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _is_ip_address(name: str | None) -> bool:
    """Whether a host name is an IPv4 or IPv6 address."""
    try:
        ipaddress.ip_address(name or "")
    except ValueError:
        return False
    return True


def _hostnames(names: Iterable[str]) -> set[str]:
    """Return the host names that a user gave, in lower case and without their ports."""
    return set(filter(None, (n if _is_ip_address(n) else _hostname(n) for n in names)))


class Access:
    """The checks that a request's headers must pass.

    Unknown host names are refused, since a foreign page can point a name of its own at this server
    (DNS rebinding).

    Args:
        key: The API key, or `None` if none is needed.
        names: The host names to accept, besides `localhost`.
        is_loopback: Whether the server listens only on loopback. If not, the machine's name and
            any IP address are accepted too.
        origins: The host names whose pages may call it, whatever the Host header says. A proxy
            puts the server's own address there.
    """

    def __init__(
        self, key: str | None, names: Iterable[str], is_loopback: bool, origins: Iterable[str] = ()
    ) -> None:
        self.key = None if key is None else key.encode()
        self.is_loopback = is_loopback
        own = [] if is_loopback else [socket.gethostname()]
        self.names = {"localhost", "127.0.0.1", "::1", *_hostnames([*names, *own])}
        self.origins = _hostnames(origins)

    def _allows_origin(self, origin: bytes, host: bytes) -> bool:
        """Return whether a page at `origin` is this server's own, directly or through a proxy."""
        scheme, _, place = origin.partition(b"://")
        is_known = place == host or _hostname(place.decode("latin-1")) in self.origins
        return scheme in (b"http", b"https") and is_known

    def _has_key(self, key: bytes, headers: Mapping[bytes, bytes]) -> bool:
        """Return whether the headers hold `key`, as a bearer token or in X-API-Key."""
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        sent = bearer.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        return hmac.compare_digest(sent, key)

    def check(self, path: str, headers: Mapping[bytes, bytes]) -> None:
        """Raise an HTTP error if a request's headers do not allow it to use the server.

        That is 421 for an unknown Host, 403 for a page of another origin, and 401 for a missing or
        wrong API key. The paths `/` and `/health` need no key.
        """
        host = headers.get(b"host", b"").lower()
        if path == "/health" and not host:  # A load balancer's check may have no such header.
            return
        name = _hostname(host.decode("latin-1"))
        if name not in self.names and (self.is_loopback or not _is_ip_address(name)):
            raise Refusal(
                421, "The Host header does not name this server. Start it with --allow-host NAME."
            )
        origin = headers.get(b"origin")
        if origin is not None and not self._allows_origin(origin.lower(), host):
            raise Refusal(
                403,
                "Requests from pages of another origin are not allowed. Behind a proxy, start the "
                "server with --allow-host NAME.",
            )
        if self.key is not None and path not in OPEN_PATHS and not self._has_key(self.key, headers):
            raise Refusal(
                401,
                "The API key is missing or wrong. Send the header Authorization: Bearer KEY.",
                [("WWW-Authenticate", "Bearer")],
            )
