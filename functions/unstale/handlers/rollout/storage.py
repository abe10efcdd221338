"""Where a workload's record is kept.

Usually on the workload, so that one write makes a restart and records it. An operator may remove whatever others
put on its workloads, so their records are in a ledger. There a restart is noted before it is made, and counts once
the workload shows its time. The workload still gets a copy, for `unstale watch`, until that has vanished a few times.
"""

from datetime import datetime, timedelta
from functools import partial
from typing import NotRequired, TypedDict

from unstale.contract.inputs import or_none
from unstale.contract.ledger import Ledger
from unstale.contract.ownership import parse_ref
from unstale.contract.plans import Refusal, due_annotation
from unstale.contract.view import Reader
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.record import Record, inputs_id, parse_record
from unstale.handlers.rollout.triggers import Trigger, has_operator, last_stamp
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

MAX_COPIES = 3
# No namespace can fill the ledger, and records that are in it have room to grow. Stored as JSON inside JSON, they take
# about a quarter more than this.
MAX_BYTES, MAX_BYTES_PER_NAMESPACE = 500_000, 70_000
ROOM_TO_GROW = 1.5
_SECOND = timedelta(seconds=1)
_NOTE_LASTS = timedelta(minutes=1)


class _Entry(TypedDict):
    uid: str
    record: str
    # The record as it will be after the restart that is about to be made.
    next: NotRequired[str]
    # The versions of the workload on which the copy was missing.
    bare: NotRequired[list[str]]


LEDGER = Ledger("records", dict[str, _Entry])


class Storage:
    """The stored text of one workload's record, and how to replace it."""

    def __init__(self, view: Reader, workload: KubeObject) -> None:
        self._view = view
        self._workload = workload
        self.in_ledger = has_operator(workload)
        entry = view.ledger(LEDGER).get(str(workload.ref), {}) if self.in_ledger else {}
        self._entry: Json = entry if entry.get("uid") == workload.uid else {}
        self.text: str | None = self._entry.get("record", workload.annotations.get(keys.INPUTS))
        self._noted = or_none(partial(parse_record, workload, self._entry.get("next")))
        stamps = Trigger.RESTARTED_AT.on(workload), Trigger.RESTART_AT.on(workload)
        if self._noted and self._noted.stamp and self._noted.stamp in stamps:
            self.text, self._noted = self._entry["next"], None

    def time_for_restart(self, inputs: dict[str, str], stored: Record | None) -> str:
        """The same for each attempt at one restart, and later than that of any other."""
        now, noted = (
            self._view.now,
            parse_time(self._noted.stamp) if self._noted and self._noted.stamp else None,
        )
        if self._noted and noted and self._noted.inputs == inputs and now - noted < _NOTE_LASTS:
            return self._noted.stamp
        ours = parse_time(stored.stamp) if stored and stored.stamp else None
        # A time that someone has set far ahead must not put our restart off.
        earlier = [
            each for each in (noted, ours, last_stamp(self._workload)) if each and each < now + _NOTE_LASTS
        ]
        return format_time(max([now, *(each + _SECOND for each in earlier)]))

    def store(self, record: Record, text: str, due: datetime | None, *, restarts: bool = False) -> Json:
        """The metadata for the workload. Edits the ledger, where that keeps the record."""
        metadata = {
            "labels": {keys.INPUTS_ID: inputs_id(record.uid, record.inputs)},
            "annotations": {keys.INPUTS: text, **due_annotation(due)},
        }
        if not self.in_ledger:
            return metadata
        workload, bare = self._workload, self._entry.get("bare", [])
        has_copy = keys.INPUTS in workload.annotations and keys.INPUTS_ID in workload.labels
        if not has_copy and workload.version not in bare and len(bare) <= MAX_COPIES:
            bare = [*bare, workload.version]
        entry = {"uid": workload.uid, "record": text, "bare": bare}
        if restarts:
            entry |= {"record": self.text or text, "next": text}
        self._view.ledger(LEDGER, partial(_with_entry, self._view, workload.ref, entry))
        return metadata if len(bare) <= MAX_COPIES else {"labels": {}, "annotations": {}}


def stored_record(view: Reader, workload: KubeObject) -> Record | None:
    """None if there is none, or it is damaged."""
    return or_none(partial(parse_record, workload, Storage(view, workload).text))


def forget(view: Reader, ref: Ref) -> None:
    view.ledger(LEDGER, partial(_with_entry, view, ref, None))


def everyone(view: Reader) -> list[Ref]:
    return [ref for name in view.ledger(LEDGER) if (ref := or_none(partial(parse_ref, name)))]


def within_reach(view: Reader, name: str) -> bool:
    """Whether a workload in a ledger will ever be reconciled again, and so be taken out when it is gone."""
    ref = or_none(partial(parse_ref, name))
    return ref is not None and view.policy.covers(ref.namespace) and view.serves(ref.kind)


def _with_entry(view: Reader, ref: Ref, entry: Json | None, entries: Json) -> Json:
    if entries.get(str(ref)) == entry:
        return entries
    result = {name: each for name, each in entries.items() if name != str(ref) and within_reach(view, name)}
    if entry is None:
        return result
    if len(str(entry)) > len(str(entries.get(str(ref)))):
        sizes = {name: len(str(each)) for name, each in (result | {str(ref): entry}).items()}
        own = sum(size for name, size in sizes.items() if f" {ref.namespace}/" in name)
        room = ROOM_TO_GROW if str(ref) in entries else 1
        if own > MAX_BYTES_PER_NAMESPACE * room or sum(sizes.values()) > MAX_BYTES * room:
            raise Refusal(ref, "TooLarge", "its operator owns it, and the ledger has no room for its record")
    return result | {str(ref): entry}
