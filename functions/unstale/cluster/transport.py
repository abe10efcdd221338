"""HTTP for the whole program. libcurl does the work: framing, TLS, proxies and compression."""

import ipaddress
import math
import os
import select
import ssl
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from itertools import chain
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import orjson
import pycurl
from msgspec import Struct
from pycurl import Curl

from unstale.formats.urls import hide_credentials, parse_url
from unstale.model.objects import Json

CONNECT_SECONDS = 5.0
_KEEP_ALIVE_SECONDS = 15
_POLL_EVENTS = {
    pycurl.POLL_IN: select.POLLIN,
    pycurl.POLL_OUT: select.POLLOUT,
    pycurl.POLL_INOUT: select.POLLIN | select.POLLOUT,
}

# A list of pairs can repeat a name.
Headers = Mapping[str, str] | list[tuple[str, str]]

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class TransportError(Exception):
    """No whole answer came. The message is the cause alone, and is safe to show."""

    def __init__(self, cause: str, *, reached: bool, untrusted: bool = False) -> None:
        super().__init__(cause)
        # False if the request was never sent, so that the server cannot have acted on it.
        self.reached = reached
        # True if the server's certificate was not accepted.
        self.untrusted = untrusted


@dataclass(frozen=True)
class Tls:
    # PEM. Any certificate of the server's chain will do as an anchor. Empty means the system's roots.
    authorities: bytes = b""
    # The client's own, as PEM.
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)
    # The name that the server's certificate must have, if not the one in the URL.
    server_name: str = ""
    verify: bool = True


class Response(Struct, frozen=True):
    status: int
    body: bytes
    # The seconds that Retry-After asks for, else 0.
    retry_after: float = 0


