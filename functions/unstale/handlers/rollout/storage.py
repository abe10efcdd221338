"""Where a workload's record is kept.

Usually on the workload, so that one write makes a restart and records it. An operator may remove whatever others
put on its workloads, so their records are in a ledger. There a restart is noted before it is made, and counts once
the workload shows its time. The workload still gets a copy, for `unstale watch`, until that has vanished a few times.
"""

from datetime import datetime, timedelta
from functools import partial
from typing import NotRequired, TypedDict

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.inputs import or_none
from unstale.contract.ledger import NAME_PREFIX, Edit, Ledger
from unstale.contract.ownership import parse_ref
from unstale.contract.plans import Refusal, due_annotation, poll_label
from unstale.contract.view import METADATA, Reader
from unstale.formats.kind_names import TEMPLATE_ANNOTATIONS
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.kinds import Trigger, Workload, adapt
from unstale.handlers.rollout.record import Record, inputs_id, parse_record
from unstale.model.digests import digest
from unstale.model.errors import Denied
from unstale.model.kinds import CONFIG_MAP
from unstale.model.marks import MANAGED
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

MAX_COPIES = 3
# Each namespace has ledgers of its own, so none can crowd out another. Stored as JSON inside JSON, the records of
# one take about a quarter more than this.
SHARDS, MAX_BYTES = 16, 700_000
_PREFIX = "records-"
_SECOND = timedelta(seconds=1)
_NOTE_LASTS = timedelta(minutes=1)


class _Entry(TypedDict):
    uid: str
    record: str
    # The record as it will be after the restart that is about to be made.
    next: NotRequired[str]
    # The versions of the workload on which the copy was missing.
    bare: NotRequired[list[str]]


# Where an earlier release kept them all. An entry moves out when its workload is next looked at.
_UNSHARDED = Ledger("records", dict[str, _Entry])


def _ledger_of(ref: Ref) -> Ledger:
    shard = int(digest(str(ref), length=8), 16) % SHARDS
    return Ledger(f"{_PREFIX}{digest(ref.namespace, length=16)}-{shard}", _UNSHARDED.shape)


class Storage(Struct, frozen=True):
    """The stored text of one workload's record, and how to replace it."""

    workload: Workload
    text: str | None
    # In the ledger: its entry, and the restart that is noted there and that the workload does not show yet.
    entry: Json
    noted: Record | None

    @classmethod
    def read(cls, view: Reader, workload: Workload) -> "Storage":
        found = workload.found
        ledgers = (_ledger_of(found.ref), _UNSHARDED) if workload.has_operator else ()
        entry: Json = next(filter(None, (view.ledger(each).get(str(found.ref)) for each in ledgers)), {})
        entry = entry if entry.get("uid") == found.uid else {}
        noted = or_none(partial(parse_record, found, entry.get("next")))
        path = view.policy.listed_workloads.get(found.ref.kind, TEMPLATE_ANNOTATIONS)
        stamps = (
            Trigger.RESTARTED_AT.on(found),
            Trigger.RESTART_AT.on(found),
            found.at(*path, keys.RESTARTED_AT),
        )
        if noted and noted.stamp and noted.stamp in stamps:
            return cls(workload, entry["next"], entry, None)
        return cls(workload, entry.get("record", found.annotations.get(keys.INPUTS)), entry, noted)

    def time_for_restart(self, now: datetime, inputs: dict[str, str], stored: Record | None) -> str:
        """The same for each attempt at one restart, and later than that of any other."""
        noted, ours = (
            parse_time(each.stamp) if each and each.stamp else None for each in (self.noted, stored)
        )
        if self.noted and noted and self.noted.inputs == inputs and now - noted < _NOTE_LASTS:
            return self.noted.stamp
        # A time that someone has set far ahead must not put our restart off.
        earlier = [
            each for each in (noted, ours, self.workload.last_stamp) if each and each < now + _NOTE_LASTS
        ]
        return format_time(max([now, *(each + _SECOND for each in earlier)]))

    def store(
        self,
        record: Record,
        text: str,
        due: datetime | None,
        poll: datetime | None = None,
        *,
        restarts: bool = False,
    ) -> tuple[Json, list[Edit]]:
        """The metadata for the workload, and the edits if a ledger keeps the record."""
        metadata = {
            "labels": {keys.INPUTS_ID: inputs_id(record.uid, record.inputs), **poll_label(poll)},
            "annotations": {keys.INPUTS: text, **due_annotation(due)},
        }
        if not self.workload.has_operator:
            return metadata, []
        found, bare = self.workload.found, self.entry.get("bare", [])
        if found.ref.kind.is_foreign:
            # Some operators copy their object's labels to the pods, and replace them whenever one changes.
            metadata["labels"] = {}
        has_copy = keys.INPUTS in found.annotations and (
            keys.INPUTS_ID in found.labels or not metadata["labels"]
        )
        if not has_copy and found.version not in bare and len(bare) <= MAX_COPIES:
            bare = [*bare, found.version]
        entry = {"uid": found.uid, "record": text, "bare": bare}
        if restarts:
            entry |= {"record": self.text or text, "next": text}
        return metadata if len(bare) <= MAX_COPIES else {"labels": {}, "annotations": {}}, keeping(
            found.ref, entry
        )


def stored_record(view: Reader, found: KubeObject) -> Record | None:
    """None if there is none, or it is damaged."""
    return or_none(partial(parse_record, found, Storage.read(view, adapt(found)).text))


def keeping(ref: Ref, entry: Json | None) -> list[Edit]:
    return [
        Edit(_ledger_of(ref), partial(_with_entry, ref, entry)),
        Edit(_UNSHARDED, partial(_with_entry, ref, None)),
    ]


def ledgers(view: Reader) -> list[tuple[KubeObject, list[Ref]]]:
    """Each with the workloads in it."""
    prefix, result = _UNSHARDED.ref(view.policy.home).name, []
    for found in view.list(CONFIG_MAP, view.policy.home, f"{MANAGED}=ledger", METADATA):
        if found.ref.name.startswith(prefix):
            try:
                entries = view.ledger(replace(_UNSHARDED, name=found.ref.name.removeprefix(NAME_PREFIX)))
            except Denied:
                # The workloads that need a damaged one report it.
                continue
            result.append(
                (
                    found,
                    [
                        ref
                        for name in entries
                        if (ref := or_none(partial(parse_ref, name, view.policy.listed_workloads)))
                    ],
                )
            )
    return result


def _with_entry(ref: Ref, entry: Json | None, entries: Json) -> Json:
    if entries.get(str(ref)) == entry:
        return entries
    others = {name: each for name, each in entries.items() if name != str(ref)}
    if entry and len(str(others)) + len(str(entry)) > MAX_BYTES:
        raise Refusal(
            ref,
            Reason.TOO_LARGE,
            "its operator owns it, and its namespace's ledger has no room for its record",
        )
    return others | ({str(ref): entry} if entry else {})
