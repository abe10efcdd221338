"""The things that a receiver can hear."""

import shlex
from datetime import datetime
from enum import Enum

from msgspec import Struct

from unstale.contract.inputs import or_none
from unstale.contract.ownership import parse_ref
from unstale.formats.values import format_time
from unstale.model.kinds import is_workload
from unstale.model.outcomes import Outcome, Reason
from unstale.model.refs import Ref
from unstale.status.documents import next_command
from unstale.status.history import Origin
from unstale.status.problems import Problem


class Topic(Enum):
    """Its word in a receiver's `on`, the end of its CloudEvent type, and its headline. The most urgent comes first."""

    SWEEP_OVERDUE = "sweep", "sweep.overdue", "sweeps are overdue"
    BROKEN = "broken", "broken", "{count} broken"
    PAUSED = "pause", "paused", "{count} paused"
    EXPIRING = "expiry", "expiring", "{count} near expiry"
    AUDITED = "audit", "audited", "{count} held by audit mode"
    DELETED = "deleted", "deleted", "{count} deleted"
    RESTARTED = "restart", "restarted", "{count} restarted"
    RECOVERED = "recovered", "recovered", "{count} recovered"
    RESUMED = "pause", "resumed", "{count} resumed"
    SWEEP_RESUMED = "sweep", "sweep.resumed", "sweeps have resumed"
    TEST = "", "test", "this is a test"

    def __init__(self, word: str, event: str, headline: str) -> None:
        self.word = word
        self.event_type = f"dev.unstale.{event}"
        self.headline = headline


class News(Struct, frozen=True):
    """It holds no value of any object."""

    topic: Topic
    target: Ref | None
    reason: str
    cause: str
    command: str
    origin: Origin | None = None
    # If it is kept in the outbox: its ID there, and the only receivers that it is for.
    letter: str = ""
    owed: tuple[str, ...] = ()


def restarted(outcome: Outcome, origin: Origin | None) -> News:
    return News(Topic.RESTARTED, outcome.target, outcome.reason, outcome.message, _next(outcome), origin)


def deleted(outcome: Outcome) -> News:
    return News(Topic.DELETED, outcome.target, outcome.reason, outcome.message, "unstale check")


def broken(outcome: Outcome) -> News:
    return News(Topic.BROKEN, outcome.target, outcome.reason, outcome.message, _next(outcome))


def audited(outcome: Outcome) -> News:
    return News(Topic.AUDITED, outcome.target, outcome.withheld, outcome.message, _next(outcome))


def recovered(problem: Problem, *, is_gone: bool) -> News:
    target = or_none(lambda: parse_ref(problem.target))
    cause = "it is up to date again"
    if is_gone and problem.function:
        cause = "it has been deleted, or has opted out"
    elif target and is_workload(target.kind):
        cause = "its rollout is complete, and its pods have the present values"
    command = ("unstale", "explain", *target.address) if target and not is_gone else ("unstale", "check")
    return News(Topic.RECOVERED, target, problem.reason, cause, shlex.join(command))


def paused(target: Ref | None, why: str) -> News:
    return News(Topic.PAUSED, target, Reason.PAUSED, why, "unstale check")


def resumed(target: Ref | None) -> News:
    return News(
        Topic.RESUMED, target, "Resumed", "the pause has ended, and Unstale writes again", "unstale check"
    )


def expiring(bundle: str, end: datetime) -> News:
    cause = f"a certificate of the bundle {bundle} is valid only until {format_time(end)}"
    return News(Topic.EXPIRING, None, "CertificateExpiring", cause, "unstale check -o html > unstale.html")


def sweep_overdue(last: datetime | None) -> News:
    when = f"since {format_time(last)}" if last else "yet"
    cause = f"no sweep has succeeded {when}, so anything may be stale"
    return News(Topic.SWEEP_OVERDUE, None, "SweepOverdue", cause, "unstale doctor")


SWEEP_RESUMED = News(
    Topic.SWEEP_RESUMED, None, "SweepResumed", "a sweep has succeeded again", "unstale check"
)
TEST = News(Topic.TEST, None, "Test", "this receiver is set up rightly", "unstale check")


def _next(outcome: Outcome) -> str:
    return shlex.join(next_command(outcome))
