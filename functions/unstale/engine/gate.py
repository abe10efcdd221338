"""The one gate before every write: a pause, audit mode and a fight each keep it from being made."""

from unstale.contract.inputs import pause_on
from unstale.contract.modes import audit_asked_by
from unstale.contract.plans import Plan
from unstale.contract.view import METADATA
from unstale.engine.decisions import Decision, decide
from unstale.engine.view import Context, DryRun, Task
from unstale.model.errors import ClusterError, Denied
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Reason, State
from unstale.model.refs import Ref, namespace_ref


def hold(context: Context, decision: Decision) -> bool:
    """Takes the decision's write away if it is held, and says whether it is. Raises Refusal for a fight."""
    if pause := _paused_by(context, decision):
        _pause(decision, pause)
        return True
    if decision.is_due and (asked_by := _audited_by(context, decision)):
        _withhold(decision, asked_by)
        return True
    if decision.guard:
        decision.guard.check()
    return False


def home_pause(context: Context) -> str | None:
    home = _namespace(context, namespace_ref(context.home))
    if home and home.terminating:
        return f"{home.ref} is being deleted"
    return pause_on(home) if home else None


def is_behind(context: Context, task: Task, asking: tuple[Task, ...]) -> DryRun:
    """Whether the task has a real write ahead of it. One that is refused or held has not."""
    known = context.dry_runs.get(task)
    if known and not any(read.moved for read in known.reads):
        return known
    decision = decide(context, task, asking)
    if decision.state == State.FAILED:
        raise (ClusterError if decision.retry else Denied)(decision.plan.message, 403 * decision.forbidden)
    if behind := decision.is_due or decision.plan.reason == Reason.UPSTREAM_BEHIND:
        # The answer rests on whether these are paused, so it has to be thrown away when they change.
        for ref in (namespace_ref(context.home), *decision.namespaces):
            decision.view.get(ref, METADATA)
        behind = not hold(context, decision)
    # Each once, or the reads of a graph with many shared inputs would double at every level.
    reads = list(dict.fromkeys(decision.view.reads))
    view = decision.view
    sources = {each.ref: each for each in (view.declaration, *view.named_sources.values()) if each}
    answer = DryRun(
        behind,
        reads,
        frozenset(view.leads_back_to - {task}),
        tuple(sources.values()),
        decision.plan.distrusted | view.distrusted,
    )
    # An answer that was cut short at the tasks now asking would be wrong for others.
    if not answer.leads_back_to:
        context.dry_runs[task] = answer
    return answer


def _paused_by(context: Context, decision: Decision) -> str | None:
    view = decision.view
    if decision.task.function not in view.policy.functions:
        return f"the policy turns the function {decision.task.function} off"
    namespaces = [_namespace(context, ref) for ref in decision.namespaces]
    involved = [decision.target, view.declaration, *view.named_sources.values(), *namespaces]
    return home_pause(context) or next(filter(None, map(pause_on, filter(None, involved))), None)


def _pause(decision: Decision, why: str) -> None:
    """A look shows every pause. A reconcile shows only one that holds something, and raises no Event under it."""
    plan, is_look, decision.is_paused = decision.plan, bool(decision.view.look), True
    if not is_look:
        decision.notices.clear()
    if decision.state == State.WAITING and not decision.is_due:
        decision.stop(State.PAUSED, Plan(None, plan.reason, f"{why}; {plan.message}"))
    elif decision.is_due or (decision.state in (State.FRESH, State.IGNORED) and (is_look or decision.write)):
        decision.stop(State.PAUSED, Plan(None, Reason.PAUSED, why))
    decision.write, decision.edits = None, []


def _audited_by(context: Context, decision: Decision) -> str | None:
    name = decision.task.subject.namespace
    namespace = _namespace(context, namespace_ref(name)) if name else None
    return audit_asked_by(
        decision.view.policy, namespace, filter(None, [decision.target, decision.view.declaration])
    )


def _withhold(decision: Decision, asked_by: str) -> None:
    """Our records and ledgers are still kept."""
    assert decision.write is not None
    change, edits, why = decision.write.change, decision.edits, f"{asked_by} asks for audit mode"
    message = f"not done, since {why}: {change.message}"
    decision.stop(State.STALE, Plan(None, Reason.AUDIT, why if decision.view.look else message))
    decision.notices.append(Notice(decision.task.subject, Reason.AUDIT, message, warning=False))
    decision.withheld, decision.edits = change.reason, edits


def _namespace(context: Context, ref: Ref) -> KubeObject | None:
    return context.reads.read(ref, content=False).object
