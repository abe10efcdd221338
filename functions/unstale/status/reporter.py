"""Keeps reports, metrics and notifications up with what the engine does, off the path of each reconcile."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from unstale.contract.ledger import NAME_PREFIX
from unstale.engine.engine import Engine
from unstale.engine.gate import home_pause
from unstale.formats.values import format_time
from unstale.logs import log, log_bug
from unstale.model.errors import ClusterError
from unstale.model.kinds import CONFIG_MAP, NAMESPACE
from unstale.model.outcomes import Outcome, Reason, State, Trail
from unstale.model.refs import Ref, namespace_ref
from unstale.status.history import Origin, origin_of
from unstale.status.notifications import news
from unstale.status.notifications.news import News
from unstale.status.notifications.notifier import Notifier
from unstale.status.problems import STATUS_LEDGER, Overview, cause_digest, key_of, name_digest, read_overview
from unstale.status.publishing import EXPIRY_NOTICE, Publication
from unstale.status.survey import Survey

# A reconcile goes on giving these reasons, since only a survey reads the pods that put an end to them.
_ENDED_BY_NEW_PODS = (Reason.ROLLED_BACK, Reason.PODS_NOT_REPLACED)
# Past this many, looking at everything takes less memory than remembering where to look.
MAX_PENDING = 2000
# For each burst: tracing takes a few reads, and the restarts of a fan-out share their origin.
MAX_TRACED = 10


@dataclass
class _Pending:
    """What has happened since the last update. It only says where to look."""

    changed: set[Ref] = field(default_factory=set)
    outcomes: dict[tuple[str, str], Outcome] = field(default_factory=dict)
    restarts: list[Outcome] = field(default_factory=list)
    deletions: list[Outcome] = field(default_factory=list)
    failed_writes: dict[tuple[str, str], Outcome] = field(default_factory=dict)
    everything: bool = False
    swept: bool = False


class Reporter:
    """Is told of each outcome, event and sweep. Each state that a crash makes it miss, the next sweep brings."""

    def __init__(self, notifier: Notifier, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self._notifier = notifier
        self._clock = clock
        self._pending = _Pending()
        self._lock = threading.Lock()
        self._updating = threading.Lock()

    def on_outcome(self, outcome: Outcome, in_sweep: bool) -> None:
        with self._lock:
            pending = self._pending
            if (outcome.state, outcome.reason) == (State.CHANGED, Reason.RESTARTED):
                pending.restarts += [outcome][: MAX_PENDING - len(pending.restarts)]
            if outcome.deleted:
                pending.deletions += [outcome][: MAX_PENDING - len(pending.deletions)]
            if (
                outcome.reason in (Reason.WRITE_DENIED, Reason.WRITE_FAILED)
                and len(pending.failed_writes) < MAX_PENDING
            ):
                pending.failed_writes[key_of(outcome)] = outcome
            if len(pending.outcomes) >= MAX_PENDING:
                pending.everything = True
            elif not in_sweep:
                pending.outcomes[key_of(outcome)] = outcome

    def on_event(self, changed: Ref) -> None:
        # Our own write to a ledger comes back as an event. One about the outbox may mean that a letter is overdue.
        is_outbox = changed.name == NAME_PREFIX + STATUS_LEDGER.name
        if changed.kind != CONFIG_MAP or not changed.name.startswith(NAME_PREFIX) or is_outbox:
            with self._lock:
                self._pending.everything |= len(self._pending.changed) >= MAX_PENDING
                self._pending.changed |= set() if self._pending.everything else {changed}

    def on_sweep(self) -> None:
        with self._lock:
            self._pending.swept = True

    def update(self, engine: Engine) -> None:
        """Deals with all that it has been told. It never raises: a report is not worth reconciling again."""
        with self._updating:
            with self._lock:
                pending, self._pending = self._pending, _Pending()
            if pending == _Pending():
                return
            survey = Survey(engine, as_user=False)
            publication = Publication(survey, self._notifier, self._clock(), pending.failed_writes)
            publication.news += map(news.deleted, pending.deletions)
            try:
                publication.news += self._restarts(survey.sharing_reads(), pending.restarts)
                overview = read_overview(survey.cluster, survey.policy.home)
                namespaces = self._where_to_look(survey, pending, overview)
                is_overdue = any(each.due <= self._clock() for each in overview.unsent)
                if (namespaces != set() or is_overdue) and not home_pause(engine.new_context()):
                    if namespaces == set():
                        publication.resend()
                    else:
                        publication.publish(namespaces, after_sweep=pending.swept)
            except ClusterError as error:
                log(logging.WARNING, "the reports were not brought up to date", cause=str(error))
            except Exception as error:
                log_bug(error)
            self._notifier.tell(publication.news)

    def close(self) -> None:
        self._notifier.close()

    def _restarts(self, survey: Survey, restarts: list[Outcome]) -> list[News]:
        now = format_time(self._clock().replace(microsecond=0))

        @cache
        def trace(trail: Trail | None) -> Origin | None:
            with suppress(ClusterError):
                return (
                    origin_of(survey, trail, now)
                    if trail and trace.cache_info().currsize < MAX_TRACED
                    else None
                )
            return None

        traced = [(each, trace(each.trail)) for each in restarts]
        for outcome, origin in traced:
            if origin:
                fields = {"origin": str(origin.edited), "edited_at": origin.time, "edited_by": origin.manager}
                log(logging.INFO, f"{outcome.message}; {origin}", target=str(outcome.target), **fields)
        return [news.restarted(*each) for each in traced]

    def _where_to_look(self, survey: Survey, pending: _Pending, overview: Overview) -> set[str] | None:
        """The namespaces in which things may not be as the ledger says; None for all."""
        home = survey.policy.home
        if pending.swept or pending.everything or pending.changed & {survey.policy_ref, namespace_ref(home)}:
            return None
        listed = {each.key: each for each in overview.problems}
        changed = set(map(name_digest, pending.changed))
        # A target that is gone, or has opted out, has no outcome.
        names = {
            each.report
            for key, each in listed.items()
            if key not in pending.outcomes and changed & {*each.inputs}
        }
        names |= {ref.name for ref in pending.changed if ref.kind == NAMESPACE} & overview.counts.keys()
        crowded = overview.unlisted()
        for key, outcome in pending.outcomes.items():
            name = (outcome.target and outcome.target.namespace) or home
            if problem := listed.get(key):
                # One rollout on top of another leaves the workload where it is listed.
                rolls_on = (problem.reason, outcome.reason) == (Reason.ROLLOUT_IN_PROGRESS, Reason.RESTARTED)
                is_same = problem.reason == outcome.reason and (
                    bool(problem.failure) or problem.cause == cause_digest(outcome)
                )
                is_news = not (is_same or rolls_on) or problem.reason in _ENDED_BY_NEW_PODS
            else:
                # An outcome without inputs may only carry a warning, and then gives the namespace no target.
                is_first = name not in overview.counts and bool(outcome.inputs)
                is_news = is_first or name in crowded or self._is_news(outcome, overview)
            names |= {name} if is_news else set()
        return names

    def _is_news(self, outcome: Outcome, overview: Overview) -> bool:
        if outcome.expiry and outcome.expiry[1] - self._clock() < EXPIRY_NOTICE:
            bundle, end = outcome.expiry
            if bundle not in overview.expiring or end < overview.expiring[bundle]:
                return True
        if outcome.state in (State.FRESH, State.CHANGED):
            # After a baseline, its pods may be older than its inputs.
            return outcome.has_pause or outcome.reason == Reason.BASELINE_RECORDED
        return not outcome.is_brief
