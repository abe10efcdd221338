"""The event source: keeps the planned watches running, asks for sweeps, and delivers the events."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from unstale.cluster.api import Api
from unstale.cluster.client import DISCOVERY_SECONDS, Cluster, Query
from unstale.cluster.connection import Connection
from unstale.logs import log, log_bug
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.refs import Ref, namespace_ref
from unstale.source.index import Index
from unstale.source.plan import Plan, Planner
from unstale.source.sink import SendResult, Sink
from unstale.source.sweeps import SweepConfirmation
from unstale.source.timers import Timers
from unstale.source.watcher import Phase, StatusFilter, Watcher
from unstale.source.work_queue import Item, WorkQueue

PLAN_RETRY_SECONDS = 1.0
# Watches that open together share one sweep, but a slow one holds it up for no longer than this.
GATHER_SECONDS = 10.0


class Source:
    """Owns the threads of `unstale watch`: one for each watcher and sender, one that plans and one that keeps time."""

    def __init__(
        self,
        connection: Connection,
        home: str,
        sink: Sink,
        *,
        sweep_seconds: float,
        queue_size: int,
        senders: int,
        all_changes: bool = False,
    ) -> None:
        self.queue = WorkQueue(queue_size, senders, namespace_ref(home))
        self.timers = Timers(queue_size, self.queue.add, poll=self._poll)
        self.watchers: dict[Query, Watcher] = {}
        self.index: Index | None = None
        self.gaps = self.filtered = 0
        self.deliveries = Counter({"acknowledged": 0, "failed": 0, "unreachable": 0})
        self._connection = connection
        self.sink = sink
        self._sweep_seconds = sweep_seconds
        self._senders = senders
        cluster = Cluster(Api(connection, attempts=1))
        self._planner = Planner(cluster, home, all_changes)
        self._confirmation = SweepConfirmation(cluster, home, self._sweep_later)
        self._filter = StatusFilter()
        self._threads: list[threading.Thread] = []
        self._stopped = False
        self._replan = threading.Event()
        self._sink_is_away = False
        self._index_is_partial = False
        # This guards the counters above and the times below.
        self._schedule = threading.Condition()
        self._has_swept = False
        self._gap_since = self._sweep_at = self._late_sweep_at = math.inf

    def start(self) -> None:
        jobs = [self._keep_planning, self._keep_time, *[self._deliver] * self._senders]
        self._threads = [_spawn(job) for job in jobs]

    def stop(self) -> None:
        """Abandons what is queued: the next start sends a sweep."""
        with self._schedule:
            self._stopped = True
            self._schedule.notify()
        self._replan.set()
        self.queue.close()
        for watcher in self.watchers.values():
            watcher.stop()

    @property
    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    @property
    def is_ready(self) -> bool:
        return self._has_swept and any(each.phase is Phase.WATCHING for each in self.watchers.values())

    def _keep_planning(self) -> None:
        # The policy is also read unprompted, since the watch that would report it may be the forbidden one.
        while not self._stopped:
            self._replan.clear()
            if plan := self._planner.plan():
                self._run_watchers(plan)
            self._replan.wait(DISCOVERY_SECONDS if plan else PLAN_RETRY_SECONDS)

    def _run_watchers(self, plan: Plan) -> None:
        queries = plan.queries
        with self._schedule:
            before = self.watchers
            # A new index is filled by new lists.
            kept = {query: before[query] for query in queries if query in before and plan.index is self.index}
            if self._stopped or len(kept) == len(before) == len(queries):
                return
            for query in before.keys() - kept.keys():
                before[query].stop()
            self.index = plan.index
            self.watchers = {query: kept.get(query) or self._new_watcher(query) for query in queries}
            for query in self.watchers.keys() - kept.keys():
                _spawn(self.watchers[query].run)
            if not before:
                self._gap_since = time.monotonic()
            self._on_phase()
        kinds = sorted({str(query.kind) for query in queries})
        namespaces = sorted({query.namespace for query in queries} - {""})
        log(logging.INFO, "watching", kinds=kinds, namespaces=namespaces or "all")

    def _new_watcher(self, query: Query) -> Watcher:
        return Watcher(
            self._connection,
            query,
            self.timers,
            self._filter,
            self.index,
            on_change=self._on_change,
            on_gap_closed=self._on_gap_closed,
            on_phase=self._on_phase,
            home=self._planner.policy_ref.namespace,
        )

    def _on_change(self, ref: Ref, hints: Hints | None, echo: bool) -> None:
        if self._index_is_partial:
            hints = NO_HINTS
        if hints:
            self.queue.add(ref, hints, echo=echo)
        else:
            with self._schedule:
                self.filtered += 1
        if ref == self._planner.policy_ref:
            self._replan.set()

    def _poll(self, ref: Ref) -> None:
        """Like an echo it can wait, and share a request with others."""
        self.queue.add(ref, self.index.hints_for(ref) if self.index else NO_HINTS, echo=True)

    def _on_gap_closed(self, watcher: Watcher) -> None:
        with self._schedule:
            now, kind = time.monotonic(), watcher.query.kind
            self._gap_since = min(self._gap_since, now)
            if watcher.has_watched:
                self.gaps += 1
                log(logging.WARNING, "changes may have been missed; a sweep follows", kind=str(kind))
            if kind.optional and self._has_swept and not watcher.has_watched:
                # For this long, the functions may still remember the kind as absent.
                self._sweep_later(DISCOVERY_SECONDS)
            self._schedule.notify()

    def _sweep_later(self, seconds: float) -> None:
        with self._schedule:
            self._late_sweep_at = time.monotonic() + seconds
            self._schedule.notify()

    def _on_phase(self) -> None:
        with self._schedule:
            # The functions may be allowed to read a kind that we are not, and its objects may read anything.
            forbidden = {query.kind for query, each in self.watchers.items() if each.phase is Phase.FORBIDDEN}
            self._index_is_partial = bool(self.index and self.index.needed_kinds & forbidden)
            self._schedule.notify()

    def _keep_time(self) -> None:
        with self._schedule:
            while not self._stopped:
                self.timers.ring_due()
                now = time.monotonic()
                opening = any(each.phase is Phase.OPENING for each in self.watchers.values())
                for_gap = self._gap_since + (GATHER_SECONDS if opening else 0)
                wait = min(for_gap, self._sweep_at, self._late_sweep_at) - now
                if wait > 0:
                    # Due times are whole seconds of the wall clock, which can jump.
                    self._schedule.wait(min(wait, 1 - time.time() % 1))
                    continue
                self.queue.add_sweep()
                self._has_swept, self._gap_since, self._sweep_at = True, math.inf, now + self._sweep_seconds
                if self._late_sweep_at <= now:
                    self._late_sweep_at = math.inf

    def _deliver(self) -> None:
        while item := self.queue.take():
            send = partial(self.sink.send, item.id, item.ref, item.hints)
            try:
                result = send() if item.ref else self._confirmation.deliver(item.id, send)
            except Exception as error:
                log_bug(error, event_id=item.id)
                result = SendResult("internal error")
            self._record(item, result)
            self.queue.done(item, result)

    def _record(self, item: Item, result: SendResult) -> None:
        label = ("failed" if result.reached else "unreachable") if result.problem else "acknowledged"
        with self._schedule:
            self.deliveries[label] += 1
            was_away, self._sink_is_away = self._sink_is_away, not result.reached
        fields = {"event_id": item.id, "about": str(item.ref or "sweep")}
        if not result.problem:
            log(logging.DEBUG, "event delivered", **fields)
        elif result.reached or not was_away:
            log(logging.WARNING, "event not delivered; will keep trying", **fields, cause=result.problem)


def _spawn(job: Callable[[], None]) -> threading.Thread:
    """A job that dies of a bug fails the liveness probe, and the next process starts with a sweep."""

    def guarded() -> None:
        try:
            job()
        except Exception as error:
            log_bug(error)

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread
