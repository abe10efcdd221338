"""The ledger `rollouts`: the queue for the slots under `max-rollouts`, and the rollouts that have failed.

Under a cap, the ledger only ever follows what is already stored on a workload. A workload first records a ticket, is
then queued and given a slot, restarts, records that it has finished, and only then leaves. Whichever replica stops
wherever, no slot is given away while its rollout can still run.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, NotRequired, TypedDict

import msgspec

from unstale.contract.ledger import Edit, Ledger
from unstale.contract.ownership import parse_ref
from unstale.contract.plans import NO_TARGET, Plan
from unstale.contract.view import METADATA, Reader
from unstale.formats.values import parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.comparison import MAX_CAUSES
from unstale.handlers.rollout.kinds import adapt
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.storage import stored_record
from unstale.model.errors import Denied
from unstale.model.kinds import WORKLOAD_KINDS
from unstale.model.objects import Json
from unstale.model.refs import Ref

# A slot that is not taken up in this time, say by a workload that has been paused, goes to the next.
TIME_TO_START = timedelta(minutes=2)
# In its last seconds a slot is not taken up any more, so that the restart cannot land after it has gone to another.
LAST_CALL = timedelta(seconds=45)
# Only its workload can tell whether a rollout has got on. One that says nothing for this long is given up.
SILENCE = timedelta(minutes=10)
# A tenant decides how long its rollouts take. So they hold up other namespaces only for this long after each step
# of progress, and for this long in all, besides the policy's `bake`.
SHARED_PER_STEP, SHARED_IN_ALL = timedelta(minutes=10), timedelta(hours=1)
# These keep the ledger small, whatever one namespace does. A workload that finds no room asks again in each sweep.
MAX_PER_NAMESPACE = 200
MAX_WAITING = 1500
MAX_STUCK = 200
# Beside the inputs of a failed rollout, the key for the version of the source behind them.
_CHANGE = "change"
_NEVER = 2**36
_Time = Annotated[float, msgspec.Meta(ge=0, le=2**37)]


class Slot(TypedDict):
    ticket: str
    until: _Time
    # Once its rollout has started: what caused it, when it started, and until when it counts for other namespaces.
    cause: NotRequired[dict[str, str]]
    since: NotRequired[_Time]
    shared: NotRequired[_Time]


@dataclass
class Queue:
    """The entries of the ledger."""

    # Workloads and their tickets, in the order of their arrival.
    waiting: list[Annotated[list[str], msgspec.Meta(min_length=2, max_length=2)]] = field(
        default_factory=list
    )
    # The slots, under their stored name.
    places: dict[str, Slot] = field(default_factory=dict)
    # For each workload whose rollout is stuck or has lost its pods: the version of each input that caused it.
    stuck: dict[str, dict[str, str]] = field(default_factory=dict)
    # The namespaces that were given a slot, the most recent last.
    turns: list[str] = field(default_factory=list)

    def names(self) -> list[str]:
        return [*self.places, *self.stuck, *(name for name, _ in self.waiting)]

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

    def next_expiry(self, now: datetime) -> datetime | None:
        """When time alone may next free a slot, with no word from its workload."""
        started = [slot for slot in self.places.values() if "cause" in slot]
        times = [
            *map(_shared, self.places.values()),
            *(each["until"] + SILENCE.total_seconds() for each in started),
        ]
        soonest = min((time for time in times if now.timestamp() < time < _NEVER), default=None)
        return datetime.fromtimestamp(soonest, UTC) if soonest else None

    def next_in_turn(self) -> str | None:
        return self._first_in_turn(self.waiting)[0] if self.waiting else None

    def stuck_on(self, workload: Ref, versions: Mapping[str, str]) -> str | None:
        """Another workload whose rollout is stuck on one of these very versions. Inputs are a namespace's own."""
        for name, cause in self.stuck.items():
            neighbour = name != str(workload) and _namespace(name) == workload.namespace
            if neighbour and cause.items() & versions.items():
                return name
        return None

    def failed_on(self, change: str) -> set[str]:
        """The namespaces in which a rollout has failed on this version of a source."""
        return {_namespace(name) for name, cause in self.stuck.items() if cause.get(_CHANGE) == change}

    def follow(self, name: str, record: Record, now: float, bake: timedelta = timedelta()) -> None:
        """`bake` is the policy's."""
        ticket, slot = record.ticket or record.place, self.places.get(name)
        if slot and (slot["ticket"] != ticket or record.failed):
            del self.places[name]
        self.waiting = [each for each in self.waiting if each[0] != name or each[1] == record.ticket]
        deadline = parse_time(record.deadline).timestamp() if record.deadline else _NEVER
        cause = {key[:300]: value[:32] for key, value in list(record.cause.items())[:MAX_CAUSES]}
        if record.failed:
            self._note_stuck(name, cause | ({_CHANGE: record.change[:32]} if record.change else {}))
            return
        if deadline > now or record.ready:
            self.stuck.pop(name, None)
        if record.place and (slot := self.places.get(name)):
            if "cause" not in slot or slot["until"] != deadline:
                since = slot.get("since", int(now))
                step = int(now) + max(SHARED_PER_STEP, bake).total_seconds()
                shared = min(step, since + (SHARED_IN_ALL + bake).total_seconds())
                self.places[name] = Slot(
                    ticket=ticket, until=deadline, cause=cause, since=since, shared=shared
                )
        elif record.ticket and name not in self.places and [name, ticket] not in self.waiting:
            neighbours = sum(_namespace(each) == _namespace(name) for each, _ in self.waiting)
            if neighbours < MAX_PER_NAMESPACE and (len(self.waiting) < MAX_WAITING or not neighbours):
                self.waiting.append([name, ticket])

    def expire(self, name: str, record: Record, before: float) -> None:
        """Takes away the slot of another workload, if it ran out before this time."""
        if (slot := self.places.get(name)) and slot["until"] <= before:
            del self.places[name]
            self._note_stuck(name, {} if record.ready else slot.get("cause", {}))

    def keep_only(self, wanted: Callable[[str], bool]) -> None:
        self.waiting = [each for each in self.waiting if wanted(each[0])]
        self.places = {name: slot for name, slot in self.places.items() if wanted(name)}
        self.stuck = {name: cause for name, cause in self.stuck.items() if wanted(name)}

    def promote(self, cap: int, now: float) -> None:
        overlong = Counter(_namespace(name) for name, slot in self.places.items() if _shared(slot) <= now)
        while (free := cap - len(self.places) + overlong.total()) > 0:
            if not (eligible := [each for each in self.waiting if overlong[_namespace(each[0])] < free]):
                break
            name, ticket = chosen = self._first_in_turn(eligible)
            self.waiting.remove(chosen)
            self.places[name] = {"ticket": ticket, "until": int(now + TIME_TO_START.total_seconds())}
            self.turns = [*(each for each in self.turns if each != _namespace(name)), _namespace(name)]
        active = {_namespace(name) for name in [*self.places, *(name for name, _ in self.waiting)]}
        self.turns = [namespace for namespace in self.turns if namespace in active]

    def _first_in_turn(self, waiting: list[list[str]]) -> list[str]:
        """The first to arrive from the namespace that has gone longest without a slot."""
        last_turn = {namespace: turn for turn, namespace in enumerate(self.turns)}
        return min(waiting, key=lambda each: last_turn.get(_namespace(each[0]), -1))

    def _note_stuck(self, name: str, cause: dict[str, str]) -> None:
        neighbours = sum(_namespace(each) == _namespace(name) for each in self.stuck)
        if cause and (name in self.stuck or (neighbours < MAX_STUCK // 10 and len(self.stuck) < MAX_STUCK)):
            self.stuck[name] = cause


class _StoredQueue(Queue):
    def __post_init__(self) -> None:
        for name in self.names():
            parse_ref(name)


LEDGER = Ledger("rollouts", _StoredQueue)


def keep_up(view: Reader, workload: Ref, record: Record) -> tuple[Queue, Plan]:
    """The queue once it agrees with the workload's record, with that edit and those for whom it changes anything."""
    before, now = Queue.read(entries := view.ledger(LEDGER)), view.now.timestamp()
    overdue = [name for name, slot in before.places.items() if slot["until"] <= now and name != str(workload)]
    silent = {name: last for name in overdue if (last := _last_word(view, name, before.places[name]))}
    edit = Edit(LEDGER, partial(_edit, view, silent, str(workload), record))
    queue = Queue.read(edit.apply(entries))
    wake = _refs(view, [*queue.not_started(), *(name for name in overdue if name in queue.places)])
    # The next in turn keeps the time for the whole queue.
    if (first := queue.next_in_turn()) and first != before.next_in_turn():
        wake += _refs(view, [first])
    if str(workload) in before.stuck.keys() - queue.stuck.keys():
        namespace = "" if _CHANGE in before.stuck[str(workload)] else workload.namespace
        for kind in WORKLOAD_KINDS:
            # Without the right on a kind, nothing of it is held.
            with suppress(Denied):
                wake += (found.ref for found in view.list(kind, namespace, keys.WAITING, METADATA))
    return queue, NO_TARGET.adding(edits=[edit], wake=wake)


def about_to_start(view: Reader) -> list[Ref]:
    return (
        _refs(view, Queue.read(view.ledger(LEDGER)).not_started()) if view.policy[keys.MAX_ROLLOUTS] else []
    )


def everyone(view: Reader) -> list[Ref]:
    """Some of them may have been deleted unnoticed."""
    return _refs(view, Queue.read(view.ledger(LEDGER)).names())


def _last_word(view: Reader, name: str, slot: Slot) -> Record | None:
    """The record of a workload whose slot has run out. None while its status still changes."""
    (ref,) = _refs(view, [name])
    found = view.get(ref, METADATA) if view.policy.covers(ref.namespace) else None
    active = adapt(found).last_status_write if found and "cause" in slot else None
    if active and view.now - active < SILENCE:
        return None
    return (found and stored_record(view, found)) or Record()


def _edit(view: Reader, silent: Mapping[str, Record], name: str, record: Record, entries: Json) -> Json:
    cap, bake, now = view.policy[keys.MAX_ROLLOUTS], view.policy[keys.DEFAULT_BAKE], view.now.timestamp()
    queue = Queue.read(entries)
    for other, stored in silent.items():
        # It may have restarted or got on after all, with the replica dying before it could tell the ledger.
        queue.follow(other, stored, now, bake)
        queue.expire(other, stored, now - SILENCE.total_seconds() if stored.place else now)
    if name in queue.not_started() and not record.place:
        queue.expire(name, record, now)
    queue.follow(name, record, now, bake)
    # A kind that has left the policy is no longer served, so its workloads cannot give their slots back.
    queue.keep_only(lambda each: not _is_unlisted(view, each))
    if view.policy.scope:
        queue.keep_only(lambda each: view.policy.covers(_namespace(each)))
    if cap is None:
        return Queue(stuck=queue.stuck).entries()
    queue.promote(cap, now)
    return queue.entries()


def _is_unlisted(view: Reader, name: str) -> bool:
    kind = name.partition(" ")[0]
    return "." in kind and kind not in map(str, view.policy.workload_kinds)


def _shared(slot: Slot) -> float:
    return slot.get("shared", slot["until"])


def _refs(view: Reader, names: Iterable[str]) -> list[Ref]:
    return [parse_ref(name, view.policy.listed_workloads) for name in names]


def _namespace(name: str) -> str:
    return name.partition(" ")[2].partition("/")[0]
