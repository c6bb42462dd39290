"""Answering a client that offers to switch to HTTP/2, as Java's and `curl --http2` do."""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Parser(httptools.HttpRequestParser):
    """A parser that declines an `Upgrade`, by reading the request again without that header.

    httptools takes all that follows such a request's head for the new protocol, and drops its body.
    """

    def __init__(self, protocol: "PlainHttp") -> None:
        super().__init__(protocol)
        self.protocol = protocol
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does

    def feed_data(self, data: Any) -> None:
        """Parse some bytes of a connection."""
        protocol = self.protocol
        while True:
            try:
                return httptools.HttpRequestParser.feed_data(protocol.parser, data)
            except httptools.HttpParserUpgrade as upgrade:
                if not protocol.is_offered_an_upgrade():
                    raise
                data = protocol.head_without_upgrade() + data[upgrade.args[0] :]
                protocol.parser = Parser(protocol)


class PlainHttp(HttpToolsProtocol):
    """Uvicorn's fast HTTP/1.1 protocol, which ignores any offer of another."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.parser = Parser(self)

    def is_offered_an_upgrade(self) -> bool:
        """Return whether the request whose head was just read asks to switch protocols."""
        return self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers)

    def head_without_upgrade(self) -> bytes:
        """Return that request's first line and headers, without `Upgrade`."""
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def on_headers_complete(self) -> None:
        """Start to answer a request, unless it is about to be read again."""
        if not self.is_offered_an_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        """End a request's body, unless it is about to be read again."""
        if not self.is_offered_an_upgrade():
            super().on_message_complete()
