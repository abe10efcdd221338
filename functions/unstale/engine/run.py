"""The work of one request: batch after batch, then the report, the log lines and the Events."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from unstale.cluster.client import Cluster
from unstale.contract.plans import Refusal
from unstale.contract.policy import Policy
from unstale.engine.batch import Batch, Cause, Job
from unstale.engine.gate import home_pause
from unstale.engine.search import Found, Search, failure
from unstale.engine.view import Context, RecordingView, Task
from unstale.formats.values import format_time
from unstale.logs import log
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.errors import ClusterError, Conflict
from unstale.model.hints import Hints
from unstale.model.kinds import EVENT
from unstale.model.outcomes import Notice, Outcome, Reason, Report, State
from unstale.model.refs import Ref, is_dns_subdomain

MAX_MESSAGE_LENGTH = 1000


def record_event(cluster: Cluster, notice: Notice, uid: str, occasion: str, now: datetime) -> bool:
    """The same notice on the same occasion is one Event, whose time moves on. False if it was not stored."""
    about = notice.about
    suffix = digest(str(about), uid, notice.reason, notice.message, occasion, length=16)
    # Kubernetes keeps the Events of cluster-scoped objects in `default`.
    prefix = about.name[:200].rstrip(".-") if is_dns_subdomain(about.name) else str(about.kind)
    ref = Ref(EVENT, about.namespace or "default", f"{prefix}.{suffix}")
    involved = {"apiVersion": about.kind.api_version, "kind": about.kind.name, "name": about.name}
    moment = format_time(now.replace(microsecond=0))
    event = {
        "involvedObject": {**involved, "namespace": about.namespace, "uid": uid},
        "type": "Warning" if notice.warning else "Normal",
        "reason": notice.reason,
        "message": notice.message[:MAX_MESSAGE_LENGTH],
        "source": {"component": marks.FIELD_MANAGER},
        "reportingComponent": marks.FIELD_MANAGER,
        "firstTimestamp": moment,
        "lastTimestamp": moment,
        "count": 1,
    }
    try:
        try:
            cluster.create(ref, event)
        except Conflict:
            cluster.patch_unguarded(ref, {"lastTimestamp": moment})
    except ClusterError as error:
        # The log line stands in for it; an Event is not worth reconciling again.
        log(logging.INFO, "an Event was not recorded", about=str(about), cause=str(error))
        return False
    return True


ENGINE = "engine"
# Events wait for the end of the request, so that they do not slow the writes, unless this many pile up.
MAX_PENDING_EVENTS = 2000
# Events are given up in a namespace where this many failed, and everywhere once that holds for as many namespaces.
MAX_FAILED_EVENTS = 8
SHORT_WAIT_SECONDS = 15
_LOG_LEVELS = {State.REFUSED: logging.WARNING, State.FAILED: logging.ERROR, State.PAUSED: logging.INFO}


class Hooks(Struct, frozen=True):
    """Where the metrics listen. `on_outcome` is also told whether it came from a sweep."""

    on_outcome: Callable[[Outcome, bool], None]
    on_conflict: Callable[[], None]
    on_policy: Callable[[Context], None]


class Run:
    """Settles the subjects of one request in batches, and collects their outcomes and Events."""

    def __init__(self, context: Context, hooks: Hooks, deadline: float, *, in_sweep: bool = False) -> None:
        self.context = context
        self.report = Report()
        self.search = Search(context, self.note)
        self.expiry: dict[str, datetime] = {}
        # The function and subject of each failure that is worth a retry. That of a search has no subject.
        self.failures: list[tuple[str, str]] = []
        self.written: list[Ref] = []
        self._hooks = hooks
        self._deadline = deadline
        self._in_sweep = in_sweep
        # Each notice with its occasion, and the UID of its object where that is known.
        self._events: dict[tuple[Notice, str], str | None] = {}
        self._failed_events = Counter[str]()
        # Searches note their failures, and Events are recorded, on several threads.
        self._lock = threading.Lock()
        # Whether a search has failed, so that some targets were not even found.
        self.is_blind = False

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def read_policy(self) -> Policy | None:
        """None if it is unreadable or invalid, and then nothing may be written."""
        try:
            self._hooks.on_policy(self.context)
            policy = RecordingView(self.context).policy
        except (Refusal, ClusterError) as error:
            self.note(failure(self.context, ENGINE, error))
            return None
        self.context.reads.may_list_namespaces = not policy.scope
        return policy

    def reconcile(self, changed: Ref, policy: Policy, hints: Hints) -> None:
        edited = hints.changed or {changed}
        found = self.search.affected(policy.functions, changed, hints)
        for _ in self.settle(found, lambda task: Cause.TARGET if task.subject in edited else Cause.SOURCE):
            self._check_keys(changed)
            if self.stop_if_late():
                return
        self._check_keys(changed)

    def stop_if_late(self) -> bool:
        """Only after a write, or a fan-out that is too long to read in time would never advance."""
        if late := self.out_of_time and bool(self.written):
            self.report.retry = "out of time; sending the event again continues the work"
        return late

    def _check_keys(self, changed: Ref) -> None:
        """An input, or an object whose opt-in label is mistyped, is nobody's subject. So no decision does this."""
        found = self.context.reads.peek(changed)
        if found and (problem := self.context.registry.misplaced_keys(found)):
            self._warn(Notice(changed, Reason.UNKNOWN_KEY, problem))

    def settle(self, found: Iterable[Found], cause_of: Callable[[Task], Cause]) -> Iterator[Task]:
        """After each batch, yields the task up to which all of `found` is settled."""

        def settle_some(tasks: list[Task]) -> list[Task]:
            taken, jobs = Batch(self.context, self._hooks.on_conflict).settle(tasks, cause_of)
            for job in jobs:
                self._announce(job)
                if outcome := job.outcome():
                    self.note(outcome)
                for notice in job.told:
                    self._warn(notice)
            if len(self._events) > MAX_PENDING_EVENTS:
                self.record_events()
            return tasks[:taken]

        return (done[-1] for done in self.search.in_batches(found, settle_some))

    def note(self, outcome: Outcome) -> None:
        with self._lock:
            self._count(outcome)
        self._hooks.on_outcome(outcome, self._in_sweep)

    def _count(self, outcome: Outcome) -> None:
        self.report.counts[outcome.function, outcome.state] += 1
        of_search = outcome.target == self.context.policy_ref
        self.is_blind |= of_search and outcome.state in (State.FAILED, State.REFUSED)
        if outcome.retry and outcome.state == State.WAITING:
            # A sweep must end. The status that it writes leads to an event.
            self.report.retry = self.report.retry or ("" if self._in_sweep else outcome.message)
        elif outcome.retry:
            self.report.retry = f"{'a search' if of_search else outcome.target} failed: {outcome.message}"
            self.failures.append((outcome.function, "" if of_search else str(outcome.target)))
        if outcome.until and outcome.state == State.WAITING:
            self._note_wait((outcome.until - self.context.clock()).total_seconds())
        if outcome.expiry:
            bundle, moment = outcome.expiry
            self.expiry[bundle] = min(moment, self.expiry.get(bundle, moment))
        fields = {"function": outcome.function, "target": str(outcome.target), "reason": outcome.reason}
        if outcome.state in _LOG_LEVELS:
            log(_LOG_LEVELS[outcome.state], outcome.message, state=outcome.state.value, **fields)
        for notice in outcome.notices:
            self._warn(notice, logged=outcome.state in _LOG_LEVELS and notice.message == outcome.message)

    def _note_wait(self, seconds: float) -> None:
        soonest = SHORT_WAIT_SECONDS if self.report.again_in is None else self.report.again_in
        # It may have ended while the batch ran.
        if -SHORT_WAIT_SECONDS < seconds <= soonest:
            self.report.again_in = max(0.0, seconds)

    def _warn(self, notice: Notice, logged: bool = False) -> None:
        if (notice, "") not in self._events:
            known = self.context.reads.peek(notice.about)
            self._events[notice, ""] = known.uid if known else None
            if not logged:
                level = logging.WARNING if notice.warning else logging.INFO
                log(level, notice.message, about=str(notice.about), reason=notice.reason)

    def _announce(self, job: Job) -> None:
        subject = job.task.subject
        declaration = job.decision.view.declaration
        for write, written in job.made:
            self.written.append(subject)
            if write.change.reason == Reason.ROLLOUT_FOLLOWED:
                continue
            version = written or write.base.object
            assert version is not None
            notice = Notice(subject, write.change.reason, write.change.message, warning=False)
            self._events[notice, version.version] = version.uid
            # A declaration of the target's own kind is a mirror's source, which would get an Event for each copy.
            if declaration and declaration.ref.kind != subject.kind:
                notice = Notice(declaration.ref, notice.reason, f"{subject}: {notice.message}", warning=False)
                self._events[notice, version.version] = declaration.uid

    def record_events(self) -> None:
        events, self._events = self._events, {}
        try:
            if events and not home_pause(self.context):
                self.context.reads.pool.each(self._record, events.items())
        except ClusterError as error:
            log(logging.INFO, "Events were not recorded", cause=str(error))

    def _record(self, event: tuple[tuple[Notice, str], str | None]) -> None:
        (notice, occasion), uid = event
        if max(self._failed_events[notice.about.namespace], len(self._failed_events)) >= MAX_FAILED_EVENTS:
            return
        if uid is None:
            try:
                found = self.context.reads.read(notice.about, content=False).object
            except ClusterError:
                found = None
            uid = found.uid if found else ""
        if not record_event(self.context.reads.cluster, notice, uid, occasion, self.context.clock()):
            with self._lock:
                self._failed_events[notice.about.namespace] += 1
