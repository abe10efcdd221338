"""What became of each target, in the words that logs, metrics, reports and commands share."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref


class State(StrEnum):
    FRESH = "fresh"
    CHANGED = "changed"
    # Would be changed, but writes are off.
    STALE = "stale"
    WAITING = "waiting"
    PAUSED = "paused"
    # Bad input or a denied write: a person has to act.
    REFUSED = "refused"
    ORPHANED = "orphaned"
    # Something could not be read or reached, so nothing is known.
    FAILED = "failed"


@dataclass(frozen=True)
class Notice:
    """Something that a person should hear about an object. It never holds a Secret value."""

    about: Ref
    reason: str
    message: str
    warning: bool = True


@dataclass(frozen=True)
class Difference:
    """A write that was not made. Both sides may hold Secret values."""

    before: KubeObject | None = field(repr=False)
    after: Json | None = field(repr=False)


@dataclass(frozen=True)
class Outcome:
    function: str
    target: Ref
    state: State
    # One word in the style of an Event's reason, and a sentence.
    reason: str = ""
    message: str = ""
    # What the target is derived from, and the object that asked for it.
    sources: tuple[Ref, ...] = ()
    declared_by: Ref | None = None
    notices: tuple[Notice, ...] = ()
    until: datetime | None = None
    # For a trust bundle: its name and the earliest expiry among the certificates of its sources.
    expiry: tuple[str, datetime] | None = None
    # Whether trying again can help.
    retry: bool = False
    # Only with writes off, also when the target is paused.
    difference: Difference | None = None


@dataclass
class Report:
    """Counts only, so that it can go to a sender who is not authenticated."""

    counts: Counter[tuple[str, State]] = field(default_factory=Counter)
    # Why the event has to be sent again; empty when it is done.
    retry: str = ""

    def by_function(self) -> dict[str, dict[str, int]]:
        table: dict[str, dict[str, int]] = {}
        for (function, state), count in sorted(self.counts.items()):
            table.setdefault(function, {})[state.value] = count
        return table

    def count(self, *states: State) -> int:
        return sum(count for (_, state), count in self.counts.items() if state in states)
