"""What Unstale remembers about a workload, in its annotation `unstale.dev/inputs`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from unstale.contract.plans import Refusal
from unstale.formats.values import parse_time
from unstale.handlers.rollout import keys
from unstale.model.digests import digest
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject

VERSION = 1
MAX_TICKET_LENGTH = 64
_compact = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_spaced = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class Record:
    # The workload's own UID, so that a copy of its manifest starts with a baseline of its own.
    uid: str = ""
    # The digest of each input as the pods have it, and the ID of the key under which Secrets were digested.
    inputs: dict[str, str] = field(default_factory=dict)
    key: str = ""
    # The pod template's `restarted-for`, and a digest of the rest of the template at our last restart.
    marker: str = ""
    restarted: str = ""
    # Whether that restart has been made a second time, after its marker was removed.
    repeated: bool = False
    # The digest of a template that someone rolled back to.
    undone: str = ""
    # The digest of the template when we last looked; kept only where an edit of it can stand in for a restart.
    template: str = ""

    # While a restart waits: since when, for which changed inputs, and its ticket in the queue.
    since: str = ""
    seen: str = ""
    ticket: str = ""

    # While a rollout is followed: when it counts as stuck, its generation, and what caused it.
    deadline: str = ""
    generation: int = 0
    # The ticket under which it holds a slot.
    place: str = ""
    cause: dict[str, str] = field(default_factory=dict)

    def not_waiting(self) -> "Record":
        return replace(self, since="", seen="", ticket="") if self.since or self.seen or self.ticket else self

    def not_rolling(self) -> "Record":
        return replace(self, deadline="", generation=0, place="", cause={})

    def render(self) -> str:
        present = {name: value for name, value in vars(self).items() if value}
        return _compact({"v": VERSION, **present})


_TYPES = {name: type(value) for name, value in vars(Record()).items()}


def read_record(workload: KubeObject) -> Record | None:
    """None at first sight. Raises BadValue if the annotation was damaged."""
    if keys.INPUTS not in workload.annotations:
        return None
    try:
        stored = json.loads(workload.annotations[keys.INPUTS])
        version = stored.pop("v")
        if isinstance(version, int) and version > VERSION:
            raise Refusal(
                workload.ref, "LaterRelease", f"annotation {keys.INPUTS}: written by a later release"
            )
        record = Record(**stored)
        if version != VERSION or any(type(value) is not _TYPES[name] for name, value in stored.items()):
            raise TypeError
        # Fails unless all are text that can be stored again.
        texts = [value for value in stored.values() if isinstance(value, str)]
        "".join(
            [*texts, *record.inputs, *record.cause, *record.inputs.values(), *record.cause.values()]
        ).encode()
        if len(record.ticket + record.place) > MAX_TICKET_LENGTH or (record.ticket and record.deadline):
            raise ValueError
        for moment in filter(None, (record.since, record.deadline)):
            if not 2000 < parse_time(moment).year < 3000:
                raise ValueError
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadValue(f"annotation {keys.INPUTS}: it was damaged") from None
    return record if record.uid == workload.uid else None


def inputs_id(uid: str, inputs: Mapping[str, str]) -> str:
    """Goes into a label, which `kubectl rollout undo` leaves alone while it rewinds the annotations.

    Its parts stand for the workload, the names of its inputs, and their digests.
    """
    names = sorted(inputs)
    return f"{digest(uid, length=8)}-{digest(*names, length=8)}-{digest(*map(inputs.__getitem__, names), length=24)}"


def next_marker(last: str, inputs: Mapping[str, str]) -> str:
    """The restart's number, so that each value is new, and the inputs that it was made for."""
    parts = (part for item in sorted(inputs.items()) for part in item)
    return f"{restart_number(last) + 1}-{digest(*parts, length=16)}"


def restart_number(marker: str) -> int:
    match = re.match(r"([0-9]{1,9})-", marker)
    return int(match[1]) if match else 0


def made_for(marker: str, inputs: Mapping[str, str]) -> bool:
    return marker.partition("-")[2] == next_marker("", inputs).partition("-")[2]


def template_digest(workload: KubeObject) -> str:
    """Of the pod template without our marker."""
    template = workload.at("spec", "template")
    metadata = template.get("metadata") or {}
    annotations = {
        key: value for key, value in (metadata.get("annotations") or {}).items() if key != keys.RESTARTED_FOR
    }
    return digest(_spaced([metadata.get("labels"), annotations, template["spec"]]), length=16)
