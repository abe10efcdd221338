"""Judges one target with writes off: whether it is stale now, and why."""

import contextlib
from collections.abc import Callable

from msgspec.structs import replace

from unstale.contract.plans import Plan, Symptom
from unstale.engine.decisions import Decision, decide
from unstale.engine.fights import FightGuard
from unstale.engine.gate import hold
from unstale.engine.key_names import key_namer
from unstale.engine.view import Context, Task
from unstale.engine.writes import Write
from unstale.formats.words import some
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, Reason, State
from unstale.status.diffs import changed_keys, describe_difference


def judge(context: Context, task: Task, with_diff: bool = False) -> Outcome | None:
    """A function that the policy turns off is looked at too, and its targets show as paused."""
    decision = decide(context, task)
    plan, write = decision.plan, decision.write if decision.is_due else None
    if decision.is_target and decision.state != State.FAILED:
        # Someone who may read neither the Namespaces nor the ledger still learns that the target is not fresh.
        is_known = write or decision.state != State.FRESH
        with decision.catching(), contextlib.suppress(*[Denied] if is_known else []):
            with contextlib.suppress(Denied):
                decision.guard = FightGuard.of(context, task, decision.view, write) if write else None
            hold(context, decision)
    if (outcome := decision.outcome()) is None:
        return None
    state, reason, diff = outcome.state, outcome.reason, tuple[str, ...]()
    message = (context.as_user and outcome.private_message) or outcome.message
    message = message.removeprefix(f"{task.subject}: ")
    if write:
        name = key_namer(decision.view, write.ref, decision.target)
        symptom = _symptom(plan, write, name)
        diff = (
            (symptom.diff or describe_difference(write.ref.kind, outcome.sources, *_sides(write), name))
            if with_diff
            else ()
        )
        if decision.write:
            state, reason, message = State.STALE, symptom.reason, symptom.message
        elif state == State.PAUSED or decision.withheld:
            message = f"{message}; {symptom.message}"
    if _is_frozen(context, decision, write is not None):
        state, reason, message = State.FROZEN, Reason.FROZEN, frozen(message)
    elif context.look and context.look.strict and reason == Reason.POOL_WITHOUT_STATUS:
        state = State.FAILED
    warnings = tuple(
        each
        for each in outcome.notices
        if each.warning and each.message not in (outcome.message, plan.message)
    )
    return replace(
        outcome, state=state, reason=reason, message=message, notices=warnings, differs=bool(write), diff=diff
    )


def frozen(cause: str) -> str:
    return f"it holds nodes to its old values: {cause}"


def _is_frozen(context: Context, decision: Decision, differs: bool) -> bool:
    """Our node configuration wins over upstream's, so one that stands still is worse than none."""
    task = decision.task
    pins = any(
        need.pins_nodes and need.kind == task.subject.kind for need in context.registry[task.function].needs
    )
    if not (pins and decision.target and decision.state in (State.PAUSED, State.WAITING)):
        return False
    return (
        differs
        or decision.plan.reason == Reason.STATUS_BEHIND
        or task.function not in decision.view.policy.functions
    )


def _sides(write: Write) -> tuple[Json, Json]:
    return write.base.object.body if write.base.object else {}, write.result or {}


def _symptom(plan: Plan, write: Write, name: Callable[[str], str]) -> Symptom:
    """The change's own words are those of the Event after the write, so they cannot describe the time before."""
    before, after = _sides(write)
    if not before:
        return Symptom("it does not exist", reason=Reason.MISSING)
    if not after:
        return Symptom("it is no longer asked for, and is due to be deleted", reason=Reason.UNWANTED)
    if plan.symptom or write.ref.kind not in DATA_KINDS:
        return plan.symptom or Symptom(f"a write is pending ({write.change.message})")
    if keys := [*map(name, changed_keys(write.ref.kind, before, after))]:
        return Symptom(f"key {keys[0]} differs" if len(keys) == 1 else f"keys {some(keys)} differ")
    return Symptom("its labels, annotations or type are out of date")
