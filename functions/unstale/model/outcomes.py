"""What became of each target, in the words that logs, metrics, reports and commands share."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from http import HTTPStatus

from unstale.model.errors import ClusterError, GroupDown, Unavailable
from unstale.model.refs import Ref

# The reason of a pause that holds nothing else. A paused target that also waits keeps the reason of its wait.
PAUSED = "Paused"
# The reason of a stale target whose write audit mode has withheld.
AUDIT = "Audit"
INTERNAL_ERROR = "InternalError"
# The reasons of a write that was tried and did not get through. Looking at the target cannot show these.
WRITE_DENIED, WRITE_FAILED = "WriteDenied", "WriteFailed"


class State(StrEnum):
    """The worst comes first."""

    # Node configuration that is no longer kept up, and still overrides upstream's.
    FROZEN = "frozen"
    # Bad input or a denied write: a person has to act.
    REFUSED = "refused"
    # A write is due. Only seen with writes off, or in audit mode.
    STALE = "stale"
    ORPHANED = "orphaned"
    # Its pods are older than what they read.
    PROBABLY_STALE = "probably-stale"
    # Something could not be read or reached, so nothing is known.
    FAILED = "failed"
    WAITING = "waiting"
    PAUSED = "paused"
    CHANGED = "changed"
    FRESH = "fresh"
    # No function keeps it up.
    IGNORED = "ignored"

    @property
    def rank(self) -> int:
        return list(State).index(self)

    @property
    def verdict(self) -> str:
        """As `check` and `explain` name it. Metrics and replies use the value."""
        return "unknown" if self == State.FAILED else self.value


# Those that a reconcile can count. The others take a closer look, which only `status` gives.
COUNTED_STATES = tuple(
    each for each in State if each not in (State.FROZEN, State.PROBABLY_STALE, State.IGNORED)
)


@dataclass(frozen=True)
class Notice:
    """Something that a person should hear about an object. It never holds a Secret value."""

    about: Ref
    reason: str
    message: str
    warning: bool = True


@dataclass(frozen=True)
class Outcome:
    """One target and its state. It holds no value of any object."""

    # Empty for a consumer that has not opted in.
    function: str
    # None where a search failed, so that the targets themselves are not known.
    target: Ref | None
    state: State
    # One word in the style of an Event's reason, and a sentence.
    reason: str = ""
    message: str = ""
    # What the target is derived from, the object that asked for it, and the one that the message is about.
    sources: tuple[Ref, ...] = ()
    declared_by: Ref | None = None
    culprit: Ref | None = None
    notices: tuple[Notice, ...] = ()
    until: datetime | None = None
    # For a trust bundle: its name and the earliest expiry among the certificates of its sources.
    expiry: tuple[str, datetime] | None = None
    # After a failure: whether trying again can help, and whether a permission was missing.
    retry: bool = False
    forbidden: bool = False
    # With writes off: whether a write is pending, and its description if that was asked for.
    differs: bool = False
    diff: tuple[str, ...] = ()
    # In audit mode: the reason of the write that was not made, such as `Restarted`.
    withheld: str = ""
    deleted: bool = False
    # The arguments of each kubectl command that mends it.
    remedies: tuple[tuple[str, ...], ...] = ()
    # For a workload in audit mode.
    audit: "AuditCounts | None" = None

    @property
    def inputs(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys(filter(None, [*self.sources, self.declared_by])))

    @property
    def is_current(self) -> bool:
        """Whether the target is known to hold what it should. A pause alone does not change that."""
        return self.state == State.FRESH or (self.reason == PAUSED and not self.differs)

    def becomes(self, state: State, reason: str, message: str, culprit: Ref | None = None) -> "Outcome":
        return replace(self, state=state, reason=reason, message=message, culprit=culprit)


def unreadable(error: Exception, what: str = "") -> Outcome:
    """Stands for the targets that could not be seen."""
    forbidden = isinstance(error, ClusterError) and error.status == HTTPStatus.FORBIDDEN
    retry = isinstance(error, Unavailable) and not isinstance(error, GroupDown)
    message = f"{what}: {error}" if what else str(error)
    return Outcome("", None, State.FAILED, "Unreadable", message, retry=retry, forbidden=forbidden)


@dataclass
class Report:
    """Counts only, so that it can go to a sender who is not authenticated."""

    counts: Counter[tuple[str, State]] = field(default_factory=Counter)
    # Why the event has to be sent again; empty when it is done.
    retry: str = ""
    # The seconds until the first short wait ends, which is too soon to leave to a sweep.
    again_in: float | None = None
    # Whether a sweep came to its end, although some targets may have failed.
    swept: bool = False

    def by_function(self) -> dict[str, dict[str, int]]:
        table: dict[str, dict[str, int]] = {}
        for (function, state), count in sorted(self.counts.items()):
            table.setdefault(function, {})[state.value] = count
        return table

    def count(self, *states: State) -> int:
        return sum(count for (_, state), count in self.counts.items() if state in states)


@dataclass(frozen=True)
class AuditCounts:
    """What became of a workload's restarts since its audit began."""

    since: datetime
    # The restarts that Unstale would have made.
    due: int
    # Of those, the ones that something else made, and the ones that nobody made.
    by_others: int
    by_nobody: int
