"""Asks a handler what should exist, and works out the write that this takes. Nothing here writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from unstale.contract.ownership import read_mark
from unstale.contract.plans import BEHIND, Delete, Plan, Put, Refusal, Waiting
from unstale.declarations.annotations import misplaced_keys, pause_on
from unstale.engine.diff import MAX_DATA_BYTES, data_size, merge_patch, patched
from unstale.engine.reads import Read
from unstale.engine.view import Context, RecordingView, Task
from unstale.logs import log_bug
from unstale.model.errors import ClusterError, Denied
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import DATA_FIELDS, Json, KubeObject
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref, namespace_ref

MAX_CHAIN = 16


@dataclass(frozen=True)
class Write:
    change: Put | Delete
    # The version being replaced, as it was read.
    base: Read
    # A merge patch, or the whole of a new object. None deletes.
    body: Json | None

    @property
    def routine(self) -> bool:
        return isinstance(self.change, Put) and self.change.routine

    @property
    def again(self) -> bool:
        return isinstance(self.change, Put) and (self.change.again or self.body is None)

    @property
    def result(self) -> Json | None:
        """The object as it will be in the end, also if it has to be deleted and made again."""
        if isinstance(self.change, Delete):
            return None
        before = self.base.object.body if self.base.object else {}
        return patched(before, self.body or merge_patch(before, self.change.fields, self.change.whole))


@dataclass
class Decision:
    task: Task
    view: RecordingView
    plan: Plan | None = None
    target: KubeObject | None = None
    write: Write | None = None
    retry: bool = False

    @property
    def namespaces(self) -> list[Ref]:
        """The Namespaces on which a pause would hold this target, other than home."""
        declared = [self.view.declaration.ref] if self.view.declaration else []
        refs = [self.task.subject, *declared, *self.view.named_sources]
        return [
            namespace_ref(name)
            for name in dict.fromkeys(ref.namespace for ref in refs)
            if name and self.view.policy.covers(name)
        ]

    def stop(self, state: State, reason: str, message: str) -> None:
        self.plan = replace(self.plan or Plan(), change=None, state=state, reason=reason, message=message)
        self.write = None
        self.view.edits.clear()

    def refuse(self, refusal: Refusal) -> None:
        self.stop(State.REFUSED, refusal.reason, str(refusal))
        # Whoever owns the target may not be able to see the Events of the object at fault.
        declared = self.view.declaration.ref if self.view.declaration else None
        for about in dict.fromkeys([refusal.about, self.target.ref if self.target else None, declared]):
            if about:
                self.view.warn(about, refusal.reason, str(refusal))

    def fail(self, error: Exception) -> None:
        message = safe_message(error, function=self.task.function, target=str(self.task.subject))
        self.retry = not isinstance(error, Denied)
        self.stop(State.FAILED, "Unavailable" if self.retry else "Unreadable", message)
        if not self.retry:
            self.view.warn(self.task.subject, "Unreadable", message)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Whatever goes wrong becomes this target's outcome, so that one bad object never stops another."""
        try:
            yield
        except Refusal as refusal:
            self.refuse(refusal)
        except Waiting as waiting:
            self.stop(State.WAITING, waiting.reason, str(waiting))
        except Exception as error:
            self.fail(error)

    def outcome(self) -> Outcome | None:
        if self.plan is None and not self.view.notices:
            return None
        plan = self.plan or Plan()
        return Outcome(
            self.task.function,
            self.task.subject,
            plan.state,
            plan.reason,
            plan.message,
            sources=tuple(self.view.named_sources),
            declared_by=self.view.declaration.ref if self.view.declaration else None,
            notices=tuple(dict.fromkeys(self.view.notices)),
            until=plan.until,
            expiry=plan.expiry,
            retry=self.retry,
        )


def safe_message(error: Exception, **where: object) -> str:
    """Anything but a cluster's error is a bug, which is logged here, and whose text may quote a Secret."""
    if isinstance(error, ClusterError):
        return str(error)
    log_bug(error, **where)
    return f"internal error ({type(error).__name__})"


