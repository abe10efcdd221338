"""Has the reports and notifications follow each event and sweep."""

from typing import Any

from unstale.engine.engine import Engine
from unstale.memory import trim_heap
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.outcomes import Report
from unstale.model.refs import Ref
from unstale.status.bursts import Bursts
from unstale.status.reporter import Reporter

QUIET_SECONDS, LONGEST_SECONDS = 0.5, 2.0
CLOSING_SECONDS = 10.0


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
