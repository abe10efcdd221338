"""What one worker process consists of: the engine, its reports and metrics, and the app in front of them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from flask import Flask

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.cluster.connection import Connection
from unstale.engine.engine import Engine
from unstale.memory import trim_heap
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.outcomes import Outcome, Report
from unstale.model.refs import Ref
from unstale.server.app import create_app
from unstale.server.metrics import Metrics
from unstale.status.bursts import Bursts
from unstale.status.notifications.notifier import Notifier
from unstale.status.reporter import Reporter

QUIET_SECONDS, LONGEST_SECONDS = 0.5, 2.0
CLOSING_SECONDS = 10.0


@contextmanager
def open_worker(
    connection: Connection, home: str, metrics_folder: str, threads: int, concurrency: int, seconds: int
) -> Iterator[Flask]:
    """Call it after the fork, which threads and connections do not survive."""
    metrics = Metrics(metrics_folder)
    cluster = Cluster(Api(connection, on_request=metrics.on_request))
    reporter = Reporter(Notifier(cluster, home, metrics.on_notification))

    def on_outcome(outcome: Outcome, in_sweep: bool) -> None:
        metrics.on_outcome(outcome, in_sweep)
        reporter.on_outcome(outcome, in_sweep)

    engine = Engine(
        cluster, home, concurrency=concurrency, on_outcome=on_outcome, on_conflict=metrics.on_conflict
    )
    with closing(ReportingEngine(engine, reporter)) as reporting:
        yield create_app(reporting, metrics, events_at_once=threads, seconds=seconds)


class ReportingEngine:
    """The reporter works after the answer, and once for a burst of events, so that it slows none of them."""

    def __init__(self, engine: Engine, reporter: Reporter) -> None:
        self._engine = engine
        self._reporter = reporter
        self._updates = Bursts(self._update, QUIET_SECONDS, LONGEST_SECONDS)

    def reconcile(self, changed: Ref, *, hints: Hints = NO_HINTS, **options: Any) -> Report:
        report = self._engine.reconcile(changed, hints=hints, **options)
        # A batch is about the home Namespace in name only. Taken as that, each would cost a survey of the cluster.
        for each in hints.changed or [changed]:
            self._reporter.on_event(each)
        self._updates.request()
        return report

    def sweep(self, asked_by: str, **options: Any) -> Report:
        report = self._engine.sweep(asked_by, **options)
        if report.swept or not report.retry:
            self._reporter.on_sweep()
        self._updates.request()
        return report

    def close(self) -> None:
        self._updates.hurry()
        self._updates.wait(CLOSING_SECONDS)
        self._reporter.close()

    def _update(self) -> None:
        self._reporter.update(self._engine)
        trim_heap()
