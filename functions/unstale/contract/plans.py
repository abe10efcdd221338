"""What a handler answers when asked what should exist."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Flag, auto
from functools import lru_cache

from unstale.formats.values import format_time
from unstale.model import marks
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, SECRET, Kind
from unstale.model.objects import Json
from unstale.model.outcomes import Notice, State
from unstale.model.refs import Ref

# The reason of a waiting target whose content is about to change, so that nothing may be derived from it yet.
BEHIND = "UpstreamBehind"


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


@dataclass(frozen=True)
class Disruption:
    """Marks a write that reboots nodes. For the same inputs the engine repeats it at most once."""

    inputs: str
    remedy: str


@dataclass(frozen=True)
class Change:
    # For the Event that follows the write: one word, and a sentence.
    reason: str
    message: str
    disruption: Disruption | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Delete(Change):
    """Deletes an object that has this function's mark. The engine keeps one that may still be needed."""

    # The declaration, if it is for the lack of that one that the object is to go.
    missing: Ref | None = None


@dataclass(frozen=True)
class Patch(Change):
    """Sets these fields on an object that exists, and says nothing of any others."""

    # Part of the object, in its API form. None stands for a key that must be absent.
    fields: Json
    permits: Permit = Permit.NONE


@dataclass(frozen=True)
class Put(Patch):
    """All that this function has on someone else's object. What it wrote before is removed or reported."""

    # Whether data keys that others wrote are removed too.
    exclusive: bool = False
    # False if it cannot be the repair of what another writer undid, and so need not be counted as one.
    may_be_repair: bool = True


@dataclass(frozen=True)
class Own(Patch):
    """An object of ours. The engine creates and marks it, removes foreign data, and remakes it if it is immutable."""

    # Kept in the mark: what the function has to remember once the declaration is gone.
    notes: Mapping[str, str | bool] = field(default_factory=dict)
    # The "labels" and "annotations" that the user chose. The mark lists them, so that they can be taken off again.
    chosen: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Symptom:
    """How `check` describes the target until the change is written. By default it names the keys that differ."""

    reason: str
    message: str
    diff: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """A change, if any, and the state that the target is in once it needs no more than that."""

    change: Patch | Delete | None = None
    state: State = State.FRESH
    reason: str = ""
    message: str = ""
    until: datetime | None = None
    expiry: tuple[str, datetime] | None = None
    # The object that the message or the symptom is about.
    culprit: Ref | None = None
    symptom: Symptom | None = None


class Refusal(Exception):
    """Bad input. The last good output stays, and a Warning names the object and the cause."""

    def __init__(self, about: Ref, reason: str, cause: str) -> None:
        super().__init__(f"{about}: {cause}")
        self.about = about
        self.reason = reason
        self.cause = cause

    @property
    def notice(self) -> Notice:
        """For keeping. The exception would hold, through its traceback, all that its request has read."""
        return Notice(self.about, self.reason, str(self))


class Waiting(Exception):
    """An input is between two good states. The last output stays, and nobody needs to act."""

    def __init__(self, reason: str, message: str, about: Ref | None = None, *, retry: bool = False) -> None:
        """With `retry`, no other change will end the wait, so the event has to be sent again."""
        super().__init__(message)
        self.retry = retry
        self.reason = reason
        self.about = about


def orphaned(message: str) -> Plan:
    return Plan(state=State.ORPHANED, reason="Orphaned", message=message)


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
