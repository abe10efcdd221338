"""Runs the source until it is told to stop, and serves its probes and metrics."""

import logging
import signal
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import prometheus_client
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.cluster.connection import Connection
from unstale.engine.sweep_record import SweepRecord, read_sweep_record
from unstale.handlers import REGISTRY
from unstale.logs import log, log_bug
from unstale.memory import share_one_heap
from unstale.model.errors import BadValue, ClusterError
from unstale.model.outcomes import COUNTED_STATES
from unstale.source.source import Source
from unstale.source.sweeps import home_pause, tell_of_standstills
from unstale.status.notifications.notifier import Notifier
from unstale.status.problems import of_overview, read_overview

MAX_BUNDLES = 100


class SourceMetrics(Collector):
    """The state of the source, if there is one, the sweep record, and what is not fresh."""

    def __init__(self, source: Source | None, cluster: Cluster, home: str) -> None:
        self._source = source
        self._cluster = cluster
        self._home = home
        self.notifications = prometheus_client.Counter(
            "unstale_notifications", "Messages for receivers.", ["receiver", "result"], registry=None
        )

    def collect(self) -> Iterator[Metric]:
        if self._source:
            yield from _of_source(self._source)
        yield from self.notifications.collect()
        record, overview = None, None
        try:
            record = read_sweep_record(self._cluster, self._home)
            overview = read_overview(self._cluster, self._home)
            is_paused = home_pause(self._cluster, self._home) is not None
            yield GaugeMetricFamily(
                "unstale_paused", "1 while all is paused, and no other series moves.", is_paused
            )
        except (BadValue, ClusterError) as error:
            log(logging.WARNING, "cannot read the sweep record", cause=str(error))
        except Exception as error:
            log_bug(error)
        yield GaugeMetricFamily(
            "unstale_sweep_record_readable", "1 if it could be read.", overview is not None
        )
        if record is not None:
            yield from of_sweep_record(record)
        if overview is not None:
            yield from of_overview(overview)


def _of_source(source: Source) -> Iterator[Metric]:
    depth, age = source.queue.backlog()
    yield GaugeMetricFamily("unstale_watch_queue_depth", "Events not yet acknowledged.", depth)
    yield GaugeMetricFamily("unstale_watch_oldest_event_seconds", "The age of the oldest of them.", age)
    yield GaugeMetricFamily("unstale_watch_timers", "Objects to be woken later.", source.timers.count)
    remembered = source.index.size if source.index else 0
    yield GaugeMetricFamily("unstale_watch_remembered", "Objects whose names are in the index.", remembered)
    yield CounterMetricFamily("unstale_watch_filtered", "Changes that could not matter.", source.filtered)
    yield CounterMetricFamily("unstale_watch_gaps", "Watches that could not resume.", source.gaps)
    yield CounterMetricFamily("unstale_watch_overflows", "Times the queue was full.", source.queue.overflows)
    yield CounterMetricFamily(
        "unstale_watch_timers_dropped", "Timers left to a sweep.", source.timers.dropped
    )
    deliveries = CounterMetricFamily("unstale_watch_deliveries", "Attempts to deliver.", labels=["result"])
    for result, count in source.deliveries.items():
        deliveries.add_metric([result], count)
    yield deliveries
    watches = GaugeMetricFamily("unstale_watch_watches", "Planned watches.", labels=["kind", "phase"])
    phases = Counter((str(each.query.kind), each.phase.value) for each in source.watchers.values())
    for labels, count in sorted(phases.items()):
        watches.add_metric(labels, count)
    yield watches


def of_sweep_record(record: SweepRecord) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "unstale_last_sweep_timestamp_seconds",
        "When a full sweep last succeeded; 0 for never.",
        record.succeeded.timestamp() if record.succeeded else 0,
    )
    targets = GaugeMetricFamily(
        "unstale_last_sweep_targets", "Targets in the last sweep.", labels=["function", "outcome"]
    )
    # The engine counts its own failures under one more name.
    for function in dict.fromkeys([*REGISTRY.names, *record.counts]):
        for state in COUNTED_STATES:
            targets.add_metric([function, state.value], record.counts.get(function, {}).get(state, 0))
    yield targets
    expiry = GaugeMetricFamily(
        "unstale_bundle_expiry_timestamp_seconds", "The earliest certificate expiry.", labels=["bundle"]
    )
    for bundle, moment in sorted(record.expiry.items(), key=lambda pair: pair[::-1])[:MAX_BUNDLES]:
        expiry.add_metric([bundle], moment.timestamp())
    yield expiry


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
    threading.Thread(target=tell_of_standstills, args=overdue, daemon=True).start()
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
    if path == "/deliveryz":
        obstacle = source.sink.obstacle() if source else ""
        return (
            (503, f"{obstacle}\n".encode()) if obstacle else _answer(source, metrics, awaits_sink, "/readyz")
        )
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
