"""Runs the event source in this process, so that a test can look inside it."""

from contextlib import contextmanager

from unstale.cluster import client
from unstale.cluster.connection import Connection
from unstale.local.admin import wait_for
from unstale.source import source, watcher
from unstale.source.sink import Sink


def hurry(monkeypatch):
    """Shortens the waits between two looks at the cluster."""
    for module in (client, watcher, source):
        monkeypatch.setattr(module, "DISCOVERY_SECONDS", 0.5)
    monkeypatch.setattr(watcher, "MAX_RECONNECT_SECONDS", 0.3)


@contextmanager
def running_source(kubeconfig, home, sink, sweep_seconds=600, queue_size=1000):
    """Yields once the first sweep has reached the sink."""
    options = {"sweep_seconds": sweep_seconds, "queue_size": queue_size, "senders": 4}
    running = source.Source(Connection(str(kubeconfig)), home, Sink(sink.url), **options)
    before = len(sink.sweeps())
    running.start()
    try:
        wait_for(lambda: len(sink.sweeps()) > before, "the first sweep")
        yield running
    finally:
        running.stop()


def phases(running):
    return {(query.kind, query.namespace): each.phase for query, each in running.watchers.items()}


def wait_until_idle(running):
    wait_for(lambda: running.queue.backlog()[0] == 0, "every event to be acknowledged")
