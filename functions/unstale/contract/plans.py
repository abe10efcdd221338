"""What a handler answers when asked what should exist."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import Flag, auto
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.ledger import Edit
from unstale.formats.values import format_time
from unstale.model import marks
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, SECRET, Kind
from unstale.model.objects import Json
from unstale.model.outcomes import AuditCounts, Notice, Reason, Trail
from unstale.model.refs import Ref


class Permit(Flag):
    """What allows a write that the engine would otherwise refuse."""

    NONE = 0
    # Content of another namespace, which the receiver or the policy has agreed to.
    CONSENT = auto()
    # Content of the platform's own namespaces, which is meant for everyone. Never a Secret's.
    PLATFORM = auto()
    # A Secret was read for a target that is none. The engine checks that the keys written hold only certificates,
    CERTIFICATES_ONLY = auto()
    # or that no data is written at all, but only what `View.secret_digest` gave.
    KEYED_DIGEST = auto()
    # The target has neither our mark nor the function's label, but its owner asked for this in another way.
    ADOPTION = auto()


class Disruption(Struct, frozen=True):
    """Marks a write that reboots nodes. For the same inputs the engine repeats it at most once."""

    inputs: str
    remedy: str


class _ByKeyword(Struct, frozen=True, kw_only=True):
    disruption: Disruption | None = None


class Change(_ByKeyword, frozen=True):
    # For the Event that follows the write: one word, and a sentence.
    reason: str
    message: str


class Delete(Change, frozen=True):
    """Deletes an object that has this function's mark. The engine keeps one that may still be needed."""

    # The declaration, if it is for the lack of that one that the object is to go.
    missing: Ref | None = None


class Patch(Change, frozen=True):
    """Sets these fields on an object that exists, and says nothing of any others."""

    # Part of the object, in its API form. None stands for a key that must be absent.
    fields: Json
    permits: Permit = Permit.NONE


class Put(Patch, frozen=True):
    """All that this function has on someone else's object. What it wrote before is removed or reported."""

    # Whether data keys that others wrote are removed too.
    exclusive: bool = False
    # False if it cannot be the repair of what another writer undid, and so need not be counted as one.
    may_be_repair: bool = True


class Own(Patch, frozen=True):
    """An object of ours. The engine creates and marks it, removes foreign data, and remakes it if it is immutable."""

    # Kept in the mark: what the function has to remember once the declaration is gone.
    notes: Mapping[str, str | bool] = {}
    # The "labels" and "annotations" that the user chose. The mark lists them, so that they can be taken off again.
    chosen: Mapping[str, Mapping[str, str]] = {}


class Symptom(Struct, frozen=True):
    """How `check` describes the target until the change is written. By default it names the keys that differ."""

    message: str
    diff: tuple[str, ...] = ()
    reason: Reason = Reason.OUTDATED


class Plan(Struct, frozen=True):
    """All that a function wants for one target, and the target's state once it needs no more than that."""

    change: Patch | Delete | None = None
    reason: Reason = Reason.NONE
    message: str = ""
    # The object that the message or the symptom is about.
    culprit: Ref | None = None
    until: datetime | None = None
    expiry: tuple[str, datetime] | None = None
    symptom: Symptom | None = None
    # The arguments of each kubectl command that mends it.
    remedies: tuple[tuple[str, ...], ...] = ()
    # The message, if it can say more to someone who has read with their own rights than the target's owner may learn.
    private_message: str = ""
    # Whether its wait is too short to be worth a report, and whether it can end with no event.
    is_brief: bool = False
    is_polled: bool = False
    # For what runs pods: what it last restarted for, its audit so far, and from when on its pods count as staying up.
    trail: Trail | None = None
    audit: AuditCounts | None = None
    steady: datetime | None = None
    # The fingerprints of certificates that must leave at once whatever is derived from the target.
    distrusted: frozenset[str] = frozenset()
    # Whether no other change will end its wait, so that the event has to be sent again.
    retry: bool = False
    # Fields for the status of the declaring object, beside its conditions.
    status: Json = {}
    # Warning Events, beside the one that the reason itself may cause.
    warnings: Sequence[Notice] = ()
    # These are stored before the target is written.
    edits: Sequence[Edit] = ()
    # Further subjects of this function to reconcile. The target itself is derived again after its write.
    wake: Sequence[Ref] = ()

    def adding(self, *warnings: Notice, edits: Iterable[Edit] = (), wake: Iterable[Ref] = ()) -> "Plan":
        if not (warnings or edits or wake):
            return self
        return replace(
            self, warnings=(*self.warnings, *warnings), edits=(*self.edits, *edits), wake=(*self.wake, *wake)
        )


# For warnings, edits or other subjects, where the object itself is no target.
NO_TARGET = Plan(reason=Reason.NO_TARGET)


class Refusal(Exception):
    """Bad input. The last good output stays, and a Warning names the object and the cause."""

    def __init__(self, about: Ref, reason: Reason, cause: str, **details: Any) -> None:
        """`details` are further fields of the plan that it stands for."""
        super().__init__(f"{about}: {cause}")
        self.about, self.reason, self.cause = about, reason, cause
        self.plan = Plan(None, reason, str(self), about, **details)

    @property
    def notice(self) -> Notice:
        return Notice(self.about, self.reason, str(self))


class Waiting(Exception):
    """An input is between two good states. The last output stays, and nobody needs to act."""

    def __init__(self, reason: Reason, message: str, about: Ref | None = None, **details: Any) -> None:
        super().__init__(message)
        self.plan = Plan(None, reason, message, about, **details)


def orphaned(message: str) -> Plan:
    return Plan(None, Reason.ORPHANED, message)


def without_status(pool: Ref) -> Plan:
    """No function ever sees a node, so a pool's status is all the evidence that there is."""
    return Plan(None, Reason.POOL_WITHOUT_STATUS, f"{pool} has no status, so nothing is known of its nodes")


def data_fields(kind: Kind, data: Mapping[str, bytes | None]) -> Json:
    """The fields that give a ConfigMap, Secret or ClusterTrustBundle this content. None removes a key."""
    if kind == SECRET:
        return {"data": {key: None if raw is None else _base64(raw) for key, raw in data.items()}}
    text = {key: None if raw is None else _text(raw) for key, raw in data.items()}
    if kind == CLUSTER_TRUST_BUNDLE:
        return {"spec": text}
    binary = {
        key: None if raw is None or text[key] is not None else _base64(raw) for key, raw in data.items()
    }
    return {"data": text, "binaryData": binary}


def poll_label(until: datetime | None) -> dict[str, str | None]:
    return {marks.POLL_UNTIL: str(int(until.timestamp())) if until else None}


def due_annotation(moment: datetime | None) -> dict[str, str | None]:
    return {marks.DUE: format_time(moment) if moment else None}


# Not cached like `_text`, since its argument may be a Secret's value.
def _base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


# One bundle goes into hundreds of ConfigMaps, which then share one string.
@lru_cache(maxsize=4)
def _text(raw: bytes) -> str | None:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return None
