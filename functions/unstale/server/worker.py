"""One worker process: the engine behind HTTP. Each answer is chosen for what Knative's senders do with it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from flask import Flask, Response, g, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from werkzeug.exceptions import HTTPException

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.cluster.connection import Connection
from unstale.engine.engine import Engine
from unstale.engine.sweep_record import read_sweep_record
from unstale.formats.events import REPORT, encode_event
from unstale.handlers import REGISTRY
from unstale.logs import log, log_bug, log_context
from unstale.memory import trim_heap
from unstale.model.errors import BadValue
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.outcomes import Outcome, Report
from unstale.model.refs import Ref
from unstale.server.events import MAX_EVENT_BYTES, Event, TooLarge, UnsupportedMode, decode_request
from unstale.server.metrics import Metrics
from unstale.server.own_sweeps import OwnSweeps
from unstale.server.polls import Polls
from unstale.status.bursts import Bursts
from unstale.status.notifications.notifier import Notifier
from unstale.status.reporter import Reporter

QUIET_SECONDS, LONGEST_SECONDS = 0.5, 2.0
CLOSING_SECONDS = 10.0

BODY_SECONDS = 10.0
# What is left of a request after the wait, for the work itself.
SECONDS_TO_WORK = 5.0


@contextmanager
def open_worker(
    connection: Connection,
    home: str,
    metrics_folder: str,
    threads: int,
    concurrency: int,
    seconds: int,
    sweep_at_start: bool,
) -> Iterator[Flask]:
    """Call it after the fork, which threads and connections do not survive."""
    metrics = Metrics(metrics_folder)
    cluster = Cluster(Api(connection, on_request=metrics.on_request))
    reporter = Reporter(Notifier(cluster, home, metrics.on_notification))

    def on_outcome(outcome: Outcome, in_sweep: bool) -> None:
        metrics.on_outcome(outcome, in_sweep)
        reporter.on_outcome(outcome, in_sweep)
        polls.on_outcome(outcome)

    engine = Engine(
        cluster, home, concurrency=concurrency, on_outcome=on_outcome, on_conflict=metrics.on_conflict
    )
    with closing(ReportingEngine(engine, reporter)) as reporting:
        polls = Polls(REGISTRY.names, lambda ref, hints: reporting.reconcile(ref, hints=hints))
        own = OwnSweeps(reporting.sweep, lambda: not read_sweep_record(cluster, home).heard)
        if sweep_at_start:
            # Knative holds events while no pod runs, and starts one for each sweep.
            was_away = "K_SERVICE" not in os.environ
            threading.Thread(target=own.run, args=[was_away], name="own sweeps", daemon=True).start()
        yield create_app(reporting, metrics, events_at_once=threads, seconds=seconds, on_change=own.on_event)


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


def see_through(reconcile: Callable[[float], Report], seconds: float, places: threading.Semaphore) -> Report:
    """Spends a short wait inside the request, for the event sources that have no timers.

    `reconcile` is given the seconds that it may take. With no place or time left, the sender tries again.
    """
    deadline = time.monotonic() + seconds
    report = reconcile(seconds)
    while report.again_in is not None and not report.retry:
        in_time = time.monotonic() + report.again_in + SECONDS_TO_WORK < deadline
        if not (in_time and places.acquire(blocking=False)):
            return replace(report, retry="a short wait has not ended yet")
        try:
            time.sleep(report.again_in)
        finally:
            places.release()
        report = reconcile(deadline - time.monotonic())
    return report


def create_app(
    engine: ReportingEngine,
    metrics: Metrics,
    *,
    events_at_once: int,
    seconds: float,
    on_change: Callable[[], None] = lambda: None,
) -> Flask:
    """`on_change` is told of each change from a source other than `unstale watch`."""
    app = Flask("unstale.server", static_folder=None)
    slots = threading.BoundedSemaphore(events_at_once)
    # Only some requests may wait at once, so that the others still get their turn.
    places_to_wait = threading.BoundedSemaphore(events_at_once // 2)

    @app.post("/")
    def receive() -> Response:
        # Waiting here would take the spare threads, which are for the probes.
        if not slots.acquire(blocking=False):
            return _try_again("too many events at once")
        try:
            with metrics.in_flight.track_inprogress():
                g.event = decode_request(dict(request.headers), _read_body())
                with log_context(**g.event.log_fields):
                    return handle(g.event)
        except BadValue as error:
            log(logging.WARNING, "request refused", cause=str(error))
            return _text({TooLarge: 413, UnsupportedMode: 415}.get(type(error), 400), str(error))
        except TimeoutError:
            return _try_again("the body came too slowly")
        finally:
            slots.release()

    def handle(event: Event) -> Response:
        changed = event.ref or event.other
        if not event.is_sweep and not changed:
            log(logging.DEBUG, "event ignored: unknown type or kind", type=event.type)
            return Response(status=204)
        try:
            with metrics.seconds.labels("object" if changed else "sweep").time():
                if changed:
                    report = reconcile(event, changed)
                else:
                    report = engine.sweep(event.id, seconds=seconds, by_hand=event.is_manual)
        except Exception as error:
            return answer_error(error)
        about = str(changed or "sweep")
        if report.retry:
            # The cause may name objects, and the sender is not authenticated.
            log(logging.WARNING, "event not finished", about=about, cause=report.retry)
            return _try_again("not finished; the server's log has the cause")
        if event.is_sweep:
            metrics.swept.set_to_current_time()
        log(logging.DEBUG, "event finished", about=about, counts=report.by_function())
        return _report(report) if event.is_manual else Response(status=204)

    def reconcile(event: Event, changed: Ref) -> Report:
        def once(left: float) -> Report:
            return engine.reconcile(changed, seconds=left, follow=event.is_manual, hints=event.hints)

        if event.has_timers or event.is_manual:
            return once(seconds)
        on_change()
        return see_through(once, seconds, places_to_wait)

    @app.get("/healthz")
    @app.get("/readyz")
    def probe() -> Response:
        # Nothing has to warm up, and every replica shares the API server, so asking it would tell nothing.
        return _text(200, "ok")

    @app.get("/metrics")
    def expose() -> Response:
        return Response(metrics.expose(), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.errorhandler(Exception)
    def answer_error(error: Exception) -> Response:
        if isinstance(error, HTTPException) and error.code in (404, 405):
            answer = _text(error.code, "POST a CloudEvent to /, or GET /healthz, /readyz or /metrics")
            answer.headers.extend(header for header in error.get_headers() if header[0] == "Allow")
            return answer
        # Never 500: Knative's source would drop the event.
        log_bug(error)
        return _try_again("internal error")

    @app.after_request
    def count(answer: Response) -> Response:
        if request.endpoint == "receive":
            metrics.on_answer(g.get("event"), answer.status_code)
        return answer

    return app


def _read_body() -> bytes:
    if (request.content_length or 0) > MAX_EVENT_BYTES:
        raise TooLarge
    # Otherwise a sender that vanished would keep its slot for ever.
    if connection := request.environ.get("gunicorn.socket"):
        connection.settimeout(BODY_SECONDS)
    try:
        return request.stream.read(MAX_EVENT_BYTES + 1)
    except TimeoutError:
        raise
    except Exception:
        raise BadValue("the body broke off or is badly chunked") from None


def _text(code: int, message: str) -> Response:
    return Response(message + "\n", code, mimetype="text/plain")


def _try_again(cause: str) -> Response:
    answer = _text(503, f"try again: {cause}")
    answer.headers["Retry-After"] = "1"
    return answer


def _report(report: Report) -> Response:
    event = encode_event(REPORT, "/unstale", {"counts": report.by_function()})
    return Response(event.body + b"\n", 200, event.headers)
