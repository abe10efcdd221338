"""The last change that Unstale made to each target, and the edit that began it."""

import contextlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from unstale.cluster.client import Cluster, Query
from unstale.contract.dating import DataWrite, data_writers, last_data_write
from unstale.formats.values import parse_time
from unstale.model import marks
from unstale.model.errors import ClusterError
from unstale.model.kinds import DATA_KINDS, EVENT
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Outcome, Reason, Trail
from unstale.model.refs import Ref
from unstale.status.documents import ref_fields

if TYPE_CHECKING:
    # `unstale watch` needs `Origin` for its messages, and none of the engine.
    from unstale.status.survey import Survey

# An Event is dated when its request ends, and by another clock than the write.
_SLACK = timedelta(minutes=2)
# Unstale follows an edit within this time, even from a cold start.
_PROMPT = timedelta(seconds=15)


class _Edit(NamedTuple):
    time: str
    managers: set[str]


class Origin(Struct, frozen=True):
    edited: Ref
    time: str
    # Empty if it is not known who made the edit.
    manager: str
    # What Unstale wrote on the way from there, in that order.
    through: tuple[Ref, ...] = ()

    def fields(self) -> Json:
        way = [ref_fields(ref) for ref in self.through]
        return {"object": ref_fields(self.edited), "time": self.time, "manager": self.manager, "through": way}

    def __str__(self) -> str:
        by = f" by {self.manager}" if self.manager else ""
        way = f", through {', then '.join(map(str, self.through))}" if self.through else ""
        return f"it began with an edit of {self.edited}{by} at {self.time}{way}"


def origin_of(survey: "Survey", trail: Trail, before: str, through: tuple[Ref, ...] = ()) -> Origin | None:
    """Of a write that was made from these inputs, or None if that cannot be told. Raises ClusterError.

    Removing a key or an object leaves no trace, so the last edit on record counts only if it can be the cause.
    """
    found = [survey.cluster.get(ref, metadata_only=True) for ref in trail.inputs if ref not in through]
    edits = [(_last_edit(each), each) for each in found if each]
    if not edits or None in found or any(not edit.time or edit.time > before for edit, _ in edits):
        return None
    # Within one second, an edit says more than a creation.
    edit, source = max(
        edits, key=lambda each: (each[0].time, each[0].time > each[1].seniority[0], len(each[1].writes))
    )
    manager, *rivals = edit.managers
    if marks.FIELD_MANAGER not in edit.managers:
        is_second_write = (
            trail.is_first and edit.time == trail.after == source.seniority[0] and len(source.writes) > 1
        )
        is_prompt = not through or parse_time(before) - parse_time(edit.time) <= _PROMPT
        is_cause = is_prompt and (edit.time > trail.after or is_second_write)
        return Origin(source.ref, edit.time, "" if rivals else manager, through) if is_cause else None
    if rivals:
        # The chain may begin here or further up.
        return None
    above = dict.fromkeys(ref for outcome in survey.writers_of(source.ref) for ref in outcome.inputs)
    return origin_of(survey, replace(trail, inputs=tuple(above)), edit.time, (source.ref, *through))


def _last_edit(found: KubeObject) -> _Edit:
    """Of the data or the spec. Managed fields count whole seconds, so several managers may have made it."""
    if found.ref.kind in DATA_KINDS:
        entries, write = data_writers(found), last_data_write(found)
    else:
        entries = [each for each in found.writes if dig(each, "fieldsV1", "f:spec") is not None]
        write = DataWrite(max((each.get("time") or "" for each in entries), default=found.seniority[0]))
    latest = [each for each in entries if each.get("time") == write.time]
    managers = {each.get("manager") or "" for each in [*filter(_owns_a_value, latest)] or latest}
    return _Edit(write.time, managers or {write.manager})


def _owns_a_value(entry: Json) -> bool:
    """The creator keeps the map itself, as ".", when others have overwritten all that was in it."""
    return any(part.keys() - {"."} for name, part in entry["fieldsV1"].items() if name != "f:metadata")


class Change(Struct, frozen=True):
    time: str
    # Both are empty once the Event has expired.
    reason: str = ""
    message: str = ""
    # For a restart: the edit that began it, unless a later one has covered the trace.
    origin: Origin | None = None

    def fields(self) -> Json:
        origin = {"origin": self.origin.fields()} if self.origin else {}
        return {"time": self.time, "reason": self.reason, "message": self.message, **origin}


def last_changes(survey: "Survey", outcomes: Iterable[Outcome]) -> dict[Ref, Change]:
    """History is an extra, so what cannot be read is left out."""
    trails = {each.target: each.trail for each in outcomes if each.target and each.function}
    sharing = survey.sharing_reads()
    changes = survey.pool.each(lambda item: _traced_change(sharing, *item), trails.items())
    return {ref: change for ref, change in zip(trails, changes, strict=True) if change}


def _traced_change(survey: "Survey", ref: Ref, trail: Trail | None) -> Change | None:
    change = None
    with contextlib.suppress(ClusterError):
        found = survey.cluster.get(ref, metadata_only=True)
        change = _last_change(survey.cluster, found) if found else None
        if change and trail and change.reason in (Reason.RESTARTED, ""):
            return replace(change, origin=origin_of(survey, trail, change.time))
    return change


def _last_change(cluster: Cluster, found: KubeObject) -> Change | None:
    told = None
    with contextlib.suppress(ClusterError):
        told = _last_event(cluster, found)
    written = found.our_last_write
    if told and not (
        written and datetime.fromisoformat(written) - datetime.fromisoformat(told.time) > _SLACK
    ):
        return told
    return Change(written) if written else None


def _last_event(cluster: Cluster, found: KubeObject) -> Change | None:
    fields = f"involvedObject.uid={found.uid},type=Normal,source={marks.FIELD_MANAGER}"
    listed = cluster.list(Query(EVENT, found.ref.namespace or "default", fields=fields))
    events = [each for each in listed if each.at("lastTimestamp")]
    if not events:
        return None
    # A restart says more than the bookkeeping that follows it.
    last = max(
        events,
        key=lambda each: (
            each.at("reason") not in (Reason.ROLLOUT_FINISHED, Reason.ROLLOUT_FOLLOWED),
            each.at("lastTimestamp"),
            len(each.version),
            each.version,
        ),
    )
    return Change(last.at("lastTimestamp"), last.at("reason") or "", last.at("message") or "")
