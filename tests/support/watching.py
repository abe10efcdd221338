"""Runs the event source in this process, so that a test can look inside it."""

import json
from contextlib import contextmanager

from unstale.cluster import client
from unstale.cluster.connection import Connection
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref
from unstale.source import source, watcher
from unstale.source.sink import Sink


def hurry(monkeypatch):
    """Shortens the waits between two looks at the cluster."""
    for module in (client, watcher, source):
        monkeypatch.setattr(module, "DISCOVERY_SECONDS", 0.5)
    monkeypatch.setattr(watcher, "MAX_RECONNECT_SECONDS", 0.3)


def record_sweep(cluster, home, *, for_a_source=True):
    """Leaves what the functions would after one more sweep."""
    ref = Ref(CONFIG_MAP, home, "unstale-ledger-sweep")
    seen = cluster.get(ref)
    number = json.loads(seen.data["ledger"])["entries"]["started"] + 1 if seen else 1
    entries = {"started": number, "finished": number, "last": {"counts": {}}}
    entries |= {"heard": "2026-01-01T00:00:00Z"} if for_a_source else {}
    fields = {"data": {"ledger": json.dumps({"version": 1, "entries": entries})}}
    cluster.patch(seen, fields) if seen else cluster.create(ref, fields)


@contextmanager
def running_source(
    kubeconfig, home, sink, sweep_seconds=600, queue_size=1000, recorder=None, all_changes=True
):
    """Yields once the first sweep is confirmed.

    The sink records each sweep as the functions would: through the cluster `recorder`, if the source's own
    account may not write, or with False not at all.
    """
    if recorder is not False:
        cluster = recorder or client.Cluster.connect(str(kubeconfig))
        sink.on_sweep = lambda: record_sweep(cluster, home)
    options = {
        "sweep_seconds": sweep_seconds,
        "queue_size": queue_size,
        "senders": 4,
        "all_changes": all_changes,
    }
    running = source.Source(Connection(str(kubeconfig)), home, Sink(sink.url), **options)
    before = len(sink.sweeps())
    running.start()
    try:
        wait_for(lambda: len(sink.sweeps()) > before, "the first sweep")
        wait_for(lambda: running.deliveries["acknowledged"], "its confirmation")
        yield running
    finally:
        running.stop()


def phases(running):
    return {(query.kind, query.namespace): each.phase for query, each in running.watchers.items()}


def wait_until_idle(running):
    wait_for(lambda: running.queue.backlog()[0] == 0, "every event to be acknowledged")
