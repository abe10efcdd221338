"""A link is one target with its state, in words for a person. It holds no value of any object."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from unstale.cli.diagnosis.findings import some
from unstale.cli.freshness.diffs import changed_keys, describe_difference
from unstale.engine.inspector import NO_TARGET, PAUSED
from unstale.formats.values import format_time
from unstale.model.kinds import DATA_KINDS, MACHINE_CONFIG, NODE_POOL, WORKLOAD_KINDS
from unstale.model.objects import Json
from unstale.model.outcomes import Difference, Notice, Outcome, State
from unstale.model.refs import Ref


class Status(StrEnum):
    """The worst comes first."""

    FROZEN = "frozen"
    REFUSED = "refused"
    STALE = "stale"
    ORPHANED = "orphaned"
    PROBABLY_STALE = "probably-stale"
    UNKNOWN = "unknown"
    WAITING = "waiting"
    PAUSED = "paused"
    FRESH = "fresh"
    # No function keeps it up.
    IGNORED = "ignored"

    @property
    def words(self) -> str:
        return "could not tell" if self == Status.UNKNOWN else self.replace("-", " ")

    @property
    def rank(self) -> int:
        return list(Status).index(self)

    @property
    def exit_code(self) -> int:
        if self.rank < Status.UNKNOWN.rank:
            return 1
        return {Status.UNKNOWN: 2, Status.WAITING: 3, Status.PAUSED: 3}.get(self, 0)


RESULTS = {0: "fresh", 1: "stale", 2: "unknown", 3: "waiting"}
NO_BASELINE = "NoBaseline"
NOTHING_FOLLOWS = "NothingFollows"
POOL_WITHOUT_STATUS = "PoolWithoutStatus"
_BOOKKEEPING_ONLY = (NO_TARGET, "BaselineRemoved", "MirrorReleased")


@dataclass(frozen=True)
class Link:
    # Empty for a consumer that has not opted in.
    function: str
    # None where a search failed, so that the targets themselves are not known.
    target: Ref | None
    status: Status
    reason: str = ""
    cause: str = ""
    sources: tuple[Ref, ...] = ()
    declared_by: Ref | None = None
    warnings: tuple[Notice, ...] = ()
    until: datetime | None = None
    # Whether a write is pending, and its description if that was asked for.
    differs: bool = False
    diff: tuple[str, ...] = ()
    # The arguments of each kubectl command that mends it.
    remedies: tuple[tuple[str, ...], ...] = ()

    @property
    def inputs(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys(filter(None, [*self.sources, self.declared_by])))

    @property
    def is_current(self) -> bool:
        """Whether the target is known to hold what it should. A pause alone does not change that."""
        return self.status == Status.FRESH or (self.reason == PAUSED and not self.differs)

    @property
    def order(self) -> tuple[int, str, str, str]:
        return self.status.rank, str(self.target or ""), self.function, self.cause

    def now(self, status: Status, reason: str, cause: str) -> "Link":
        return replace(self, status=status, reason=reason, cause=cause)


def unknown(cause: object, function: str = "") -> Link:
    return Link(function, None, Status.UNKNOWN, "Unreadable", str(cause))


def exit_code(links: Iterable[Link]) -> int:
    return min((link.status for link in links), key=lambda each: each.rank, default=Status.FRESH).exit_code


def link_of(outcome: Outcome, with_diff: bool) -> Link:
    """The outcome's two sides, which may be large or secret, are not kept."""
    difference = outcome.difference
    link = Link(
        outcome.function,
        outcome.target,
        Status.UNKNOWN if outcome.state == State.FAILED else Status(outcome.state),
        outcome.reason,
        outcome.message.removeprefix(f"{outcome.target}: "),
        outcome.sources,
        outcome.declared_by,
        tuple(each for each in outcome.notices if each.warning and each.message != outcome.message),
        outcome.until,
        differs=difference is not None,
        diff=describe_difference(outcome, difference) if with_diff and difference else (),
    )
    if outcome.state == State.STALE and difference:
        return link.now(Status.STALE, *_why_stale(outcome, difference))
    if outcome.state == State.PAUSED and difference:
        return replace(link, cause=f"{link.cause}; {_why_stale(outcome, difference)[1]}")
    if outcome.state != State.FRESH:
        return link
    if outcome.reason in _BOOKKEEPING_ONLY:
        return link.now(Status.IGNORED, NO_TARGET, "")
    if outcome.reason == "BaselineRecorded":
        return link.now(Status.FRESH, NO_BASELINE, "its baseline is yet to be taken, which restarts nothing")
    return link.now(Status.FRESH, "", "")


def _why_stale(outcome: Outcome, difference: Difference) -> tuple[str, str]:
    """The outcome's own words are those of the Event after the write, so they cannot be used as they are."""
    kind = outcome.target.kind
    if kind in WORKLOAD_KINDS:
        _, found, inputs = outcome.message.partition("a change of ")
        if outcome.message.startswith("restarted again"):
            return "RestartUndone", "another writer undid its restart"
        if outcome.state == State.STALE and outcome.reason != "Restarted":
            return "Outdated", f"a write is pending ({outcome.message})"
        return "RestartDue", f"it has not restarted for a change of {inputs if found else 'its inputs'}"
    if difference.before is None:
        return "Missing", "it does not exist"
    if difference.after is None:
        return "Unwanted", "it is no longer asked for, and is due to be deleted"
    if kind == NODE_POOL:
        listed = len(difference.before.at("spec", "config") or ())
        grows = len(difference.after["spec"].get("config") or ()) > listed
        return (
            "Outdated",
            f"spec.config {'does not list' if grows else 'still lists'} the trust configuration",
        )
    if kind == MACHINE_CONFIG:
        return "Outdated", "it differs from the present proxy settings"
    keys = changed_keys(kind, difference) if kind in DATA_KINDS else []
    if not keys:
        return "Outdated", "its labels, annotations or type are out of date"
    return "Outdated", f"key {keys[0]} differs" if len(keys) == 1 else f"keys {some(keys)} differ"


def ref_fields(ref: Ref | None) -> Json | None:
    if ref is None:
        return None
    place = {"namespace": ref.namespace} if ref.namespace else {}
    return {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, **place, "name": ref.name}


def link_fields(link: Link) -> Json:
    """Part of the versioned output: fields may be added, but none is renamed or removed."""
    return {
        "function": link.function or None,
        "target": ref_fields(link.target),
        "state": link.status.value,
        "reason": link.reason,
        "cause": link.cause,
        "sources": [ref_fields(each) for each in link.sources],
        "declaredBy": ref_fields(link.declared_by),
        "until": format_time(link.until) if link.until else None,
        "warnings": [
            {"about": ref_fields(each.about), "reason": each.reason, "message": each.message}
            for each in link.warnings
        ],
        **({"diff": list(link.diff)} if link.diff else {}),
    }
