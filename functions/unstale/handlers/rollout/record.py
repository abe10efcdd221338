"""What Unstale remembers about a workload: the format of the annotation `unstale.dev/inputs`."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from unstale.contract.plans import Refusal
from unstale.formats.values import parse_time
from unstale.handlers.rollout import keys
from unstale.model.digests import digest
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason

# Each version adds fields. Version 1 also has other digests of templates, which `comparison.py` converts.
VERSION = 3
MAX_TICKET_LENGTH = 64
_NUMBERED = re.compile(r"([0-9]{1,9})-")


class Phase(StrEnum):
    """Where the last restart has got to. `phases.py` has what leads from each to the next."""

    AT_REST = "at rest"
    ROLLING = "rolling"
    STUCK = "stuck"
    BAKING = "baking"
    PROBATION = "on probation"
    LOST = "lost"
    RECOVERING = "recovering"


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    # The workload's own UID, so that a copy of its manifest starts with a baseline of its own.
    uid: str = ""
    # The digest of each input as the pods have it, and the ID of the key under which Secrets were digested.
    inputs: dict[str, str] = {}
    key: str = ""
    # The digests of the inputs that rule themselves out for now, and may start to count with any write.
    idle: dict[str, str] = {}
    # For each input that was recorded without a restart of ours: when it was last written. Only pods that started
    # later are known to have it. Where that cannot be told, this is the time of recording, followed by `?`.
    written: dict[str, str] = {}
    # The digest of the template when we last looked; kept only where an edit of it can stand in for a restart.
    template: str = ""
    # The digest of a template that someone rolled back to.
    undone: str = ""

    # The last restart: the template's `restarted-for`, or the time that was written instead, and the template's digest.
    marker: str = ""
    stamp: str = ""
    restarted: str = ""
    # When it was made, and the version of each input that caused it.
    at: str = ""
    cause: dict[str, str] = {}
    # The version of the source in another namespace that the change came from, if it did.
    change: str = ""
    # When its inputs had last been written, and the same for the restart or the baseline before it.
    edited: str = ""
    before: str = ""
    # How many restarts in a row before it were followed by a change at once, and whether it was too.
    streak: int = 0
    chased: bool = False
    # The number of the revision before it, on kinds that may stay on an old one.
    revision: int = 0
    # Whether it has been made a second time, after someone undid it.
    repeated: bool = False

    # While a restart waits: since when, for which changed inputs, and its ticket in the queue.
    since: str = ""
    seen: str = ""
    ticket: str = ""

    # While a rollout is followed: its generation, the furthest that it has come, and the ticket of its slot.
    generation: int = 0
    progress: int = 0
    place: str = ""
    # Since when all its pods have been available.
    ready: str = ""
    # How many those were.
    pods: int = 0
    # When it counts as stuck or, once it is ready, as baked.
    deadline: str = ""
    # The phase in which it failed, stuck or lost, and for how many seconds its pods had been up.
    failed: str = ""
    lasted: int = 0

    # In audit mode: since when, how many restarts were due, how many of those others made, and the last one counted.
    audited: str = ""
    audit_due: int = 0
    audit_made: int = 0
    audit_seen: str = ""

    # On a CronJob: the Job that is to start, and its UID once it exists.
    job: str = ""
    job_uid: str = ""
    last_job: str = ""

    # That in which it was stored.
    version: int = msgspec.field(default=VERSION, name="v")

    @property
    def phase(self) -> Phase:
        if not (self.generation or self.deadline):
            return Phase.AT_REST
        if self.failed == Phase.LOST:
            return Phase.RECOVERING if self.ready else Phase.LOST
        if self.ready:
            return Phase.BAKING if self.deadline else Phase.PROBATION
        return Phase.STUCK if self.failed else Phase.ROLLING

    @property
    def followed(self) -> bool:
        return self.phase != Phase.AT_REST

    @property
    def unfinished(self) -> bool:
        return self.phase not in (Phase.AT_REST, Phase.PROBATION)

    def not_waiting(self) -> "Record":
        return replace(self, since="", seen="", ticket="") if self.since or self.seen or self.ticket else self

    def not_rolling(self) -> "Record":
        return replace(
            self, generation=0, progress=0, place="", ready="", pods=0, deadline="", failed="", lasted=0
        )

    def render(self) -> str:
        present = {name: value for name, value in asdict(self).items() if value and name != "version"}
        return msgspec.json.encode({"v": VERSION, **present}, order="sorted").decode()


class _AnyVersion(Struct):
    v: Annotated[int, msgspec.Meta(ge=1)]


def read_record(workload: KubeObject) -> Record | None:
    """That in the workload's own annotation."""
    return parse_record(workload, workload.annotations.get(keys.INPUTS))


def parse_record(workload: KubeObject, text: str | None) -> Record | None:
    """None at first sight. Raises BadValue if the text was damaged."""
    return None if text is None else workload.once(("record", text), lambda: _parsed(workload, text))


def _parsed(workload: KubeObject, text: str) -> Record | None:
    try:
        if msgspec.json.decode(text, type=_AnyVersion).v > VERSION:
            raise Refusal(
                workload.ref, Reason.LATER_RELEASE, f"annotation {keys.INPUTS}: written by a later release"
            )
        record = msgspec.json.decode(text, type=Record)
        if len(record.ticket + record.place) > MAX_TICKET_LENGTH or (record.ticket and record.place):
            raise ValueError
        for moment in filter(
            None, (record.since, record.deadline, record.stamp, record.at, record.ready, record.audited)
        ):
            if not 2000 < parse_time(moment).year < 3000:
                raise ValueError
    except (ValueError, RecursionError):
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
    match = _NUMBERED.match(marker)
    return int(match[1]) if match else 0


def made_for(marker: str, inputs: Mapping[str, str]) -> bool:
    return marker.partition("-")[2] == next_marker("", inputs).partition("-")[2]
