"""Sweeps. They are numbered in the ledger, so that replicas take turns and a long one goes on in the next request.

A request is answered by the first sweep that starts after it arrived, whoever runs it.
"""

import dataclasses
import itertools
import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from unstale.contract.inputs import or_none
from unstale.contract.ownership import parse_ref
from unstale.contract.plans import Refusal
from unstale.engine.batch import Cause
from unstale.engine.decisions import decide
from unstale.engine.fights import REBOOTS
from unstale.engine.gate import home_pause
from unstale.engine.ledger import Ledgers
from unstale.engine.run import ENGINE, Run
from unstale.engine.search import Found
from unstale.engine.sweep_record import SWEEPS, expiry_of, report_of
from unstale.engine.view import Context, RecordingView, Task
from unstale.formats.values import format_time
from unstale.logs import log
from unstale.model.digests import digest
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.objects import Json
from unstale.model.outcomes import Report, State
from unstale.model.refs import Ref


class Cursor(NamedTuple):
    """The last subject that is done."""

    function: str = ""
    subject: str = ""
    # Whether it came from a list of existing objects, and where to take up that function's lists.
    listed: bool = False
    tokens: Mapping[str, str] = {}


def walk(run: Run, after: Cursor) -> Iterator[Cursor]:
    """Yields after each batch. Sources come before what is derived from them, by the order of the functions."""
    policy = run.read_policy()
    functions = policy.functions if policy else ()
    for function in functions[functions.index(after.function) if after.function in functions else 0 :]:
        cursors: dict[Task, Cursor] = {}
        found = _past(run, after if function == after.function else Cursor(function), cursors)
        for last in run.settle(found, lambda task: Cause.SWEEP):
            yield cursors[last]
            while cursors.pop(next(iter(cursors))).subject != str(last.subject):
                pass


def retry(run: Run, failures: list[tuple[str, str]]) -> None:
    """Each is a function with its subject, or with none if the search itself failed."""
    policy = run.read_policy()
    listed = policy.listed_workloads if policy else {}
    for function in policy.functions if policy else ():
        subjects = [subject for name, subject in failures if name == function]
        try:
            refs = [parse_ref(each, listed) for each in subjects]
            found: Iterator[Found] = iter([(Task(function, ref), None) for ref in refs])
        except BadValue:
            found = run.search.finder(function).everything()
        for _ in run.settle(found, lambda task: Cause.SWEEP):
            if run.stop_if_late():
                return


def _past(run: Run, after: Cursor, cursors: dict[Task, Cursor]) -> Iterator[Found]:
    """The subjects after the cursor. Each one's own goes into `cursors`."""
    finder, earlier = run.search.finder(after.function), set[Ref]()
    finder.view.bookmarks, has_passed = dict(after.tokens), not after.subject
    for task, listed in finder.everything():
        if not has_passed:
            # A deleted subject comes later, among those to be made, or not at all. Then the cursor is lost.
            has_passed = str(task.subject) == after.subject and bool(listed or not after.listed)
            continue
        # A subject on a page that is left out may be named again. Then only metadata is listed to tell.
        while listed is None and finder.view.shortened:
            query = replace(finder.view.shortened.pop(), metadata_only=True)
            earlier.update(each.ref for each in run.context.reads.cluster.list(query))
        if listed or task.subject not in earlier:
            cursors[task] = Cursor(
                task.function, str(task.subject), listed is not None, finder.view.bookmarks
            )
            yield task, listed
    if not has_passed:
        yield from _past(run, after._replace(subject=""), cursors)


# A runner that has not been heard of for this long is taken to be dead. Two at once would only waste work.
LEASE_SECONDS = 15.0
BEAT_SECONDS = 3.0
POLL_SECONDS = 0.2
MAX_ASKERS = 64
MAX_BUNDLES = 200
# Up to so many failures are retried alone, and only for so long. Otherwise a retry is a whole sweep.
MAX_FAILURES = 200
RETRY_SECONDS = 120.0
DEPARTED_SECONDS = 86_400
# Stands for the id of an event where none came. Such a sweep does not show that events arrive.
UNASKED = ""
_UNFINISHED = "the sweep is not finished; sending the event again continues it"


