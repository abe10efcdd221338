"""Runs the source until it is told to stop, and serves its probes and metrics."""

import logging
import signal
import socket
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.cluster.connection import Connection
from unstale.logs import log, log_bug
from unstale.memory import share_one_heap
from unstale.source.metrics import SourceMetrics
from unstale.source.overdue import tell_of_overdue_sweeps
from unstale.source.source import Source
from unstale.status.notifications.notifier import Notifier

# Well inside a scrape's usual ten seconds, so that our own metrics get out while the API server hangs.
SCRAPE_SECONDS = 3.0


def run_source(
    listener: socket.socket,
    source: Source | None,
    connection: Connection,
    home: str,
    *,
    sweep_seconds: float,
    awaits_sink: bool,
) -> None:
    """Without a source, only the sweep record is served. A process that awaits its sink is never ready."""
    share_one_heap()
    cluster = Cluster(Api(connection, timeout=SCRAPE_SECONDS, attempts=1))
    metrics = SourceMetrics(source, cluster, home)
    server = _StatusServer(listener, source, metrics, awaits_sink)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    notifier = Notifier(cluster, home, lambda *labels: metrics.notifications.labels(*labels).inc())
    overdue = cluster, home, notifier, timedelta(seconds=sweep_seconds), stop
    threading.Thread(target=tell_of_overdue_sweeps, args=overdue, daemon=True).start()
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log(logging.INFO, "serving", address=url, cluster=connection.host)
    if source:
        source.start()
    elif awaits_sink:
        log(logging.INFO, "waiting to be replaced by a pod that has K_SINK")
    # A signal that lands on another thread is handled only when this one next wakes.
    while not stop.wait(1):
        pass
    if source:
        source.stop()


class _StatusServer(ThreadingTCPServer):
    """Serves the probes and metrics on a socket that is already bound."""

    daemon_threads = True

    def __init__(
        self, listener: socket.socket, source: Source | None, metrics: SourceMetrics, awaits_sink: bool
    ) -> None:
        super().__init__(listener.getsockname()[:2], _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.source = source
        self.metrics = metrics
        self.awaits_sink = awaits_sink

    def handle_error(self, request: Any, client_address: Any) -> None:
        if (error := sys.exception()) and not isinstance(error, OSError):
            log_bug(error)


class _Handler(BaseHTTPRequestHandler):
    """Answers one probe or scrape."""

    server: _StatusServer
    timeout = 10

    def do_GET(self) -> None:
        source, path = self.server.source, self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(200, generate_latest(self.server.metrics), CONTENT_TYPE_PLAIN_0_0_4)
        elif path == "/healthz" and source and not source.is_alive:
            self._answer(503, b"a thread has died\n")
        elif path == "/readyz" and self.server.awaits_sink:
            self._answer(503, b"no sink: K_SINK is not set\n")
        elif path == "/readyz" and source and not source.is_ready:
            self._answer(503, b"not watching\n")
        elif path in ("/healthz", "/readyz"):
            self._answer(200, b"ok\n")
        else:
            self._answer(404, b"GET /healthz, /readyz or /metrics\n")

    def _answer(self, code: int, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Probes and scrapes are not worth a line."""
