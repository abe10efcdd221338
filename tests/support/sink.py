"""A sink on loopback that keeps what it is sent."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from unstale.server.events import Event, decode_request


@dataclass
class Delivery:
    event: Event
    path: str
    headers: dict
    data: dict
    client_port: int


class RecordingSink(ThreadingHTTPServer):
    """Runs for the length of a `with` block. `answer(event)` gives the status, or None to hang up."""

    request_queue_size = 64

    def __init__(self, tls=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.deliveries = []
        self.answer = lambda event: 204
        # Called for each sweep that is about to be acknowledged.
        self.on_sweep = lambda: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def about(self, ref):
        return [each.event for each in self.deliveries if each.event.ref == ref]

    def sweeps(self):
        return [each.event for each in self.deliveries if each.event.is_sweep]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        event = decode_request(dict(self.headers), body)
        delivery = Delivery(event, self.path, dict(self.headers), json.loads(body), self.client_address[1])
        self.server.deliveries.append(delivery)
        if (code := self.server.answer(event)) is None:
            self.close_connection = True
            return
        if event.is_sweep and code < 300:
            self.server.on_sweep()
        self.send_response(code)
        self.send_header("Content-Length", "0")
        if code == 429:
            self.send_header("Retry-After", "7")
        if code == 307:
            self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass
