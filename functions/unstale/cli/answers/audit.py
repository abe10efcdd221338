"""What `check` says of the restarts that audit mode has withheld."""

from collections.abc import Iterator, Sequence

from unstale.cli.answers.findings import Look, is_row, worst_first
from unstale.formats.values import format_time
from unstale.formats.words import counted
from unstale.model.objects import Json
from unstale.model.outcomes import AuditCounts, Outcome
from unstale.model.refs import Ref
from unstale.status.documents import audit_fields


def audited(looks: Sequence[Look]) -> list[tuple[Look, Ref, AuditCounts]]:
    """Those that nobody restarted come first, since going live changes most for them."""
    rows = [
        (look, each.target, each.audit)
        for look, each in worst_first(looks)
        if each.target and each.audit and is_row(each)
    ]
    return sorted(rows, key=lambda row: (-row[2].by_nobody, -row[2].due))


def audit_totals(outcomes: Sequence[Outcome]) -> Json | None:
    if not (audits := [each.audit for each in outcomes if each.audit and is_row(each)]):
        return None
    total = AuditCounts(
        since=min(each.since for each in audits),
        due=sum(each.due for each in audits),
        by_others=sum(each.by_others for each in audits),
        by_nobody=sum(each.by_nobody for each in audits),
    )
    return {"workloads": len(audits), **audit_fields(total)}


def audit_note(outcomes: Sequence[Outcome]) -> Iterator[str]:
    if total := audit_totals(outcomes):
        yield (
            f"Audit of {counted(total['workloads'], 'workload')}, begun at {total['since']}: "
            f"Unstale would have made {counted(total['due'], 'restart')}. "
            f"Something else made {total['byOthers']} of them, and nobody made {total['byNobody']}."
        )


def audit_lines(looks: Sequence[Look], show_all: bool) -> Iterator[str]:
    for look, target, audit in audited(looks):
        if audit.due or show_all:
            counts = f"{audit.by_others} made by something else, {audit.by_nobody} by nobody"
            since = format_time(audit.since)
            yield f"{look.prefix}{target}: {counted(audit.due, 'restart')} due since {since}; {counts}"
