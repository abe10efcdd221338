"""The metrics of `unstale watch`, gathered when they are scraped."""

import logging
from collections import Counter
from collections.abc import Iterator

import prometheus_client
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from unstale.cluster.client import Cluster
from unstale.engine.sweep_record import SweepRecord, read_sweep_record
from unstale.handlers import REGISTRY
from unstale.logs import log, log_bug
from unstale.model.errors import BadValue, ClusterError
from unstale.model.outcomes import COUNTED_STATES
from unstale.source.source import Source
from unstale.status.metrics import of_overview
from unstale.status.problems import read_overview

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