def decide(context: Context, task: Task, asking: tuple[Task, ...] = ()) -> Decision:
    view = RecordingView(context, (*asking, task))
    decision = Decision(task, view)
    with decision.catching():
        if not view.policy.covers(task.subject.namespace) or not view.serves(task.subject.kind):
            return decision
        # Before any input, which then needs no confirming.
        base = view.record(task.subject, content=True)
        decision.target = base.object
        decision.plan = plan = context.handlers[task.function].derive(view, task.subject)
        if plan and plan.change:
            decision.write = _write_for(task, plan.change, base)
        if plan and plan.state == State.ORPHANED:
            view.warn(task.subject, plan.reason, plan.message)
    for found in filter(None, [decision.target, view.declaration]):
        if problem := misplaced_keys(found):
            view.warn(found.ref, "UnknownKey", problem)
    return decision


def _write_for(task: Task, change: Put | Delete, base: Read) -> Write | None:
    target = base.object
    if isinstance(change, Delete):
        return Write(change, base, None) if target and not target.terminating else None
    if target is None:
        new = None if change.create is None else patched(patched({}, change.create), change.fields)
        return None if new is None else _fitting(task.subject, Write(change, base, new))
    if not (patch := merge_patch(target.body, change.fields, change.whole)):
        return None
    if (mark := read_mark(target)) and mark.function != task.function and not change.routine:
        raise Refusal(target.ref, "OwnedElsewhere", f"its content belongs to the function {mark.function}")
    write = _fitting(task.subject, Write(change, base, patch))
    if not (change.recreate and _fixed_for_life(target, patch)):
        return write
    if target.terminating:
        raise Waiting("Terminating", "it is made again once its deletion has finished")
    return Write(change, base, None)


def _fixed_for_life(target: KubeObject, patch: Json) -> bool:
    return "type" in patch or bool(target.at("immutable") and patch.keys() & DATA_FIELDS)


def _fitting(ref: Ref, write: Write) -> Write:
    if ref.kind in DATA_KINDS and (size := data_size(ref.kind, write.result or {})) > MAX_DATA_BYTES:
        raise Refusal(ref, "TooLarge", f"the result would be {size:,} bytes, and {MAX_DATA_BYTES:,} fit")
    return write


def paused_by(context: Context, decision: Decision) -> str | None:
    """Why nothing may be written for this target, or None."""
    view = decision.view
    if decision.task.function not in view.policy.functions:
        return f"the policy turns the function {decision.task.function} off"
    namespaces = [context.reads.read(ref, content=False).object for ref in decision.namespaces]
    involved = [decision.target, view.declaration, *view.named_sources.values(), *namespaces]
    return home_pause(context) or next(filter(None, map(pause_on, filter(None, involved))), None)


def home_pause(context: Context) -> str | None:
    home = context.reads.read(namespace_ref(context.home), content=False).object
    if home and home.terminating:
        return f"{home.ref} is being deleted"
    return pause_on(home) if home else None


def is_behind(context: Context, task: Task, asking: tuple[Task, ...]) -> tuple[bool, list[Read]]:
    """Whether the task has a real write ahead of it. One that is refused or paused has not: its target stands."""
    known = context.dry_runs.get(task)
    if known and not any(read.moved for read in known[1]):
        return known
    if len(asking) > MAX_CHAIN:
        return False, []
    decision = decide(context, task, asking)
    if decision.plan and decision.plan.state == State.FAILED:
        raise (ClusterError if decision.retry else Denied)(decision.plan.message)
    writes = decision.write is not None and not decision.write.routine
    waits = decision.plan is not None and decision.plan.reason == BEHIND
    if writes or waits:
        # The answer rests on whether these are paused, so it has to be thrown away when they change.
        for ref in (namespace_ref(context.home), *decision.namespaces):
            decision.view.record(ref, content=False)
    answer = (writes or waits) and not paused_by(context, decision), decision.view.reads
    context.dry_runs[task] = answer
    return answer
