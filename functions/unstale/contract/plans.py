"""What a handler answers when asked what should exist."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from unstale.formats.values import format_time
from unstale.model import marks
from unstale.model.kinds import SECRET, Kind
from unstale.model.objects import Json
from unstale.model.outcomes import State
from unstale.model.refs import Ref

# The reason of a waiting target whose content is about to change, so that nothing may be derived from it yet.
BEHIND = "UpstreamBehind"


@dataclass(frozen=True)
class Disruption:
    """Marks a write that reboots nodes. For the same inputs the engine repeats it at most once."""

    inputs: str
    remedy: str


@dataclass(frozen=True)
class Put:
    """The target should have these fields. Nothing is written if it already has."""

    reason: str
    message: str
    # Part of the object, in its API form. None stands for a key that must be absent.
    fields: Json
    # The top-level fields that are owned whole: keys not given here are removed from them.
    whole: tuple[str, ...] = ()
    # Further fields for creating the target. Without them it is never created.
    create: Json | None = None
    # Whether to delete the target and make it again when it cannot be changed in place.
    recreate: bool = False
    # Only our own records change: the target is not stale for lack of this write.
    routine: bool = False
    # It cannot be the repair of what another writer undid, so it need not be counted.
    ordinary: bool = False
    # Whether there is a next step to derive once this is written.
    again: bool = False
    disruption: Disruption | None = None


@dataclass(frozen=True)
class Delete:
    reason: str
    message: str
    disruption: Disruption | None = None


@dataclass(frozen=True)
class Plan:
    """A change, if any, and the state that the target is in once it needs no more than that."""

    change: Put | Delete | None = None
    state: State = State.FRESH
    reason: str = ""
    message: str = ""
    until: datetime | None = None
    expiry: tuple[str, datetime] | None = None


class Refusal(Exception):
    """Bad input. The last good output stays, and a Warning names the object and the cause."""

    def __init__(self, about: Ref, reason: str, cause: str) -> None:
        super().__init__(f"{about}: {cause}")
        self.about = about
        self.reason = reason


class Waiting(Exception):
    """An input is between two good states. The last output stays, and nobody needs to act."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def orphaned(message: str) -> Plan:
    return Plan(state=State.ORPHANED, reason="Orphaned", message=message)


def data_fields(kind: Kind, data: Mapping[str, bytes | None]) -> Json:
    """The fields that give a ConfigMap or Secret this content. None removes a key."""
    if kind == SECRET:
        return {"data": {key: None if raw is None else _base64(raw) for key, raw in data.items()}}
    text = {key: None if raw is None else _text(raw) for key, raw in data.items()}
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