class Sweep:
    """Answers one request for a sweep: runs it, goes on with another replica's, or waits for that."""

    def __init__(self, new_run: Callable[[], Run], asked_by: str) -> None:
        self._new_run = new_run
        self._first = new_run()
        context = self._first.context
        self._ledgers = Ledgers(context.reads.cluster, context.home)
        self._clock = context.clock
        self._asker = digest(asked_by, length=16)
        self._is_unasked = asked_by == UNASKED
        self._me = secrets.token_hex(8)

    def answer(self) -> Report:
        run = self._first
        if run.read_policy() is None:
            run.record_events()
            return run.report
        if home_pause(run.context):
            return self._without_ledger(paused=True)
        try:
            return self._in_turn()
        except Denied as error:
            log(logging.WARNING, "sweeping without the ledger", cause=str(error))
            return self._without_ledger(paused=False)

    def _without_ledger(self, *, paused: bool) -> Report:
        run = self._new_run()
        for _ in walk(run, Cursor()):
            # Without a cursor it starts over each time, so it has to write something first, if it may.
            if run.out_of_time and (paused or run.written):
                run.report.retry = _UNFINISHED
                break
        run.record_events()
        return run.report

    def _in_turn(self) -> Report:
        entries = self._ledgers.read(SWEEPS)
        needed = dict(entries.get("askers", ())).get(self._asker) or entries.get("started", 0) + 1
        if entries.get("finished", 0) >= needed and (last := entries["last"]).get("retry"):
            if _can_retry(last) and abs(self._clock().timestamp() - last.get("at", 0)) < RETRY_SECONDS:
                entries = self._retry_failures(entries["finished"], last)
            else:
                needed = entries["started"] + 1
        for attempt in itertools.count():
            # The bound holds if someone deletes the ledger meanwhile.
            needed = min(needed, entries.get("started", 0) + 1)
            if entries.get("finished", 0) >= needed:
                break
            if attempt and self._first.out_of_time:
                self._set_asker(needed)
                return Report(retry=_UNFINISHED)
            entries = self._ledgers.update(SWEEPS, partial(self._take, needed))
            if entries.get("running", {}).get("runner") == self._me:
                entries = self._work(entries["started"], entries["running"])
            elif entries.get("finished", 0) < needed:
                time.sleep(POLL_SECONDS)
        if entries["last"].get("retry"):
            self._set_asker(needed)
        elif self._asker in dict(entries.get("askers", ())):
            self._set_asker(None)
        return dataclasses.replace(report_of(entries["last"]), swept=True)

    def _take(self, needed: int, entries: Json) -> Json:
        running, now = entries.get("running"), self._clock().timestamp()
        alive = running and running["runner"] and abs(now - running["beat"]) < LEASE_SECONDS
        if alive or entries.get("finished", 0) >= needed:
            return entries
        started = entries.get("started", 0) + (0 if running else 1)
        return {
            **entries,
            "started": started,
            "running": {**(running or {}), "runner": self._me, "beat": now},
        }

    def _set_asker(self, needed: int | None) -> None:
        """Without this, the retry of a request would ask for yet another sweep, and never be answered."""

        def edit(entries: Json) -> Json:
            others = [each for each in entries.get("askers", ()) if each[0] != self._asker][-MAX_ASKERS:]
            return {**entries, "askers": [*others, [self._asker, needed]] if needed else others}

        self._ledgers.update(SWEEPS, edit)

    def _work(self, number: int, running: Json) -> Json:
        run = self._new_run()
        run.context.reads.cluster.forget_discovery()
        run.report = report_of(running)
        run.expiry, run.is_blind = expiry_of(running), running.get("blind", False)
        run.failures = [tuple(each) for each in running.get("failures", ())]
        beat_at = time.monotonic()
        try:
            for cursor in walk(
                run, Cursor(*running.get("after", ()))._replace(tokens=running.get("tokens", {}))
            ):
                if run.out_of_time:
                    return self._save(number, run, cursor, runner="")
                if time.monotonic() - beat_at > BEAT_SECONDS:
                    self._save(number, run, cursor, self._me)
                    beat_at = time.monotonic()
            self._tidy(self._new_run().context)
            log(logging.INFO, "sweep finished", counts=run.report.by_function())
            return self._ledgers.update(SWEEPS, lambda entries: self._finish(entries, number, run))
        finally:
            run.record_events()

    def _tidy(self, context: Context) -> None:
        """A failure leaves this to the next sweep."""
        with suppress(ClusterError, Refusal):
            reboots = self._ledgers.read(REBOOTS)
            if gone := {
                name: entry for name, entry in reboots.items() if _has_departed(context, name, entry)
            }:
                self._ledgers.update(
                    REBOOTS, lambda entries: {k: v for k, v in entries.items() if gone.get(k) != v}
                )
            view = RecordingView(context)
            for function in view.policy.functions:
                for ledger in context.registry[function].unused_ledgers(view):
                    context.reads.cluster.delete(ledger)

    def _save(self, number: int, run: Run, after: Cursor, runner: str) -> Json:
        cursor = {
            "after": list(after[:3]),
            "tokens": after.tokens,
            "runner": runner,
            "beat": self._clock().timestamp(),
        }
        return self._ledgers.update(
            SWEEPS,
            lambda entries: (
                {**entries, "running": _summary(run) | cursor} if _is_running(entries, number) else entries
            ),
        )

    def _finish(self, entries: Json, number: int, run: Run) -> Json:
        if not _is_running(entries, number):
            return entries
        return self._with_result(
            {name: entries[name] for name in entries if name != "running"} | {"finished": number}, run
        )

    def _retry_failures(self, number: int, last: Json) -> Json:
        run = self._new_run()
        run.report, run.expiry = Report(report_of(last).counts), expiry_of(last)
        failures = [(function, subject) for function, subject in last["failures"]]
        searched_again = {function for function, subject in failures if not subject}
        run.is_blind = last.get("blind", False) and not searched_again
        run.report.counts -= Counter((function, State.FAILED) for function, _ in failures)
        run.report.counts = Counter(
            {key: n for key, n in run.report.counts.items() if key[0] not in searched_again}
        )
        retry(run, failures)
        run.record_events()
        if run.out_of_time and run.report.retry:
            return self._ledgers.read(SWEEPS)
        return self._ledgers.update(
            SWEEPS, lambda now: self._with_result(now, run) if now.get("finished") == number else now
        )

    def _with_result(self, entries: Json, run: Run) -> Json:
        """A target that fails earns the event one retry. If it fails again, that is its outcome and no more."""
        now, last = self._clock(), _summary(run)
        known = {tuple(each) for each in entries.get("last", {}).get("failures", ())}
        if all(subject and (function, subject) in known for function, subject in run.failures[:MAX_FAILURES]):
            last["retry"] = ""
        done = {**entries, "last": last | ({"at": now.timestamp()} if run.failures else {})}
        times = ("succeeded",) if run.context.by_hand or self._is_unasked else ("succeeded", "heard")
        return done if run.is_blind else done | dict.fromkeys(times, format_time(now.replace(microsecond=0)))