class HttpClient:
    """Talks to one server, from any thread. It follows no redirect and reads no proxy variable."""

    def __init__(
        self, url: str, *, tls: Tls | None = None, proxy: str = "", compress: bool = False, size: int = 8
    ) -> None:
        """Each request's path is appended to `url`. Up to `size` idle connections are kept."""
        self._url = url
        self._size = size
        self._idle: deque[Curl] = deque()
        # Without this, libcurl would ask for permission before it sends a large body.
        self._headers = ["Expect:"]
        self._options: dict[int, object] = {
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
            pycurl.NOSIGNAL: True,
            pycurl.PATH_AS_IS: True,
            pycurl.PROXY: proxy,
            pycurl.NOPROXY: "",
            pycurl.ACCEPT_ENCODING: "gzip" if compress else "identity",
            pycurl.LOW_SPEED_LIMIT: 1,
            # Without probes, a watch on a vanished peer would look quiet instead of broken.
            pycurl.TCP_KEEPALIVE: True,
            pycurl.TCP_KEEPIDLE: _KEEP_ALIVE_SECONDS,
            pycurl.TCP_KEEPINTVL: _KEEP_ALIVE_SECONDS,
            **_tls_options(tls := tls or Tls()),
        }
        if tls.server_name and (parts := urlsplit(url)).scheme == "https":
            # libcurl checks the name in the URL, so that name goes there, and the real address is given apart.
            address = f"{_bracketed(parts.hostname or '')}:{parts.port or 443}"
            self._url = parts._replace(netloc=_bracketed(tls.server_name)).geturl()
            self._options[pycurl.CONNECT_TO] = [f"::{address}"]
            self._headers.append(f"Host: {parts.netloc.rpartition('@')[2]}")

    def request(
        self,
        method: str,
        path: str,
        headers: Headers,
        body: bytes | None,
        timeout: float,
        *,
        most_bytes: int = 0,
    ) -> Response:
        """Raises TransportError, also after `timeout` seconds of silence. A body past `most_bytes` is cut."""
        try:
            handle = self._idle.pop()
        except IndexError:
            handle = self._new_handle()
        received = self._prepare(handle, method, path, headers, body, timeout)
        if most_bytes:
            # libcurl's own limit counts compressed bytes. Taking less than is offered ends the transfer.
            handle.setopt(
                pycurl.WRITEFUNCTION, lambda piece: received.write(piece[: most_bytes - received.tell()])
            )
        # Python handles Ctrl-C only while it runs, so the main thread has libcurl call back now and then.
        handle.setopt(pycurl.NOPROGRESS, threading.current_thread() is not threading.main_thread())
        try:
            handle.perform()
        except pycurl.error as error:
            if error.args[0] != pycurl.E_WRITE_ERROR:
                raise _failure(handle, *error.args) from None
        response = _response(handle, received)
        if len(self._idle) < self._size:
            # An idle handle must not keep the request's body, which may be a Secret.
            handle.setopt(pycurl.POSTFIELDS, b"")
            self._idle.append(handle)
        return response

    @contextmanager
    def stream(
        self, path: str, headers: Headers, timeout: float
    ) -> Iterator[tuple[Response, Iterator[bytes]]]:
        """A GET on a connection of its own. The body comes in pieces if the status is 200, and else whole."""
        with closing(self._new_handle()) as handle, closing(pycurl.CurlMulti()) as multi:
            received = self._prepare(handle, "GET", path, headers, None, timeout)
            steps = _drive(multi, handle)
            for _ in steps:
                if handle.getinfo(pycurl.RESPONSE_CODE) == 200:
                    # The step that brought the status may have brought a piece too.
                    pieces = (_drain(received) for _ in chain([None], steps) if received.tell())
                    yield Response(200, b""), pieces
                    return
            yield _response(handle, received), iter(())

    def _new_handle(self) -> Curl:
        handle = Curl()
        # The folder of system roots would be trusted beside the given authorities.
        handle.unsetopt(pycurl.CAPATH)
        handle.unsetopt(pycurl.PROXY_CAPATH)
        handle.setopt(pycurl.XFERINFOFUNCTION, lambda *sizes: None)
        for option, value in self._options.items():
            handle.setopt(option, value)
        return handle

    def _prepare(
        self, handle: Curl, method: str, path: str, headers: Headers, body: bytes | None, timeout: float
    ) -> BytesIO:
        """Returns the buffer that the answer's body goes to."""
        pairs = headers if isinstance(headers, list) else headers.items()
        # libcurl sends a header with an empty value only if it is written with a semicolon.
        lines = [f"{name}: {value}" if value else f"{name};" for name, value in pairs]
        if " " in path or not path.isprintable() or not "".join(lines).isprintable():
            raise ValueError("a part of the request would break out of its line")
        handle.setopt(pycurl.URL, (self._url + path).encode())
        handle.setopt(pycurl.HTTPHEADER, [line.encode() for line in self._headers + lines])
        if body is None:
            handle.setopt(pycurl.HTTPGET, True)
        else:
            handle.setopt(pycurl.POSTFIELDS, body)
        handle.setopt(pycurl.CUSTOMREQUEST, method)
        handle.setopt(pycurl.CONNECTTIMEOUT_MS, int(1000 * min(CONNECT_SECONDS, timeout)))
        handle.setopt(pycurl.LOW_SPEED_TIME, math.ceil(timeout))
        handle.setopt(pycurl.WRITEFUNCTION, (received := BytesIO()).write)
        return received


def parse_status(body: bytes) -> Json:
    """Empty unless the body is a JSON object."""
    try:
        status = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    return status if isinstance(status, dict) else {}


def system_roots() -> bytes:
    """As PEM, for a caller that trusts more authorities beside them."""
    file = ssl.get_default_verify_paths().cafile
    return Path(file).read_bytes() if file else b""


def _tls_options(tls: Tls) -> dict[int, object]:
    """A proxy that speaks TLS is held to the same authorities as the server, as kubectl holds it."""
    options: dict[int, object] = {}
    if not tls.verify:
        checks = (pycurl.SSL_VERIFYPEER, pycurl.SSL_VERIFYHOST)
        options = dict.fromkeys((*checks, pycurl.PROXY_SSL_VERIFYPEER, pycurl.PROXY_SSL_VERIFYHOST), 0)
    elif tls.authorities:
        options = dict.fromkeys((pycurl.CAINFO_BLOB, pycurl.PROXY_CAINFO_BLOB), tls.authorities)
    else:
        # These follow SSL_CERT_FILE and SSL_CERT_DIR.
        system = ssl.get_default_verify_paths()
        if system.cafile:
            options |= dict.fromkeys((pycurl.CAINFO, pycurl.PROXY_CAINFO), os.fsencode(system.cafile))
        if system.capath:
            options |= dict.fromkeys((pycurl.CAPATH, pycurl.PROXY_CAPATH), os.fsencode(system.capath))
    if tls.certificate:
        options |= {pycurl.SSLCERT_BLOB: tls.certificate, pycurl.SSLKEY_BLOB: tls.key}
    return options


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _drive(multi: pycurl.CurlMulti, handle: Curl) -> Iterator[None]:
    """Yields after each step of the transfer, the last one included."""
    # The simpler multi.select() cannot wait for a file number above 1023, which many watches reach.
    sockets = select.poll()

    def on_socket(wanted: int, number: int, *unused: object) -> None:
        sockets.register(number, _POLL_EVENTS.get(wanted, 0))
        if wanted == pycurl.POLL_REMOVE:
            sockets.unregister(number)

    multi.setopt(pycurl.M_SOCKETFUNCTION, on_socket)
    multi.add_handle(handle)
    running = 1
    while running:
        ready = sockets.poll(multi.timeout())
        running = multi.socket_action(ready[0][0] if ready else pycurl.SOCKET_TIMEOUT, 0)[1]
        yield
    for _, code, message in multi.info_read()[2]:
        raise _failure(handle, code, message)


