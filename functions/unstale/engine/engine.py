"""The two things that can be asked of Unstale: reconcile what one object affects, or sweep."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from unstale.cluster.client import Cluster
from unstale.contract.registry import Registry
from unstale.engine.below import below
from unstale.engine.concurrency import SingleFlight, WorkerPool
from unstale.engine.gate import home_pause, is_behind
from unstale.engine.ledger import Ledgers
from unstale.engine.policy import POLICY_SEEN
from unstale.engine.reads import Reads
from unstale.engine.run import ENGINE, Hooks, Run
from unstale.engine.search import failure
from unstale.engine.sweep import Sweep
from unstale.engine.view import Context
from unstale.handlers import REGISTRY
from unstale.model.errors import ClusterError
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.outcomes import Outcome, Report, State
from unstale.model.refs import Ref, namespace_ref

REQUEST_SECONDS = 45.0


class Engine:
    """Serves events and sweeps. It is thread-safe, and keeps no object from one request to the next."""

    def __init__(
        self,
        cluster: Cluster,
        home: str,
        *,
        concurrency: int = 8,
        on_outcome: Callable[[Outcome, bool], None] = lambda outcome, in_sweep: None,
        on_conflict: Callable[[], None] = lambda: None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        registry: Registry = REGISTRY,
    ) -> None:
        self._cluster = cluster
        self._home = home
        self._pool = WorkerPool(concurrency)
        # Each restart leads to echoes, polls and reports. On the same threads they would crowd out further restarts.
        self._follow_up_pool = WorkerPool(concurrency // 2)
        self._hooks = Hooks(on_outcome, on_conflict, self._note_policy)
        self._has_noted_policy = False
        self._clock = clock
        self._registry = registry
        self._single_flight: SingleFlight[Report] = SingleFlight()

    def new_context(self, *, follows_up: bool = False) -> Context:
        reads = Reads(self._cluster, self._follow_up_pool if follows_up else self._pool)
        return Context(reads, self._home, self._registry, self._clock, is_behind, below)

    def reconcile(
        self, changed: Ref, *, seconds: float = REQUEST_SECONDS, follow: bool = False, hints: Hints = NO_HINTS
    ) -> Report:
        """With `follow`, what our own writes affect is reconciled too, rather than left to their events."""
        work = self._follow if follow else partial(self._reconcile, hints=hints)
        deadline = time.monotonic() + seconds
        return self._single_flight.run((changed, follow, hints), partial(work, changed, deadline))

    def sweep(self, asked_by: str, *, seconds: float = REQUEST_SECONDS, by_hand: bool = False) -> Report:
        """`asked_by` is the event's id. If the report asks for a retry, the same id continues the sweep."""
        deadline = time.monotonic() + seconds
        return self._sweep(asked_by, partial(self._new_run, deadline, in_sweep=True, by_hand=by_hand))

    def _note_policy(self, context: Context) -> None:
        """Once for each process and sweep. If this fails, the next request tries again."""
        if not self._has_noted_policy and context.reads.read(context.policy_ref, content=True).object:
            with suppress(ClusterError):
                if not home_pause(context):
                    Ledgers(self._cluster, self._home).update(POLICY_SEEN, lambda _: {"seen": True})
                    self._has_noted_policy = True

    def _sweep(self, asked_by: str, new_run: Callable[[], Run]) -> Report:
        self._has_noted_policy = False
        try:
            return Sweep(new_run, asked_by).answer()
        except ClusterError as error:
            run = new_run()
            run.note(failure(run.context, ENGINE, error))
            return run.report

    def _new_run(
        self, deadline: float, in_sweep: bool = False, by_hand: bool = False, follows_up: bool = False
    ) -> Run:
        context = replace(self.new_context(follows_up=follows_up), by_hand=by_hand)
        return Run(context, self._hooks, deadline, in_sweep=in_sweep)

    def _reconcile(
        self, changed: Ref, deadline: float, written: deque[Ref] | None = None, hints: Hints = NO_HINTS
    ) -> Report:
        # Only a replay collects what it has written, in order to follow it.
        run = self._new_run(deadline, by_hand=written is not None, follows_up=bool(hints.changed))
        context = run.context
        if not changed.kind.plural:
            if (resolved := self._resolve(run, changed)) is None:
                return run.report
            changed = resolved
        self._cluster.expect(changed.kind)
        policy = run.read_policy()
        concerns_all = changed in (context.policy_ref, namespace_ref(self._home))
        if policy and concerns_all and not hints.cover(policy.functions):
            # Both concern every target. What this sweep changes is not counted as missed by the events.
            return self._sweep(
                f"{changed} {self._version_of(context, changed)}", partial(self._new_run, deadline)
            )
        if policy and (not changed.namespace or policy.covers(changed.namespace)):
            run.reconcile(changed, policy, hints)
        run.record_events()
        if written is not None:
            written += run.written
        return run.report

    def _version_of(self, context: Context, ref: Ref) -> str:
        with suppress(ClusterError):
            if found := context.reads.read(ref, content=False).object:
                return found.version
        return ""

    def _resolve(self, run: Run, changed: Ref) -> Ref | None:
        """An object of a kind that no function knows. It matters only if the policy has chosen that kind."""
        policy, group = run.read_policy(), changed.kind.group
        chosen = self._registry.chosen_kinds(policy) if policy else ()
        if not any(each.group == group for each in chosen):
            return None
        try:
            if (kind := self._cluster.find_kind(group, changed.kind.name)) is None:
                # It may have been installed a moment ago.
                self._cluster.forget_discovery()
                kind = self._cluster.find_kind(group, changed.kind.name)
        except ClusterError as error:
            run.note(failure(run.context, ENGINE, error))
            return None
        if kind and kind.namespaced == changed.kind.namespaced and any(each.names(kind) for each in chosen):
            return Ref(kind, changed.namespace, changed.name)
        return None

    def _follow(self, changed: Ref, deadline: float) -> Report:
        todo = deque([changed])
        report = self._reconcile(todo.popleft(), deadline, todo)
        followed: set[Ref] = set()
        while todo and not report.retry:
            if (ref := todo.popleft()) in followed:
                continue
            followed.add(ref)
            further = self._reconcile(ref, deadline, todo)
            report.retry = further.retry
            # Each target that was just written is seen again here, and must not be counted twice.
            report.counts.update({key: n for key, n in further.counts.items() if key[1] in _NEWS})
            if time.monotonic() > deadline:
                break
        return report


_NEWS = (State.CHANGED, State.REFUSED, State.FAILED)
