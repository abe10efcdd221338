"""The answer as a whole: its verdict, and its form in JSON."""

from collections.abc import Iterable

from unstale.formats.values import format_time
from unstale.model.objects import Json
from unstale.model.outcomes import AuditCounts, Outcome, Reason, State
from unstale.model.refs import Ref

# By exit code.
RESULTS = {0: "fresh", 1: "stale", 2: "unknown", 3: "waiting"}


def exit_code_of(state: State) -> int:
    return (
        1
        if state.rank < State.FAILED.rank
        else {State.FAILED: 2, State.WAITING: 3, State.PAUSED: 3}.get(state, 0)
    )


def exit_code(outcomes: Iterable[Outcome]) -> int:
    return exit_code_of(
        min((each.state for each in outcomes), key=lambda each: each.rank, default=State.FRESH)
    )


def ref_fields(ref: Ref | None) -> Json | None:
    if ref is None:
        return None
    place = {"namespace": ref.namespace} if ref.namespace else {}
    return {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, **place, "name": ref.name}


def audit_fields(audit: AuditCounts) -> Json:
    counts = {"due": audit.due, "byOthers": audit.by_others, "byNobody": audit.by_nobody}
    return {"since": format_time(audit.since), **counts}


def outcome_fields(outcome: Outcome) -> Json:
    """Part of the versioned output: fields may be added, but none is renamed or removed."""
    return {
        "function": outcome.function or None,
        "target": ref_fields(outcome.target),
        "state": outcome.state.verdict,
        "reason": outcome.reason,
        "cause": outcome.message,
        "advice": Reason.read(outcome.reason).remedy if exit_code_of(outcome.state) else "",
        "sources": [ref_fields(each) for each in outcome.sources],
        "declaredBy": ref_fields(outcome.declared_by),
        "until": format_time(outcome.until) if outcome.until else None,
        "warnings": [
            {"about": ref_fields(each.about), "reason": each.reason, "message": each.message}
            for each in outcome.notices
        ],
        **({"withheld": outcome.withheld} if outcome.withheld else {}),
        **({"audit": audit_fields(outcome.audit)} if outcome.audit else {}),
        **({"diff": list(outcome.diff)} if outcome.diff else {}),
    }


def next_command(outcome: Outcome) -> tuple[str, ...]:
    """The one that a person would run next."""
    if outcome.remedies:
        return "kubectl", *outcome.remedies[0]
    if outcome.target and outcome.function:
        return "unstale", "explain", *outcome.target.address
    return "unstale", "doctor"
