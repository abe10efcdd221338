"""Brings a batch of targets to what their sources give, safely beside any number of other runs.

Each round decides, confirms, writes and checks again. Three things together keep a target from ending stale or
going back: the write carries the target's version, its inputs were read or confirmed after that version, and they
are checked again after it.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from http import HTTPStatus

from msgspec.structs import replace

from unstale.cluster.client import Query
from unstale.contract.plans import Delete, Refusal
from unstale.engine import admission, ledger
from unstale.engine.decisions import Decision, decide, safe_message
from unstale.engine.digest_key import create_key, key_ref
from unstale.engine.fights import FightGuard, may_be_a_repair
from unstale.engine.gate import hold
from unstale.engine.reads import Key, Read
from unstale.engine.statuses import status_patch, write_status
from unstale.engine.view import Context, RecordingView, Task
from unstale.engine.writes import Write
from unstale.logs import log
from unstale.model import budget
from unstale.model.errors import ClusterError, Conflict, Denied, Unavailable
from unstale.model.kinds import DATA_KINDS
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import DATA_FIELDS, Json, KubeObject
from unstale.model.outcomes import Notice, Outcome, Reason, State
from unstale.model.refs import Ref, namespace_ref
from unstale.model.turns import in_turns

# Conflicts and moving inputs each cost a round. Past this, the sender's retry is the better way to wait.
MAX_TURNS = 20
BATCH_SECONDS = 20.0
# A webhook that is down fails each write, and slowly. After so many, one request tries no more in that namespace.
MAX_FAILED_WRITES = 8
# A batch takes no more tasks once its first decisions have taken this long, so that it can finish those it has.
TAKING_SECONDS = 3.0


class Cause(Enum):
    """Why a target is being looked at."""

    SOURCE = auto()
    # The target itself changed, so a write may be the repair of something that another writer did.
    TARGET = auto()
    SWEEP = auto()


@dataclass
class Job:
    """One task on its way through the rounds of a batch."""

    task: Task
    cause: Cause
    decision: Decision
    turns: int = 0
    # The reads on which the decision rests.
    basis: list[Read] = field(default_factory=list)
    decided_at: int = 0
    # When its last write came back, with whatever answer.
    acted_at: int = 0
    # Each write that was made, and the version that it gave.
    made: list[tuple[Write, KubeObject | None]] = field(default_factory=list)
    # The warnings that came with them, which a later decision would no longer give.
    told: list[Notice] = field(default_factory=list)

    @property
    def outdated(self) -> bool:
        return not self.turns or any(read.moved for read in self.basis)

    def outcome(self) -> Outcome | None:
        outcome = self.decision.outcome()
        if outcome and outcome.state == State.IGNORED:
            outcome = outcome.becomes(Reason.NONE, "")
        if not self.made or (outcome and outcome.state in (State.REFUSED, State.FAILED)):
            return outcome
        real = [write for write, _ in self.made if not write.bookkeeping]
        if not real and outcome and outcome.state != State.FRESH:
            return outcome
        change = (real or [self.made[-1][0]])[-1].change
        outcome = outcome or Outcome(self.task.function, self.task.subject, State.CHANGED)
        deleted = isinstance(change, Delete)
        return replace(
            outcome, state=State.CHANGED, reason=change.reason, message=change.message, deleted=deleted
        )


class Batch:
    """Takes its jobs through rounds together, so that what they share is read and confirmed once."""

    def __init__(self, context: Context, on_conflict: Callable[[], None]) -> None:
        self._context = context
        self._reads = context.reads
        self._cluster = context.reads.cluster
        self._ledgers = ledger.Ledgers(self._cluster, context.home)
        self._on_conflict = on_conflict
        self._jobs: dict[Task, Job] = {}
        self._give_up_at = time.monotonic() + BATCH_SECONDS

    def settle(self, tasks: Sequence[Task], cause_of: Callable[[Task], Cause]) -> tuple[int, list[Job]]:
        """Takes as many tasks as time and memory allow, from the first on. Returns how many, and all their jobs."""
        turn = self._reads.within_budget(
            lambda task: self._decide(self._new_job(task, cause_of(task))), tasks, TAKING_SECONDS
        )
        taken, self._jobs = len(turn), {job.task: job for job in turn}
        while turn:
            acting = [job for job in turn if job.decision.write or job.decision.edits or job.decision.notices]
            self._confirm(acting)
            self._act([job for job in acting if not job.outdated])
            self._check_again(turn)
            for task in [task for job in turn for task in job.decision.woken if task not in self._jobs]:
                self._jobs[task] = self._new_job(task, Cause.SWEEP)
            if not any(job.outdated for job in self._jobs.values()):
                self._write_statuses()
            turn = self._reads.pool.each(self._decide, [job for job in self._jobs.values() if job.outdated])
        return taken, list(self._jobs.values())

    def _new_job(self, task: Task, cause: Cause) -> Job:
        return Job(task, cause, Decision(task, RecordingView(self._context)))

    def _decide(self, job: Job) -> Job:
        job.turns, job.decided_at = job.turns + 1, self._reads.tick()
        if job.turns > MAX_TURNS or time.monotonic() > self._give_up_at:
            job.decision, job.basis = Decision(job.task, RecordingView(self._context)), []
            job.decision.fail(Unavailable("out of time" if job.turns <= MAX_TURNS else "it kept changing"))
            return job
        job.decision = decision = decide(self._context, job.task)
        if write := decision.write:
            suspect = job.cause != Cause.SOURCE and may_be_a_repair(write, decision.view.now)
            if suspect or write.change.disruption:
                with decision.catching():
                    decision.guard = FightGuard.of(self._context, job.task, decision.view, write)
        job.basis = decision.view.reads
        return job

    def _confirm(self, acting: list[Job]) -> None:
        """One request for each distinct input that is older than what it would overwrite, and for each pause."""
        keys: list[Key] = [namespace_ref(self._context.home)] if acting else []
        for job in acting:
            keys += self._unconfirmed(job, job.decision)
            with job.decision.catching():
                keys += job.decision.namespaces
        self._reads.refresh(keys)

    def _unconfirmed(self, job: Job, decision: Decision) -> list[Key]:
        if decision.edits:
            base = decision.edits[0][0]
        elif decision.write:
            base = decision.write.base
        else:
            return []
        # A create has no precondition, so all that it rests on is confirmed in this very round.
        since = base.finished if base.object else max(base.finished, job.decided_at)
        if decision.write and decision.write.change.disruption:
            # Read twice, the inputs are known to have held at one moment. Nodes must not roll for a mixture.
            since = self._reads.tick()
        return [read.key for read in job.basis if read.key != base.key and read.started < since]

    def _act(self, acting: list[Job]) -> None:
        def pass_gate(job: Job) -> None:
            with job.decision.catching():
                hold(self._context, job.decision)

        # Only a guard has more to read.
        self._reads.pool.each(pass_gate, acting, at_once=1 + sum(bool(job.decision.guard) for job in acting))
        acting = [job for job in acting if job.decision.write or job.decision.edits]
        if keyless := [job.decision for job in acting if job.decision.view.lacks_key]:
            home = self._context.home
            self._shared_write(keyless, key_ref(home), partial(create_key, self._cluster, home))
        self._store_edits([job for job in acting if job.decision.edits and not job.outdated])
        writing = [job for job in acting if job.decision.write and not job.outdated]
        largest = max((write.size for job in writing if (write := job.decision.write)), default=0)
        # Namespaces take turns, so that one whose writes hang does not occupy every thread.
        writing = list(in_turns(writing, lambda job: job.task.subject.namespace))
        self._reads.pool.each(self._write, writing, at_once=budget.at_once(largest))

    def _store_edits(self, editing: list[Job]) -> None:
        """The edits of all targets to one ledger go in one write; each target is then derived from the result."""
        by_ledger: dict[Read, list[Decision]] = {}
        for job in editing:
            by_ledger.setdefault(job.decision.edits[0][0], []).append(job.decision)
        if not all(self._reads.pool.each(lambda each: self._store(*each), by_ledger.items())):
            ledger.step_aside(max(job.turns for job in editing))
        for job in editing:
            job.acted_at = self._reads.tick()

    def _store(self, read: Read, decisions: list[Decision]) -> bool:
        edited = decisions[0].edits[0][1].ledger
        entries, ref = ledger.entries_of(edited, read.object), edited.ref(self._context.home)
        for decision in decisions:
            # An edit that fitted by itself may not fit beside the others.
            with decision.catching():
                entries = decision.edits[0][1].apply(entries)
        fitting = [decision for decision in decisions if decision.edits]
        store = partial(ledger.store, self._cluster, ref, read.object, entries)
        return not fitting or self._shared_write(fitting, ref, store)

    def _shared_write(self, decisions: list[Decision], ref: Ref, write: Callable[[], None]) -> bool:
        try:
            write()
        except Conflict:
            self._on_conflict()
            self._reads.forget(ref)
            return False
        except Exception as error:
            for decision in decisions:
                _write_failed(decision, ref, error)
            return False
        self._reads.forget(ref)
        return True

    def _write(self, job: Job) -> None:
        decision = job.decision
        assert decision.write is not None
        write, subject = decision.write, job.task.subject
        try:
            if time.monotonic() > self._give_up_at:
                decision.fail(Unavailable("out of time"))
                return
            if len(failures := self._context.failed_writes[subject.namespace]) >= MAX_FAILED_WRITES:
                raise Unavailable(f"not tried, since other writes in its namespace failed: {failures[0]}")
            if decision.guard:
                decision.guard.before(self._ledgers)
            written = self._attempt(job, write)
        except Conflict:
            self._on_conflict()
            self._reads.forget(subject)
            write.base.moved = True
            return
        except Exception as error:
            _write_failed(decision, subject, error)
            if isinstance(error, Unavailable) and error.status == HTTPStatus.INTERNAL_SERVER_ERROR:
                self._context.failed_writes[subject.namespace].append(str(error))
            if not decision.retry and job.task not in self._context.stuck:
                self._context.stuck.add(job.task)
                self._outdate_dependents(job)
            return
        if written and written.complete:
            written = self._learn_admission(decision, write, written)
        job.made.append((write, written))
        job.told += decision.notices
        log(
            logging.INFO,
            write.change.message,
            function=job.task.function,
            target=str(subject),
            reason=write.change.reason,
        )
        if write.remakes or job.task in decision.woken:
            self._reads.forget(subject)
        else:
            self._outdate_dependents(job)
        if job.decision.guard and (job.cause == Cause.TARGET or write.change.disruption):
            _update_count(subject, partial(job.decision.guard.after, self._ledgers, written))

    def _outdate_dependents(self, job: Job) -> None:
        """The jobs that read this job's target must decide again. The job itself need not."""
        job.basis = [read for read in job.basis if read.key != job.task.subject]
        self._reads.forget(job.task.subject)

    def _attempt(self, job: Job, write: Write) -> KubeObject | None:
        try:
            return self._send(write, admission.worth_learning(write, job.cause == Cause.SOURCE))
        except (Conflict, Denied):
            if job.decision.guard:
                _update_count(job.task.subject, partial(job.decision.guard.rejected, self._ledgers))
            raise
        finally:
            job.acted_at = self._reads.tick()

    def _send(self, write: Write, whole_answer: bool) -> KubeObject | None:
        target = write.base.object
        if target is None:
            return self._cluster.create(write.ref, write.body or {}, whole_answer=whole_answer)
        if write.body is None:
            self._cluster.delete(target)
            return None
        return self._cluster.patch(target, _tracked(target, write.body), whole_answer=whole_answer)

    def _learn_admission(self, decision: Decision, write: Write, stored: KubeObject) -> KubeObject:
        """If this fails, the write is made once more at the next look, and tells the same."""
        try:
            record, warnings = admission.learn(decision.view, write, stored)
            decision.notices += warnings
            if record and decision.view.lacks_key:
                create_key(self._cluster, self._context.home)
                self._reads.forget(key_ref(self._context.home))
                record, _ = admission.learn(decision.view, write, stored)
            if record:
                return self._cluster.patch(stored, record)
        except Exception as error:
            cause = str(error) if isinstance(error, Refusal) else safe_message(error)
            log(logging.INFO, "what admission did was not recorded", target=str(write.ref), cause=cause)
        return stored.without_content

    def _write_statuses(self) -> None:
        """Like any write, a status is checked again, so that a slow run cannot leave an old one behind."""
        due: list[tuple[Job, Json]] = []
        for job in self._jobs.values():
            with job.decision.catching():
                if patch := status_patch(self._context, job.decision):
                    due.append((job, patch))
        if due:
            self._reads.refresh([namespace_ref(self._context.home)])
            self._reads.pool.each(lambda each: write_status(self._context, each[0].decision, each[1]), due)
            for job, _ in due:
                job.acted_at = self._reads.tick()
            self._check_again([job for job, _ in due])

    def _check_again(self, turn: list[Job]) -> None:
        """Reads the inputs again after a write. A failed write counts too: only its answer may have been lost."""
        keys = [
            read.key for job in turn for read in job.basis if read.started < job.acted_at and not read.moved
        ]
        written = {job.task.subject.kind for job in turn if job.acted_at > job.decided_at}
        lists = [read.key for job in self._jobs.values() for read in job.basis if isinstance(read.key, Query)]
        self._reads.refresh([*keys, *(query for query in lists if query.kind in written)])


def _tracked(target: KubeObject, patch: Json) -> Json:
    """The API server dates no write to an object that was created empty, until it is given a first entry."""
    if target.ref.kind not in DATA_KINDS or target.writes or patch.keys().isdisjoint(DATA_FIELDS):
        return patch
    entry = {"manager": FIELD_MANAGER, "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    return patch | {"metadata": patch.get("metadata", {}) | {"managedFields": [entry | {"fieldsV1": {}}]}}


def _update_count(subject: Ref, count: Callable[[], None]) -> None:
    try:
        count()
    except ClusterError as error:
        log(logging.WARNING, "the count of repairs was not updated", target=str(subject), cause=str(error))


def _write_failed(decision: Decision, ref: Ref, error: Exception) -> None:
    if isinstance(error, Refusal):
        decision.refuse(error)
    elif isinstance(error, Denied):
        decision.refuse(Refusal(ref, Reason.WRITE_DENIED, str(error)))
    else:
        decision.fail(error, Reason.WRITE_FAILED)
