"""Asks a handler what should exist, and works out the write that this takes. Nothing here writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from unstale.contract.annotations import pause_on
from unstale.contract.modes import audit_asked_by
from unstale.contract.plans import BEHIND, Delete, Own, Patch, Plan, Put, Refusal, Waiting
from unstale.engine import admission
from unstale.engine.deletions import instead_of
from unstale.engine.field_managers import forgotten_keys, shared_key
from unstale.engine.key_names import key_namer
from unstale.engine.permits import check_permits, check_records
from unstale.engine.reads import Read
from unstale.engine.view import Context, DryRun, RecordingView, Task
from unstale.engine.writes import SHARED, Write, write_for
from unstale.formats.words import some
from unstale.logs import log_bug
from unstale.model.errors import ClusterError, Denied
from unstale.model.objects import KubeObject
from unstale.model.outcomes import AUDIT, INTERNAL_ERROR, Notice, Outcome, State, unreadable
from unstale.model.refs import Ref, namespace_ref


@dataclass
class Decision:
    """One answer of a handler: its plan, the write that this takes, and in the view, all that it rests on."""

    task: Task
    view: RecordingView
    plan: Plan | None = None
    target: KubeObject | None = None
    write: Write | None = None
    retry: bool = False
    forbidden: bool = False
    withheld: str = ""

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

    @property
    def has_failed(self) -> bool:
        return self.plan is not None and self.plan.state == State.FAILED

    def stop(self, state: State, reason: str, message: str, culprit: Ref | None = None) -> None:
        plan = self.plan or Plan()
        self.plan = Plan(None, state, reason, message, plan.until, plan.expiry, culprit or plan.culprit)
        self.write = None
        self.view.edits.clear()

    def withhold(self, asked_by: str) -> None:
        """For audit mode. Our records and ledgers are still kept."""
        assert self.write is not None
        change, edits = self.write.change, [*self.view.edits]
        message = f"not done, since {asked_by} asks for audit mode: {change.message}"
        self.stop(State.STALE, AUDIT, message)
        self.view.notices.append(Notice(self.task.subject, AUDIT, message, warning=False))
        self.withheld, self.view.edits = change.reason, edits

    def refuse(self, refusal: Refusal) -> None:
        self.stop(State.REFUSED, refusal.reason, str(refusal), refusal.about)
        # Whoever owns the target may not be able to see the Events of the object at fault.
        declared = self.view.declaration.ref if self.view.declaration else None
        for about in dict.fromkeys([refusal.about, self.target.ref if self.target else None, declared]):
            if about:
                self.view.warn(about, refusal.reason, str(refusal))

    def fail(self, error: Exception, reason: str = "") -> None:
        message = safe_message(error, function=self.task.function, target=str(self.task.subject))
        self.retry, self.forbidden = may_pass(error), unreadable(error).forbidden
        self.stop(State.FAILED, reason or reason_of(error), message)
        if reason or not self.retry:
            self.view.warn(self.task.subject, reason or reason_of(error), message)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Whatever goes wrong becomes this target's outcome, so that one bad object never stops another."""
        try:
            yield
        except Refusal as refusal:
            self.refuse(refusal)
        except Waiting as waiting:
            self.stop(State.WAITING, waiting.reason, str(waiting), waiting.about)
            self.retry = waiting.retry
        except Exception as error:
            self.fail(error)

    def outcome(self) -> Outcome | None:
        if self.plan is None and not self.view.notices:
            return None
        plan = self.plan or Plan()
        return Outcome(
            self.task.function,
            self.task.subject,
            State.FRESH if plan.state == State.IGNORED else plan.state,
            plan.reason,
            plan.message,
            sources=tuple(self.view.named_sources),
            declared_by=self.view.declaration.ref if self.view.declaration else None,
            culprit=plan.culprit,
            notices=tuple(dict.fromkeys(self.view.notices)),
            until=plan.until,
            expiry=plan.expiry,
            retry=self.retry,
            forbidden=self.forbidden,
            withheld=self.withheld,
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
    return isinstance(error, ClusterError) and not isinstance(error, Denied)


def reason_of(error: Exception) -> str:
    return "Unavailable" if may_pass(error) else "Unreadable" if isinstance(error, Denied) else INTERNAL_ERROR


def decide(context: Context, task: Task, asking: tuple[Task, ...] = ()) -> Decision:
    view = RecordingView(context, (*asking, task))
    decision = Decision(task, view)
    with decision.catching():
        if not view.policy.covers(task.subject.namespace) or not view.serves(task.subject.kind):
            return decision
        # Before any input, which then needs no confirming.
        base = view.record(task.subject, content=True)
        decision.target = base.object
        handler = context.registry[task.function]
        decision.plan = plan = handler.derive(view, task.subject, base.object)
        if plan and isinstance(plan.change, Delete) and base.object:
            decision.plan = plan = instead_of(context, view, base.object, plan.change) or plan
        if plan and plan.change:
            decision.plan = plan = _with_write(context, decision, plan, plan.change, base)
        if plan and plan.state == State.ORPHANED:
            view.warn(task.subject, plan.reason, plan.message)
    with decision.catching():
        for found in filter(None, [decision.target, view.declaration]):
            if problem := context.registry.misplaced_keys(found):
                view.warn(found.ref, "UnknownKey", problem)
    return decision


def _with_write(context: Context, decision: Decision, plan: Plan, change: Patch | Delete, base: Read) -> Plan:
    """Gives the decision its write. Returns the plan, corrected by what the target shows."""
    view, ref, handler = decision.view, decision.task.subject, context.registry[decision.task.function]
    declared_by = view.declaration.ref if view.declaration else ref
    check_records(context.registry, handler, change, declared_by)
    if isinstance(change, Own) and handler.key_list and _invites_others(context, decision, change):
        change = replace(change, notes={**change.notes, SHARED: True})
    write = write_for(handler, change, base, declared_by)
    if write and admission.is_explained(view, write):
        if keys := admission.dropped_keys(write):
            names = some(map(key_namer(view, ref, base.object), keys))
            raise Refusal(ref, "DroppedByAdmission", f"an admission webhook removes the key {names}")
    elif write:
        check_permits(handler, write, view.seen)
        decision.write = write
        if remark := shared_key(write):
            view.warn(ref, "SharedKey", remark)
    if plan.state == State.FRESH and (keys := _left_over(context, decision, change)):
        names = some(map(key_namer(view, ref, base.object), keys))
        message = f"Unstale wrote {names} and no longer keeps that up; ask for it again, or remove it"
        return replace(plan, state=State.ORPHANED, reason="LeftoverKeys", message=message)
    return plan


def _invites_others(context: Context, decision: Decision, change: Own) -> bool:
    """Whether the labels that a user chose for an object of ours ask another function to write keys in it."""
    task, policy = decision.task, decision.view.policy
    if not (labels := change.chosen.get("labels")):
        return False
    asking = KubeObject(task.subject, {"metadata": {"labels": labels}})
    others = (each for each in context.registry if each.name != task.function)
    return any(each.may_write(policy, task.subject, asking) for each in others)


def _left_over(context: Context, decision: Decision, change: Patch | Delete) -> list[str]:
    """The data keys that we once wrote and no function writes now. Pods may mount them, so they are not removed."""
    target, policy = decision.target, decision.view.policy
    handler = context.registry[decision.task.function]
    if target is None or not isinstance(change, Put) or change.exclusive or handler.key_list:
        return []
    keys = forgotten_keys(target, change)
    # All functions write under one field manager, so the keys may be another's.
    for other in context.registry if keys else ():
        if other is not handler and other.may_write(policy, target.ref, target):
            probe = Decision(Task(other.name, target.ref), RecordingView(context, (decision.task,)))
            with probe.catching():
                probe.plan = other.derive(probe.view, target.ref, target)
            if probe.plan:
                theirs = probe.plan.change
                keys &= forgotten_keys(target, theirs) if isinstance(theirs, Patch) else set()
    return sorted(keys)


def paused_by(context: Context, decision: Decision) -> str | None:
    """Why nothing may be written for this target, or None."""
    view = decision.view
    if decision.task.function not in view.policy.functions:
        return f"the policy turns the function {decision.task.function} off"
    namespaces = [context.reads.read(ref, content=False).object for ref in decision.namespaces]
    involved = [decision.target, view.declaration, *view.named_sources.values(), *namespaces]
    return home_pause(context) or next(filter(None, map(pause_on, filter(None, involved))), None)


def audited_by(context: Context, decision: Decision) -> str | None:
    """Who has the decision's write withheld, or None."""
    if decision.write is None or decision.write.bookkeeping:
        return None
    name = decision.task.subject.namespace
    namespace = context.reads.read(namespace_ref(name), content=False).object if name else None
    own = filter(None, [decision.target, decision.view.declaration])
    return audit_asked_by(decision.view.policy, namespace, own)


def home_pause(context: Context) -> str | None:
    home = context.reads.read(namespace_ref(context.home), content=False).object
    if home and home.terminating:
        return f"{home.ref} is being deleted"
    return pause_on(home) if home else None


def is_behind(context: Context, task: Task, asking: tuple[Task, ...]) -> DryRun:
    """Whether the task has a real write ahead of it. One that is refused, paused or in audit mode has not."""
    known = context.dry_runs.get(task)
    if known and not any(read.moved for read in known.reads):
        return known
    decision = decide(context, task, asking)
    if decision.plan and decision.plan.state == State.FAILED:
        raise (ClusterError if decision.retry else Denied)(decision.plan.message)
    writes = decision.write is not None and not decision.write.bookkeeping
    waits = decision.plan is not None and decision.plan.reason == BEHIND
    if writes or waits:
        # The answer rests on whether these are paused, so it has to be thrown away when they change.
        for ref in (namespace_ref(context.home), *decision.namespaces):
            decision.view.record(ref, content=False)
    held = (writes or waits) and (paused_by(context, decision) or audited_by(context, decision))
    # Each once, or the reads of a graph with many shared inputs would double at every level.
    reads = list(dict.fromkeys(decision.view.reads))
    answer = DryRun((writes or waits) and not held, reads, frozenset(decision.view.leads_back_to - {task}))
    # An answer that was cut short at the tasks now asking would be wrong for others.
    if not answer.leads_back_to:
        context.dry_runs[task] = answer
    return answer