def _can_retry(last: Json) -> bool:
    """Whether the failures can be retried alone, rather than by a whole sweep."""
    failures = last.get("failures", ())
    return 0 < len(failures) <= MAX_FAILURES and all(function != ENGINE for function, _ in failures)


def _has_departed(context: Context, name: str, entry: Json) -> bool:
    """Whether the target of a node-rolling write has long been gone and unwanted."""
    function, _, subject = name.partition(" ")
    # Sooner, it may be an object that we deleted and another writer is about to make again.
    if context.clock().timestamp() - entry["at"] < DEPARTED_SECONDS or function not in context.registry.names:
        return False
    ref = or_none(lambda: parse_ref(subject))
    decision = decide(context, Task(function, ref)) if ref else None
    return decision is None or not (decision.target or decision.is_target)


def _is_running(entries: Json, number: int) -> bool:
    return "running" in entries and entries["started"] == number


def _summary(run: Run) -> Json:
    soonest = sorted(run.expiry.items(), key=lambda item: item[1])[:MAX_BUNDLES]
    expiry = {bundle: format_time(moment) for bundle, moment in soonest}
    summary: Json = {"counts": run.report.by_function(), "retry": run.report.retry, "expiry": expiry}
    summary |= {"blind": True} if run.is_blind else {}
    return summary | (
        {"failures": [list(each) for each in run.failures[: MAX_FAILURES + 1]]} if run.failures else {}
    )
