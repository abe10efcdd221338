"""Judges one target with writes off: whether it is stale now, and why."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from unstale.contract.plans import Plan, Symptom
from unstale.engine.decisions import Decision, audited_by, decide, paused_by
from unstale.engine.fights import FightGuard
from unstale.engine.key_names import key_namer
from unstale.engine.view import Context, RecordingView, Task
from unstale.engine.writes import Write
from unstale.formats.words import some
from unstale.model.errors import ClusterError, Denied
from unstale.model.kinds import DATA_KINDS
from unstale.model.outcomes import AUDIT, PAUSED, Outcome, State
from unstale.status.diffs import changed_keys, describe_difference

# The reason of an outcome that only carries notices, such as those about a source.
NO_TARGET = "NoTarget"


def judge(context: Context, task: Task, with_diff: bool = False) -> Outcome | None:
    """A function that the policy turns off is looked at too, and its targets show as paused."""
    decision = decide(context, task)
    plan, write = decision.plan, decision.write
    with decision.catching():
        _hold_or_call_stale(context, decision)
    if (outcome := decision.outcome()) is None:
        return None
    warnings = tuple(each for each in outcome.notices if each.warning and each.message != outcome.message)
    outcome = replace(outcome, message=outcome.message.removeprefix(f"{task.subject}: "), notices=warnings)
    if plan and write and not write.bookkeeping:
        outcome = _with_symptom(
            outcome, plan, write, key_namer(decision.view, write.ref, decision.target), with_diff
        )
    elif outcome.state == State.FRESH and (plan is None or plan.state == State.IGNORED):
        outcome = outcome.becomes(State.IGNORED, NO_TARGET, "")
    elif outcome.state == State.FRESH and write and plan and plan.symptom:
        outcome = outcome.becomes(State.FRESH, plan.symptom.reason, plan.symptom.message)
    try:
        return context.registry[task.function].examine(RecordingView(context), outcome)
    except ClusterError as error:
        return outcome.becomes(State.FAILED, "Unreadable", str(error))


def _hold_or_call_stale(context: Context, decision: Decision) -> None:
    plan, write = decision.plan, decision.write
    if plan is None or plan.state == State.FAILED:
        return
    if write and not write.bookkeeping:
        # Someone who may read neither the Namespaces nor the ledger still learns that the target is stale.
        with contextlib.suppress(Denied):
            if pause := paused_by(context, decision):
                decision.stop(State.PAUSED, PAUSED, pause)
                return
            if asked_by := audited_by(context, decision):
                decision.withhold(asked_by)
                decision.stop(State.STALE, AUDIT, f"{asked_by} asks for audit mode")
                return
            FightGuard.of(context, decision, write).check()
        decision.stop(State.STALE, write.change.reason, write.change.message)
    elif plan.state == State.WAITING and (pause := paused_by(context, decision)):
        decision.stop(State.PAUSED, plan.reason, f"{pause}; {plan.message}")
    elif plan.state in (State.FRESH, State.IGNORED) and (pause := paused_by(context, decision)):
        decision.stop(State.PAUSED, PAUSED, pause)


def _with_symptom(
    outcome: Outcome, plan: Plan, write: Write, name: Callable[[str], str], with_diff: bool
) -> Outcome:
    """The change's own words are those of the Event after the write, so they cannot describe the time before."""
    before, after = write.base.object.body if write.base.object else {}, write.result or {}
    if not before:
        symptom = Symptom("Missing", "it does not exist")
    elif not after:
        symptom = Symptom("Unwanted", "it is no longer asked for, and is due to be deleted")
    elif plan.symptom or write.ref.kind not in DATA_KINDS:
        symptom = plan.symptom or Symptom("Outdated", f"a write is pending ({write.change.message})")
    elif keys := changed_keys(write.ref.kind, before, after):
        symptom = Symptom(
            "Outdated",
            f"key {name(keys[0])} differs" if len(keys) == 1 else f"keys {some(map(name, keys))} differ",
        )
    else:
        symptom = Symptom("Outdated", "its labels, annotations or type are out of date")
    diff = (
        (symptom.diff or describe_difference(write.ref.kind, outcome.sources, before, after, name))
        if with_diff
        else ()
    )
    outcome = replace(outcome, differs=True, diff=diff)
    if outcome.state == State.PAUSED or outcome.withheld:
        return replace(outcome, message=f"{outcome.message}; {symptom.message}")
    if outcome.state == State.STALE:
        return replace(outcome, reason=symptom.reason, message=symptom.message)
    return outcome
