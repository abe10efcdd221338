"""`max-rollouts`: the queue for the few slots in which rollouts may run, kept in the ledger.

The ledger only ever follows what is already stored on a workload. A workload first records a ticket, is then queued
and given a slot, restarts, records that it has finished, and only then leaves. Whichever replica stops wherever,
no slot is given away while its rollout can still run.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, NotRequired, TypedDict

import msgspec

from unstale.contract.inputs import or_none
from unstale.contract.ledger import Ledger
from unstale.contract.ownership import parse_ref
from unstale.contract.view import METADATA, Reader, View
from unstale.formats.values import parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.compat import workload_selector
from unstale.handlers.rollout.progress import MAX_ROLLOUT_TIME
from unstale.handlers.rollout.record import Record, read_record
from unstale.model.kinds import WORKLOAD_KINDS
from unstale.model.objects import Json
from unstale.model.refs import Ref

# A slot that is not taken up in this time, say by a workload that has been paused, goes to the next.
TIME_TO_START = timedelta(minutes=2)
# In its last seconds a slot is not taken up any more, so that the restart cannot land after it has gone to another.
LAST_CALL = timedelta(seconds=45)
# These keep the ledger small, whatever one namespace does. A workload that finds no room asks again when it is due.
MAX_PER_NAMESPACE = 200
MAX_WAITING = 1500
MAX_STUCK = 200
MAX_CAUSES = 5


class Slot(TypedDict):
    ticket: str
    until: Annotated[float, msgspec.Meta(ge=0, le=2**37)]
    cause: NotRequired[dict[str, str]]


@dataclass
class Queue:
    """The entries of the ledger."""

    # Workloads and their tickets, in the order of their arrival.
    waiting: list[Annotated[list[str], msgspec.Meta(min_length=2, max_length=2)]] = field(
        default_factory=list
    )
    # The slots, under their stored name. For each workload: its ticket, when it loses the slot,
    # and once it has started, what caused the rollout.
    places: dict[str, Slot] = field(default_factory=dict)
    # For each workload whose rollout ran out of time: the version of each input that caused it.
    stuck: dict[str, dict[str, str]] = field(default_factory=dict)
    # The namespaces that were given a slot, the most recent last.
    turns: list[str] = field(default_factory=list)

    def workloads(self) -> list[Ref]:
        return [parse_ref(name) for name in [*self.places, *self.stuck, *(name for name, _ in self.waiting)]]

    @classmethod
    def read(cls, entries: Json) -> "Queue":
        blank = cls()
        return cls(**{name: entries.get(name, empty).copy() for name, empty in vars(blank).items()})

    def entries(self) -> Json:
        return {name: value for name, value in vars(self).items() if value}

    def has_slot(self, workload: Ref, ticket: str, now: datetime) -> bool:
        slot = self.not_started().get(str(workload))
        return bool(slot and slot["ticket"] == ticket and slot["until"] > (now + LAST_CALL).timestamp())

    def not_started(self) -> dict[str, Slot]:
        return {name: slot for name, slot in self.places.items() if "cause" not in slot}

    def next_expiry(self, now: datetime) -> datetime:
        soonest = min((slot["until"] for slot in self.places.values()), default=0)
        return datetime.fromtimestamp(soonest, UTC) if soonest > now.timestamp() else now + TIME_TO_START

    def stuck_on(self, workload: Ref, versions: Mapping[str, str]) -> str | None:
        """Another workload whose rollout is stuck on one of these very versions. Inputs are a namespace's own."""
        for name, cause in self.stuck.items():
            neighbour = name != str(workload) and _namespace(name) == workload.namespace
            if neighbour and cause.items() & versions.items():
                return name
        return None

    def follow(self, name: str, record: Record, now: float) -> None:
        ticket, slot = record.ticket or record.place, self.places.get(name)
        if slot and slot["ticket"] != ticket:
            del self.places[name]
        self.waiting = [each for each in self.waiting if each[0] != name or each[1] == record.ticket]
        deadline = parse_time(record.deadline).timestamp() if record.deadline else None
        cause = {key[:300]: value[:32] for key, value in list(record.cause.items())[:MAX_CAUSES]}
        if deadline is not None and deadline <= now:
            self.places.pop(name, None)
            self._note_stuck(name, cause)
            return
        self.stuck.pop(name, None)
        if deadline is not None and (slot := self.places.get(name)):
            # Set once, and bounded here, since the workload's owner can edit the record.
            until = (
                slot["until"] if "cause" in slot else min(deadline, now + MAX_ROLLOUT_TIME.total_seconds())
            )
            self.places[name] = {"ticket": ticket, "until": until, "cause": cause}
        elif record.ticket and name not in self.places and [name, ticket] not in self.waiting:
            neighbours = sum(_namespace(each) == _namespace(name) for each, _ in self.waiting)
            if neighbours < MAX_PER_NAMESPACE and (len(self.waiting) < MAX_WAITING or not neighbours):
                self.waiting.append([name, ticket])

    def expire(self, now: float) -> None:
        for name, slot in list(self.places.items()):
            if slot["until"] <= now:
                del self.places[name]
                self._note_stuck(name, slot.get("cause", {}))

    def promote(self, cap: int, now: float) -> None:
        while self.waiting and len(self.places) < cap:
            name, ticket = chosen = self._next_in_turn()
            self.waiting.remove(chosen)
            self.places[name] = {"ticket": ticket, "until": int(now + TIME_TO_START.total_seconds())}
            self.turns = [*(each for each in self.turns if each != _namespace(name)), _namespace(name)]
        active = {_namespace(name) for name in [*self.places, *(name for name, _ in self.waiting)]}
        self.turns = [namespace for namespace in self.turns if namespace in active]

    def _next_in_turn(self) -> list[str]:
        """The first to arrive from the namespace that has gone longest without a slot."""
        last_turn = {namespace: turn for turn, namespace in enumerate(self.turns)}
        return min(self.waiting, key=lambda each: last_turn.get(_namespace(each[0]), -1))

    def _note_stuck(self, name: str, cause: dict[str, str]) -> None:
        neighbours = sum(_namespace(each) == _namespace(name) for each in self.stuck)
        if cause and (name in self.stuck or (neighbours < MAX_STUCK // 10 and len(self.stuck) < MAX_STUCK)):
            self.stuck[name] = cause


class _StoredQueue(Queue):
    def __post_init__(self) -> None:
        self.workloads()


LEDGER = Ledger("rollouts", _StoredQueue)


def keep_up(view: View, workload: Ref, stored: Record) -> Queue | None:
    """Has the ledger agree with the workload's stored record. None if there is no cap."""
    cap = view.policy[keys.MAX_ROLLOUTS]
    if cap is None:
        return None
    before, now = Queue.read(view.ledger(LEDGER)), view.now.timestamp()
    # Such a workload may have restarted after all, with the replica dying before it could tell the ledger.
    overdue = {
        name: _stored(view, name) for name, slot in before.not_started().items() if slot["until"] <= now
    }
    queue = Queue.read(view.ledger(LEDGER, partial(_edit, overdue, str(workload), stored, cap, now)))
    view.wake(_not_started(queue))
    if str(workload) in before.stuck.keys() - queue.stuck.keys():
        for kind in WORKLOAD_KINDS:
            held = view.list(kind, workload.namespace, workload_selector(view.policy), METADATA)
            view.wake(found.ref for found in held)
    return queue


def about_to_start(view: Reader) -> list[Ref]:
    return _not_started(Queue.read(view.ledger(LEDGER))) if view.policy[keys.MAX_ROLLOUTS] else []


def everyone(view: Reader) -> list[Ref]:
    """Some of them may have been deleted unnoticed."""
    return Queue.read(view.ledger(LEDGER) if view.policy[keys.MAX_ROLLOUTS] else {}).workloads()


def _stored(view: View, name: str) -> Record:
    workload = view.get(parse_ref(name), METADATA)
    return (workload and or_none(partial(read_record, workload))) or Record()


def _edit(
    overdue: Mapping[str, Record], name: str, record: Record, cap: int, now: float, entries: Json
) -> Json:
    queue = Queue.read(entries)
    for other, stored in overdue.items():
        queue.follow(other, stored, now)
    queue.expire(now)
    queue.follow(name, record, now)
    queue.promote(cap, now)
    return queue.entries()


def _not_started(queue: Queue) -> list[Ref]:
    return [parse_ref(name) for name in queue.not_started()]


def _namespace(name: str) -> str:
    return name.partition(" ")[2].partition("/")[0]
