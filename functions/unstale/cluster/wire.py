"""HTTP/1.1 on the sockets that the Kubernetes client's pool opens.

The pool does all that concerns trust: certificates, host names and proxies. Only the requests themselves are
made here, with llhttp parsing the answers, because urllib3 would be the largest cost of every event.
"""

import http.client
import re
import socket
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httptools
import urllib3

CONNECT_SECONDS = 5.0
# All that can go wrong on the way.
FAILURES = (OSError, urllib3.exceptions.HTTPError, http.client.HTTPException)
_READ_BYTES = 65536
_TARGET = re.compile(r"[!-~]+")


class Response:
    """One answer, read as it is needed. The `on_` methods are the parser's callbacks."""

    def __init__(self, peer: socket.socket) -> None:
        self.status = 0
        self.reusable = False
        self._peer = peer
        self._headers: dict[bytes, bytes] = {}
        self._pieces: deque[bytes] = deque()
        self._ended = False
        self._parser = httptools.HttpResponseParser(self)

    def await_head(self) -> None:
        while not self.status:
            self._receive()

    def await_end(self) -> None:
        while not self._ended:
            self._receive()

    def header(self, name: str) -> str:
        return self._headers.get(name.lower().encode(), b"").decode("latin-1").strip()

    def read(self) -> bytes:
        self.await_end()
        return b"".join(self._pieces)

    def pieces(self) -> Iterator[bytes]:
        while self._pieces or not self._ended:
            if self._pieces:
                yield self._pieces.popleft()
            else:
                self._receive()

    def release(self) -> None:
        # The parser refers back to us, and that cycle would keep the body until the next collection.
        del self._parser

    def _receive(self) -> None:
        if data := self._peer.recv(_READ_BYTES):
            try:
                self._parser.feed_data(data)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade):
                self.reusable = False
                raise ConnectionError("the answer is not valid HTTP") from None
        elif self.status and not self._headers.keys() & {b"content-length", b"transfer-encoding"}:
            self._ended = True
        else:
            raise ConnectionError("the connection closed")

    def on_message_begin(self) -> None:
        if self.status:
            raise ValueError("a second answer to one request")
        self._headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        # One below 200 is only an interim answer.
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        if self.status:
            self._ended, self.reusable = True, self._parser.should_keep_alive()


class Wire:
    """Thread-safe. Keeps up to `size` idle connections to one server."""

    def __init__(self, manager: urllib3.PoolManager, url: str, size: int) -> None:
        server = urllib3.util.parse_url(url)
        self._pool: Any = manager.connection_from_url(url)
        self._tunnels = bool(self._pool.proxy) and server.scheme == "https"
        self._host = server.netloc
        # A proxy that forwards, as it does without TLS, needs whole URLs.
        origin = f"http://{self._host}" if self._pool.proxy and not self._tunnels else ""
        self._prefix = origin + (server.path or "").rstrip("/")
        self._size = size
        self._idle: deque[socket.socket] = deque()
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, timeout: float
    ) -> Iterator[Response]:
        """`timeout` holds for each wait. The connection is used again only if the body was read to its end."""
        request = self._render(method, url, headers, body)
        response = Response(peer := self._take() or self._open(min(CONNECT_SECONDS, timeout)))
        try:
            if peer.gettimeout() != timeout:
                peer.settimeout(timeout)
            # A server may refuse a request, and hang up, before it has read all of it.
            with suppress(BrokenPipeError, ConnectionResetError):
                peer.sendall(request)
            response.await_head()
            yield response
        finally:
            response.release()
            if response.reusable and len(self._idle) < self._size:
                self._idle.append(peer)
            else:
                peer.close()

    def _render(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> bytes:
        if not _TARGET.fullmatch(url) or not all(map(fits_a_header, headers.values())):
            raise ValueError("a part of the request would break out of its line")
        lines = [f"{method} {self._prefix}{url} HTTP/1.1", f"Host: {self._host}", "Accept-Encoding: identity"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        if body is not None:
            lines.append(f"Content-Length: {len(body)}")
        return "\r\n".join([*lines, "", ""]).encode() + (body or b"")

    def _take(self) -> socket.socket | None:
        while True:
            try:
                peer = self._idle.pop()
            except IndexError:
                return None
            # An idle connection has nothing to say, unless that it has been closed.
            if not urllib3.util.wait_for_read(peer, timeout=0):
                return peer
            peer.close()

    def _open(self, timeout: float) -> socket.socket:
        # These are the steps that the pool takes before a request. It offers no public way to take only them.
        connection = self._pool._new_conn()
        connection.timeout = timeout
        try:
            if self._tunnels:
                self._pool._prepare_proxy(connection)
            else:
                connection.connect()
            self._pool._validate_conn(connection)
        except BaseException:
            connection.close()
            raise
        peer: socket.socket = connection.sock
        return peer


def fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _close_all(peers: deque[socket.socket]) -> None:
    while peers:
        peers.pop().close()
