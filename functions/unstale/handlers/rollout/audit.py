"""Counts, in a workload's record, what became of the restarts that audit mode did not make."""

from datetime import datetime

from msgspec.structs import replace

from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout.record import Record
from unstale.model.outcomes import AuditCounts


def begun(record: Record, now: datetime) -> Record:
    """Nobody holds a slot in audit mode."""
    return replace(record, audited=record.audited or format_time(now.replace(microsecond=0)), place="")


def ended(record: Record) -> Record:
    return replace(record, audited="", audit_due=0, audit_made=0, audit_seen="") if record.audited else record


def counting(record: Record, seen: str, *, is_made: bool = False) -> Record:
    """`seen` stands for the changed inputs. A restart for them is due once, however often it is looked at."""
    due, made = record.audit_due + (seen != record.audit_seen or not record.seen), record.audit_made + is_made
    return replace(record, audit_due=due, audit_made=made, audit_seen="" if is_made else seen)


def counts(record: Record) -> AuditCounts | None:
    due, made = record.audit_due, record.audit_made
    return AuditCounts(parse_time(record.audited), due, made, due - made) if record.audited else None
