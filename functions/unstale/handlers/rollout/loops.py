"""Spaces out restarts and Jobs that each lead to a change, and so to the next."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from unstale.contract.plans import Plan
from unstale.contract.view import View
from unstale.formats.values import format_time, parse_time
from unstale.formats.words import some
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.record import Record
from unstale.model.outcomes import Reason

SOON_AFTER, FIRST_GAP, LONGEST_GAP = timedelta(minutes=1), timedelta(minutes=1), timedelta(hours=1)
# However slow a rollout is, an input that rotates every ten minutes is not taken for its consequence.
TOO_LATE = timedelta(minutes=9)


def is_chased(record: Record, ended: datetime | None, now: datetime) -> bool:
    """Whether the change that is due came during the last action, or soon after it. None means that it still runs."""
    if record.chased or record.since or not record.at:
        return record.chased
    return now < parse_time(record.at) + TOO_LATE and (ended is None or now <= ended + SOON_AFTER)


def streak(record: Record) -> int:
    return record.streak + 1 if record.chased else 0


def loop_wait(view: View, record: Record, changed: Sequence[str], action: str) -> Plan | None:
    limit = view.policy[keys.LOOP_LIMIT]
    if limit is None or streak(record) < limit or view.by_hand:
        return None
    until = parse_time(record.at) + min(FIRST_GAP * 2 ** min(streak(record) - limit, 10), LONGEST_GAP)
    inputs = some(dict.fromkeys(name.partition(":")[0] for name in changed))
    message = (
        f"each of its last {streak(record)} {action}s was followed by another change, now of {inputs}, so the next "
        f"waits until {format_time(until)}; if the {action} itself causes that, name the input in {keys.EXCEPT}"
    )
    return Plan(None, Reason.RESTART_LOOP, message, until=until) if until > view.now else None
