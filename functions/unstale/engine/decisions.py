"""Asks a handler what should exist, and works out the write that this takes. Nothing here writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from unstale.contract.inputs import pause_on
from unstale.contract.ledger import Edit
from unstale.contract.plans import NO_TARGET, Delete, Own, Patch, Plan, Put, Refusal, Waiting
from unstale.engine import admission
from unstale.engine.fights import FightGuard
from unstale.engine.key_names import key_namer
from unstale.engine.permits import check_permits, check_records, instead_of
from unstale.engine.reads import Read
from unstale.engine.view import Context, RecordingView, Task
from unstale.engine.writes import SHARED, Write, forgotten_keys, shared_key, write_for
from unstale.formats.words import some
from unstale.logs import log_bug
from unstale.model.errors import ClusterError, Denied, Oversized
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Outcome, Reason, State, unreadable
from unstale.model.refs import Ref, namespace_ref


@dataclass
class Decision:
    """One answer of a handler: its plan, the write that this takes, and in the view, all that it rests on."""

    task: Task
    view: RecordingView
    plan: Plan = NO_TARGET
    state: State = State.IGNORED
    target: KubeObject | None = None
    write: Write | None = None
    # Those of the plan that change something, each with the read of its ledger.
    edits: list[tuple[Read, Edit]] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    guard: FightGuard | None = None
    retry: bool = False
    forbidden: bool = False
    withheld: str = ""
    is_paused: bool = False

    @property
    def is_target(self) -> bool:
        return self.state != State.IGNORED or self.plan.change is not None

    @property
    def is_due(self) -> bool:
        """Whether it has a write to make that is more than bookkeeping."""
        return self.write is not None and not self.write.bookkeeping

    @property
    def woken(self) -> list[Task]:
        own = (Task(self.task.function, ref) for ref in self.plan.wake)
        return [] if self.is_paused else [*self.view.behind, *own]

    @property
    def namespaces(self) -> list[Ref]:
        """The Namespaces on which a pause would hold this target, other than home."""
        declared = [self.view.declaration.ref] if self.view.declaration else []
        names = dict.fromkeys(
            ref.namespace for ref in (self.task.subject, *declared, *self.view.named_sources)
        )
        return [namespace_ref(name) for name in names if name and self.view.policy.covers(name)]

    def adopt(self, plan: Plan) -> None:
        self.plan, self.state = plan, plan.reason.state
        self.notices += plan.warnings
        if plan.reason.warns:
            self.warn(self.task.subject, plan.reason, plan.message)

    def warn(self, about: Ref, reason: Reason, message: str) -> None:
        self.notices.append(Notice(about, reason, message))

    def stop(self, state: State, instead: Plan) -> None:
        """Nothing is written. What the plan knew of the target still holds."""
        plan, self.state, self.write, self.edits = self.plan, state, None, []
        known = {
            name: getattr(instead, name) or getattr(plan, name)
            for name in ("culprit", "until", "expiry", "wake", "audit", "trail")
        }
        self.plan = replace(instead, **known)
        self.notices += instead.warnings

    def refuse(self, refusal: Refusal) -> None:
        self.stop(State.REFUSED, refusal.plan)
        # Whoever owns the target may not be able to see the Events of the object at fault.
        own = (each.ref for each in (self.target, self.view.declaration) if each)
        for about in dict.fromkeys([refusal.about, *own]):
            self.warn(about, refusal.reason, str(refusal))

    def fail(self, error: Exception, reason: Reason | None = None) -> None:
        message = safe_message(error, function=self.task.function, target=str(self.task.subject))
        self.retry, self.forbidden = may_pass(error), unreadable(error).forbidden
        self.stop(State.FAILED, Plan(None, reason or reason_of(error), message))
        if reason or not self.retry:
            self.warn(self.task.subject, self.plan.reason, message)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Whatever goes wrong becomes this target's outcome, so that one bad object never stops another."""
        try:
            yield
        except Refusal as refusal:
            self.refuse(refusal)
        except Waiting as waiting:
            self.stop(State.WAITING, waiting.plan)
            self.retry = waiting.plan.retry
        except Exception as error:
            self.fail(error)

    def outcome(self) -> Outcome | None:
        if not (self.is_target or self.notices):
            return None
        plan = self.plan
        return Outcome(
            self.task.function,
            self.task.subject,
            self.state,
            plan.reason,
            plan.message,
            sources=tuple(self.view.named_sources),
            declared_by=self.view.declaration.ref if self.view.declaration else None,
            culprit=plan.culprit,
            notices=tuple(dict.fromkeys(self.notices)),
            until=plan.until,
            expiry=plan.expiry,
            retry=self.retry,
            forbidden=self.forbidden,
            withheld=self.withheld,
            private_message=plan.private_message,
            remedies=plan.remedies,
            audit=plan.audit,
            trail=plan.trail,
            steady=plan.steady,
            is_brief=plan.is_brief or plan.reason == Reason.UNAVAILABLE,
            is_polled=plan.is_polled,
            has_pause=any(map(pause_on, filter(None, [self.target, *self.view.named_sources.values()]))),
        )


