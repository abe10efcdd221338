"""What the two fault-injecting proxies share: a loopback HTTP server, the switches and the tally."""

import random
import sys
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from unstale.local.children import LOOPBACK

_PER_HOP = ("host", "connection", "content-length", "transfer-encoding")


class Tally(Counter):
    """Counts from many threads."""

    _lock = threading.Lock()

    def add(self, name, amount=1):
        with self._lock:
            self[name] += amount
            return self[name]


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


def end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _PER_HOP}


class Proxy(ThreadingHTTPServer):
    """Runs for the length of a `with` block. Subclasses write `answer(request, body)`."""

    request_queue_size = 128
    block_on_close = False

    def __init__(self, seed, fired):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.fired = fired
        self.random = random.Random(seed)
        self.closed = False
        self.bugs = []
        self.chances = {}
        self.under_way = Tally()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closed = True
        self.shutdown()
        self.server_close()

    @contextmanager
    def injecting(self, fault, chance):
        self.chances[fault] = chance
        try:
            yield
        finally:
            del self.chances[fault]

    def strikes(self, fault):
        return self.random.random() < self.chances.get(fault, 0)

    @contextmanager
    def counted(self, what):
        """Gives how many of this sort are under way, this one included."""
        try:
            yield self.under_way.add(what)
        finally:
            self.under_way.add(what, -1)

    @property
    def idle(self):
        return not any(list(self.under_way.values()))

    def handle_error(self, request, address):
        # A client that is killed resets its connections.
        if not isinstance(sys.exception(), OSError):
            self.bugs.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        with self.server.counted("request"):
            reply = self.server.answer(self, body) if len(body) == length else None
        if reply is None:
            self.close_connection = True
            return
        headers = {**reply.headers, "Content-Length": len(reply.body)}
        lines = [
            f"HTTP/1.1 {reply.status} -",
            *(f"{name}: {value}" for name, value in headers.items()),
            "",
            "",
        ]
        with suppress(OSError):
            self.wfile.write("\r\n".join(lines).encode("latin-1") + reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay
