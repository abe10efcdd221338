"""The figures of `unstale serve`. No label takes an unbounded value from an event or a tenant."""

import os
import threading
from datetime import datetime
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

from unstale.handlers import REGISTRY
from unstale.model.outcomes import Outcome, State
from unstale.server.events import OBJECT_TYPES, SWEEP_TYPES, Event

MAX_BUNDLES = 100
OTHER_BUNDLES = "(other)"
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self, shared_folder: str | None = None) -> None:
        """Workers that are given the same folder add up their figures. That holds for the whole process."""
        own = self._exposed = CollectorRegistry()
        if shared_folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared_folder
            values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
            self._exposed = CollectorRegistry()
            MultiProcessCollector(self._exposed, shared_folder)  # type: ignore[no-untyped-call]

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"unstale_{name}", meaning, labels, registry=own)

        def gauge(name: str, meaning: str, mode: Any, *labels: str) -> Gauge:
            return Gauge(f"unstale_{name}", meaning, labels, multiprocess_mode=mode, registry=own)

        self._events = counter("events", "Events by type and HTTP answer.", "type", "code")
        self._targets = counter("targets", "Targets reconciled.", "function", "outcome")
        self._caught = counter("sweep_caught", "Changes that only a sweep made.", "function")
        requests = counter("api_requests", "API requests; code 0 is no answer.", "method", "code")
        self._requests = cache(requests.labels)
        self._conflicts = counter("conflicts", "Writes that lost a race and started again.")
        self._notifications = counter("notifications", "Messages for receivers.", "receiver", "result")
        self.seconds = Histogram(
            "unstale_reconcile_seconds", "Time for one event.", ["scope"], buckets=_SECONDS, registry=own
        )
        self.in_flight = gauge("events_in_flight", "Events being handled.", "livesum")
        swept = "When this replica last finished a sweep; 0 for never."
        self.swept = gauge("sweep_finished_timestamp_seconds", swept, "max")
        expiry = "The earliest certificate expiry in a bundle, as this replica last saw it."
        self._expiry = gauge("seen_expiry_timestamp_seconds", expiry, "mostrecent", "bundle")
        self._bundles: dict[str, datetime] = {}
        self._lock = threading.Lock()
        # A rate misses the first step of a series that does not start at zero.
        for function in REGISTRY.names:
            self._caught.labels(function)

    def on_answer(self, event: Event | None, code: int) -> None:
        """`event` is None for a request that was refused before it was understood."""
        is_known = event and (event.type in OBJECT_TYPES or event.type in SWEEP_TYPES)
        self._events.labels((event.type if is_known else "other") if event else "unread", code).inc()

    def on_outcome(self, outcome: Outcome, in_sweep: bool) -> None:
        self._targets.labels(outcome.function, outcome.state.value).inc()
        if in_sweep and outcome.state is State.CHANGED:
            self._caught.labels(outcome.function).inc()
        if outcome.expiry:
            self._note_expiry(*outcome.expiry)

    def on_notification(self, receiver: str, result: str) -> None:
        self._notifications.labels(receiver, result).inc()

    def on_conflict(self) -> None:
        self._conflicts.inc()

    def on_request(self, method: str, code: int) -> None:
        self._requests(method, code).inc()

    def expose(self) -> bytes:
        return generate_latest(self._exposed)

    def _note_expiry(self, bundle: str, expiry: datetime) -> None:
        with self._lock:
            if bundle not in self._bundles and len(self._bundles) >= MAX_BUNDLES:
                bundle, expiry = OTHER_BUNDLES, min(expiry, self._bundles.get(OTHER_BUNDLES, expiry))
            self._bundles[bundle] = expiry
            self._expiry.labels(bundle).set(expiry.timestamp())