def safe_message(error: Exception, **where: object) -> str:
    """Anything but a cluster's error is a bug, which is logged here, and whose text may quote a Secret."""
    if isinstance(error, ClusterError):
        return str(error)
    log_bug(error, **where)
    module = f" of {error.name}" if isinstance(error, ImportError) and error.name else ""
    return f"internal error ({type(error).__name__}{module}); the functions' log says where"


def may_pass(error: Exception) -> bool:
    """Whether sending the event again can help. A bug would only be met again, so it is left to the sweeps."""
    return isinstance(error, ClusterError) and not isinstance(error, Denied | Oversized)


def reason_of(error: Exception) -> Reason:
    if isinstance(error, ClusterError):
        return Reason.UNAVAILABLE if may_pass(error) else Reason.UNREADABLE
    return Reason.INTERNAL_ERROR


def decide(context: Context, task: Task, asking: tuple[Task, ...] = ()) -> Decision:
    view = RecordingView(context, (*asking, task))
    decision = Decision(task, view)
    with decision.catching():
        if not view.policy.covers(task.subject.namespace) or not view.serves(task.subject.kind):
            return decision
        # Before any input, which then needs no confirming.
        base = view.record(task.subject)
        decision.target = base.object
        plan = context.registry[task.function].derive(view, task.subject, base.object) or NO_TARGET
        if isinstance(plan.change, Delete) and base.object:
            plan = instead_of(context, view, base.object, plan.change) or plan
        decision.adopt(plan)
        for edit in plan.edits:
            if edit.apply(entries := view.ledger(edit.ledger)) != entries:
                decision.edits.append((view.record(edit.ledger.ref(context.home)), edit))
        if plan.change:
            _add_write(context, decision, plan.change, base)
    with decision.catching():
        for found in filter(None, [decision.target, view.declaration]):
            if problem := context.registry.misplaced_keys(found):
                decision.warn(found.ref, Reason.UNKNOWN_KEY, problem)
    return decision


def _add_write(context: Context, decision: Decision, change: Patch | Delete, base: Read) -> None:
    view, ref, handler = decision.view, decision.task.subject, context.registry[decision.task.function]
    declared_by = view.declaration.ref if view.declaration else ref
    check_records(context.registry, handler, change, declared_by)
    if isinstance(change, Own) and handler.keys.key_list and _invites_others(context, decision, change):
        change = replace(change, notes={**change.notes, SHARED: True})
    write, name = write_for(handler, change, base, declared_by), key_namer(view, ref, base.object)
    if write and admission.is_explained(view, write):
        if keys := admission.dropped_keys(write):
            raise Refusal(
                ref,
                Reason.DROPPED_BY_ADMISSION,
                f"an admission webhook removes the key {some(map(name, keys))}",
            )
    elif write:
        check_permits(handler, write, view.seen)
        decision.write = write
        context.reads.spend(write.size)
        if remark := shared_key(write):
            decision.warn(ref, Reason.SHARED_KEY, remark)
    if decision.state == State.FRESH and (keys := _left_over(context, decision, change)):
        message = f"Unstale wrote {some(map(name, keys))} and no longer keeps that up; ask for it again, or remove it"
        decision.adopt(replace(decision.plan, reason=Reason.LEFTOVER_KEYS, message=message, warnings=()))


def _invites_others(context: Context, decision: Decision, change: Own) -> bool:
    """Whether the labels that a user chose for an object of ours ask another function to write keys in it."""
    task, policy = decision.task, decision.view.policy
    if not (labels := change.chosen.get("labels")):
        return False
    asking = KubeObject(task.subject, {"metadata": {"labels": labels}}, complete=False)
    return bool({*context.registry.writers_of(task.subject, asking, policy)} - {task.function})


def _left_over(context: Context, decision: Decision, change: Patch | Delete) -> list[str]:
    """The data keys that we once wrote and no function writes now. Pods may mount them, so they are not removed."""
    target, policy = decision.target, decision.view.policy
    handler = context.registry[decision.task.function]
    if target is None or not isinstance(change, Put) or change.exclusive or handler.keys.key_list:
        return []
    keys = forgotten_keys(target, change)
    # All functions write under one field manager, so the keys may be another's.
    for other in context.registry.writers_of(target.ref, target, policy) if keys else ():
        if other != handler.name:
            try:
                plan = context.registry[other].derive(
                    RecordingView(context, (decision.task,)), target.ref, target
                )
            except (Refusal, Waiting, ClusterError):
                return []
            if plan and plan.reason != Reason.NO_TARGET:
                keys &= forgotten_keys(target, plan.change) if isinstance(plan.change, Patch) else set()
    return sorted(keys)