def _drain(received: BytesIO) -> bytes:
    """Makes no copy. It leaves the buffer empty, since an idle handle still refers to it."""
    data = received.getvalue()
    received.seek(0)
    received.truncate()
    return data


def _response(handle: Curl, received: BytesIO) -> Response:
    status, retry_after = handle.getinfo(pycurl.RESPONSE_CODE), handle.getinfo(pycurl.RETRY_AFTER)
    return Response(status, _drain(received), retry_after)


def _failure(handle: Curl, code: int, message: str) -> TransportError:
    # Callers log a cause when it changes, and libcurl's own texts for these hold a time or a size.
    if code == pycurl.E_COULDNT_CONNECT and (number := handle.getinfo(pycurl.OS_ERRNO)):
        message = os.strerror(number)
    elif code == pycurl.E_OPERATION_TIMEDOUT:
        message = "timed out"
    elif code in (pycurl.E_PARTIAL_FILE, pycurl.E_GOT_NOTHING):
        message = "the connection closed"
    reached, untrusted = handle.getinfo(pycurl.REQUEST_SIZE) > 0, code == pycurl.E_PEER_FAILED_VERIFICATION
    return TransportError(hide_credentials(message), reached=reached, untrusted=untrusted)


def proxy_from_environment(server: str) -> str:
    """The one that kubectl would use, or empty for none. Raises BadValue.

    Go's rules differ from libcurl's and from Python's, so they are spelt out.
    """
    parts = urlsplit(server)
    name = f"{parts.scheme.upper()}_PROXY"
    proxy, exempt = _variable(name), _variable("NO_PROXY")
    if not proxy or is_exempt(parts.hostname or "", parts.port or _PORTS[parts.scheme], exempt):
        return ""
    return for_libcurl(proxy if "://" in proxy else f"http://{proxy}", name)


def for_libcurl(proxy: str, what: str) -> str:
    """The URL with all that Go would assume written out. Raises BadValue."""
    url = parse_url(proxy, what, tuple(_PORTS))
    userinfo, at, address = proxy.partition("://")[2].rpartition("@")
    login = ":".join(quote(unquote(part), safe="") for part in userinfo.split(":", 1))
    port = urlsplit(f"//{address}").port or _PORTS[url.scheme]
    # Go leaves it to a SOCKS proxy to look names up, which libcurl calls socks5h.
    return f"{'socks5h' if url.scheme == 'socks5' else url.scheme}://{login}{at}{_bracketed(url.host)}:{port}"


def is_exempt(host: str, port: int, no_proxy: str) -> bool:
    entries = ["127.0.0.0/8", "::1", *no_proxy.lower().split(",")]
    return host == "localhost" or any(_matches(entry.strip(), host, port) for entry in entries)


def _matches(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    name, colon, wanted_port = entry.rpartition(":")
    if not colon or (":" in name and not name.endswith("]")):
        name, wanted_port = entry, ""
    if not name or wanted_port not in ("", str(port)):
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        # With a leading dot, only subdomains match. Without, the name itself does too.
        name = name.removeprefix("*") if name.startswith("*.") else name
        return host.endswith(name) if name.startswith(".") else f".{host}".endswith(f".{name}")
    with suppress(ValueError):
        return address in ipaddress.ip_network(name.strip("[]"), strict=False)
    return False


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()
