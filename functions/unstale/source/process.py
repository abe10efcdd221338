"""Runs the source until it is told to stop, and serves its probes and metrics."""

import logging
import signal
import socket
import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.cluster.connection import Connection
from unstale.logs import log, log_bug
from unstale.memory import share_one_heap
from unstale.source.metrics import SourceMetrics
from unstale.source.source import Source
from unstale.source.sweeps import tell_of_overdue_sweeps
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
    handler = partial(_Handler, partial(_answer, source, metrics, awaits_sink))
    server = ThreadingHTTPServer(listener.getsockname()[:2], handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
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


def _answer(source: Source | None, metrics: SourceMetrics, awaits_sink: bool, path: str) -> tuple[int, bytes]:
    if path == "/metrics":
        return 200, generate_latest(metrics)
    if path == "/healthz" and source and not source.is_alive:
        return 503, b"a thread has died\n"
    if path == "/readyz" and awaits_sink:
        return 503, b"no sink: K_SINK is not set\n"
    if path == "/readyz" and source and not source.is_ready:
        return 503, b"not watching\n"
    return (
        (200, b"ok\n") if path in ("/healthz", "/readyz") else (404, b"GET /healthz, /readyz or /metrics\n")
    )


class _Handler(BaseHTTPRequestHandler):
    """Answers one probe or scrape. Flask and gunicorn would take more memory than that is worth."""

    timeout = 10

    def __init__(self, answer: Callable[[str], tuple[int, bytes]], *arguments: Any) -> None:
        self._answer = answer
        try:
            super().__init__(*arguments)
        except OSError:
            pass
        except Exception as error:
            log_bug(error)

    def do_GET(self) -> None:
        code, body = self._answer(self.path.partition("?")[0])
        self.send_response(code)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Probes and scrapes are not worth a line."""
