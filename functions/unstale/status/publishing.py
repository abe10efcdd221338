"""Surveys namespaces, and brings the ledger of problems and the reports to what it found."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from unstale.cluster.client import Query
from unstale.engine.ledger import Ledgers
from unstale.formats.values import format_time
from unstale.logs import log
from unstale.model.errors import BadValue, ClusterError, Conflict, Denied, Unavailable
from unstale.model.kinds import FRESHNESS_REPORT
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Outcome, Reason, State
from unstale.status import reports
from unstale.status.documents import exit_code_of
from unstale.status.notifications import news, outbox
from unstale.status.notifications.news import News
from unstale.status.notifications.notifier import Notifier
from unstale.status.problems import STATUS_LEDGER, Overview, Problem, bounded, key_of
from unstale.status.survey import Survey, tidy

# From this many namespaces on, one look at everything is cheaper than a look at each.
MANY_NAMESPACES = 10
MAX_ROUNDS = 3
# A write that is due, or a read that failed, is usually over in a moment. It is news only if it lasts this long.
PATIENCE = timedelta(minutes=1)
EXPIRY_NOTICE = timedelta(days=30)
MAX_EXPIRING = 200
MAX_OUTDATED = 1000
MAX_FAILURE_LENGTH = 300


class Publication:
    """One update. Like a reconcile, it looks again after it has written, since another replica may have too."""

    def __init__(
        self,
        survey: Survey,
        notifier: Notifier,
        now: datetime,
        failed_writes: Mapping[tuple[str, str], Outcome],
    ) -> None:
        self._survey = survey
        self._notifier = notifier
        self._cluster = survey.cluster
        self._home = survey.policy.home
        self._ledgers = Ledgers(self._cluster, self._home)
        self._now = now.replace(microsecond=0)
        # The reason and the answer for each target whose write has failed.
        self._failures = {
            key: (each.reason, each.message.removeprefix(f"{each.target}: ")[:MAX_FAILURE_LENGTH])
            for key, each in failed_writes.items()
        }
        # The UIDs of the reports that are out of date and could not be written.
        self._outdated: set[str] = set()
        # What has changed. It is complete also if `publish` raised.
        self.news: list[News] = []

    def publish(self, namespaces: Collection[str] | None, *, after_sweep: bool = False) -> None:
        """None stands for all. Raises ClusterError."""
        for _ in range(MAX_ROUNDS):
            if namespaces and (self._home in namespaces or len(namespaces) >= MANY_NAMESPACES):
                namespaces = None
            if not (namespaces := self._round(namespaces, after_sweep)):
                break
        if (after_sweep or self._outdated) and self._cluster.serves(FRESHNESS_REPORT):
            self._ledgers.update(reports.HEARTBEAT, partial(self._heartbeat, after_sweep))

    def resend(self) -> None:
        """The news that is overdue in the outbox."""
        self._update(lambda before: (before, []))

    def _update(self, change: Callable[[Overview], tuple[Overview, list[News]]]) -> None:
        """A change of state and the duty to tell it are one write."""
        due: list[News] = []

        def edit(entries: Json) -> Json:
            before = Overview.of(entries)
            after, told = change(before)
            unsent, due[:] = outbox.posted(before.unsent, self._notifier.addressed(told), self._now)
            return replace(after, unsent=unsent).entries()

        self._ledgers.update(STATUS_LEDGER, edit)
        self.news += due

    def _heartbeat(self, after_sweep: bool, entries: Json) -> Json:
        """One namespace whose report cannot be written must not discredit the others."""
        entries = {"swept": format_time(self._now)} if after_sweep else entries
        outdated = sorted({*entries.get("outdated", ()), *self._outdated})
        return {} if len(outdated) > MAX_OUTDATED else entries | ({"outdated": outdated} if outdated else {})

    def _round(self, namespaces: Collection[str] | None, after_sweep: bool) -> set[str]:
        """Returns the namespaces that need another look."""
        outcomes = self._look(namespaces)
        gaps = [each for each in outcomes if each.target is None or each.reason == Reason.BAD_POLICY]
        if passing := [each for each in gaps if each.retry]:
            raise Unavailable(passing[0].message)
        found: dict[str, list[Outcome]] = defaultdict(list)
        for outcome in outcomes:
            if outcome.state != State.IGNORED and (outcome.target or namespaces is None):
                found[(outcome.target and outcome.target.namespace) or self._home].append(outcome)
        before = after = Overview()

        def change(stored: Overview) -> tuple[Overview, list[News]]:
            nonlocal before, after
            known = {each.key: (each.reason, each.failure) for each in stored.problems if each.failure}
            self._failures = known | self._failures
            for own in found.values():
                own[:] = map(self._with_failure, own)
            before, after = stored, self._merged(stored, found, namespaces, blind=bool(gaps))
            return after, [*_changes(before, after, found)]

        self._update(change)
        to_revisit = {each.report for each in _essence(before) ^ _essence(after)}
        if self._cluster.serves(FRESHNESS_REPORT):
            to_revisit |= self._write_reports(found, gaps, after, namespaces, after_sweep)
        return to_revisit

    def _with_failure(self, outcome: Outcome) -> Outcome:
        """Looking shows that a write is due, and not that it has been tried."""
        reason, answer = self._failures.get(key_of(outcome), ("", ""))
        is_due = (
            outcome.state == State.STALE and not outcome.withheld
        ) or outcome.reason == Reason.NO_BASELINE
        if not (reason and is_due) or outcome.reason == reason:
            return outcome
        return replace(
            outcome,
            state=State.STALE,
            reason=reason,
            message=f"{outcome.message}, and the write fails: {answer}",
            culprit=None,
        )

    def _look(self, namespaces: Collection[str] | None) -> list[Outcome]:
        def look_in(namespace: str) -> list[Outcome]:
            try:
                outcomes = self._survey.everything(namespace)
            except BadValue:
                # It has been deleted.
                return []
            return outcomes if self._survey.policy.covers(namespace) else []

        if namespaces is None:
            return self._survey.everything()
        return tidy(outcome for name in sorted(namespaces) for outcome in look_in(name))

    def _merged(
        self,
        before: Overview,
        found: dict[str, list[Outcome]],
        namespaces: Collection[str] | None,
        blind: bool,
    ) -> Overview:
        # After a failed search, what was not found may still be there.
        replaced = {*found, *(() if blind else before.counts if namespaces is None else namespaces)}
        counts = {name: each for name, each in before.counts.items() if name not in replaced}
        counts |= {name: dict(Counter(each.state for each in own)) for name, own in found.items()}
        earlier = {each.key: each for each in before.problems}
        problems = [each for each in before.problems if each.report not in replaced]
        problems += {
            key_of(outcome): self._problem(name, outcome, earlier.get(key_of(outcome)))
            for name, own in found.items()
            for outcome in reversed(own)
            if exit_code_of(outcome.state)
        }.values()
        expiring = {} if namespaces is None and not blind else before.expiring
        soon = sorted((each.expiry for own in found.values() for each in own if each.expiry), reverse=True)
        expiring = expiring | {name: end for name, end in soon if end - self._now < EXPIRY_NOTICE}
        return Overview(counts, bounded(problems), dict(sorted(expiring.items())[:MAX_EXPIRING]))

    def _problem(self, report: str, outcome: Outcome, earlier: Problem | None) -> Problem:
        since = earlier.since if earlier and earlier.state == outcome.state else self._now
        is_recent = self._now - since < PATIENCE
        may_pass = is_recent and outcome.state in (State.STALE, State.FAILED) and not outcome.withheld
        reason, answer = self._failures.get(key_of(outcome), ("", ""))
        failure = answer if outcome.reason == reason else ""
        is_certain = bool(failure) or outcome.reason == Reason.INTERNAL_ERROR
        is_broken = outcome.state.rank <= State.FAILED.rank and (is_certain or not may_pass)
        was_broken = earlier is not None and earlier.told and earlier.reason != Reason.AUDIT
        return replace(Problem.of(outcome, report, since), told=is_broken or was_broken, failure=failure)

    def _write_reports(
        self,
        found: dict[str, list[Outcome]],
        gaps: list[Outcome],
        overview: Overview,
        namespaces: Collection[str] | None,
        after_sweep: bool,
    ) -> set[str]:
        """Returns the namespaces whose report another writer changed meanwhile."""
        try:
            seen = self._read_reports(namespaces)
        except Denied:
            # Without the component `crds` there are none.
            return set()
        # Whatever was not searched may be in any namespace.
        unseen = [Outcome("", None, State.FAILED, gap.reason, gap.message) for gap in gaps[:1]]
        since = {each.key: each.since for each in overview.problems}
        wanted: dict[str, Json | None] = {}
        for name in {*seen, *found}:
            own = found.get(name, []) if name == self._home else tidy([*found.get(name, []), *unseen])
            times = defaultdict(lambda: self._now, reports.listed_since(seen.get(name)) | since)
            confined_to = "" if name == self._home else name
            status = reports.status_for(own, times, confined_to=confined_to) if own else None
            # Of a report from the sweep's own second, only a stamp can show that the sweep came after it.
            is_tied = name in seen and seen[name].seniority[0] >= format_time(self._now)
            lacks_stamp = after_sweep and is_tied and not seen[name].at("status", "lastSweep")
            if lacks_stamp or reports.differs(seen.get(name), status):
                wanted[name] = status
        # A report that is made between two sweeps has been confirmed by neither.
        stamp = {"lastSweep": format_time(self._now)} if after_sweep else {}
        write = partial(self._write_report, seen, stamp)
        return set(filter(None, self._survey.pool.each(write, wanted.items())))

    def _read_reports(self, namespaces: Collection[str] | None) -> dict[str, KubeObject]:
        if names := namespaces or self._survey.policy.scope:
            found = filter(None, self._survey.pool.each(self._cluster.get, map(reports.report_ref, names)))
            return {each.ref.namespace: each for each in found}
        query = Query(FRESHNESS_REPORT, fields=f"metadata.name={reports.NAME}")
        return {each.ref.namespace: each for each in self._cluster.list(query)}

    def _write_report(self, seen: dict[str, KubeObject], stamp: Json, wanted: tuple[str, Json | None]) -> str:
        name, status = wanted
        try:
            reports.write_report(self._cluster, name, seen.get(name), status and status | stamp)
        except Conflict:
            return name
        except ClusterError as error:
            log(logging.WARNING, "a report was not written", namespace=name, cause=str(error))
            self._outdated |= {seen[name].uid} if name in seen else set()
        return ""


def _essence(overview: Overview) -> set[Problem]:
    return {replace(each, told=False) for each in overview.problems}


def _changes(before: Overview, after: Overview, found: dict[str, list[Outcome]]) -> Iterator[News]:
    outcomes = {key_of(each): each for own in found.values() for each in reversed(own)}
    told = {(each.key, each.reason == Reason.AUDIT) for each in before.problems if each.told}
    for problem in after.problems:
        is_audit = problem.reason == Reason.AUDIT
        if problem.told and (problem.key, is_audit) not in told:
            yield (news.audited if is_audit else news.broken)(outcomes[problem.key])
    listed = {each.key for each in after.problems}
    for problem in before.problems:
        outcome = outcomes.get(problem.key)
        # One that only lost its place in the ledger has not recovered.
        is_over = problem.key not in listed and not (outcome and exit_code_of(outcome.state))
        if is_over and problem.told and problem.reason != Reason.AUDIT:
            yield news.recovered(problem, is_gone=outcome is None)
    were_paused = {each.key for each in before.problems if each.state == State.PAUSED}
    newly_listed = listed - were_paused
    for key, outcome in outcomes.items():
        if outcome.state == State.PAUSED and key in newly_listed:
            yield news.paused(outcome.target, outcome.message)
        elif outcome.state != State.PAUSED and key in were_paused:
            yield news.resumed(outcome.target)
    for bundle, end in after.expiring.items() - before.expiring.items():
        yield news.expiring(bundle, end)
