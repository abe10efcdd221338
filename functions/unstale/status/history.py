"""The last change that Unstale made to each target: from its Events while they last, else from managed fields."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from unstale.cluster.client import Cluster, Query
from unstale.model import marks
from unstale.model.errors import ClusterError
from unstale.model.kinds import EVENT, WORKLOAD_KINDS
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Outcome
from unstale.model.reasons import Reason
from unstale.model.refs import Ref
from unstale.status.origins import Origin, origin_of
from unstale.status.survey import Survey

# An Event is dated when its request ends, and by another clock than the write.
_SLACK = timedelta(minutes=2)


@dataclass(frozen=True)
class Change:
    time: str
    # Both are empty once the Event has expired.
    reason: str = ""
    message: str = ""
    # For a restart: the edit that began it, unless a later one has covered the trace.
    origin: Origin | None = None

    def fields(self) -> Json:
        origin = {"origin": self.origin.fields()} if self.origin else {}
        return {"time": self.time, "reason": self.reason, "message": self.message, **origin}


def last_changes(survey: Survey, outcomes: Iterable[Outcome]) -> dict[Ref, Change]:
    """History is an extra, so what cannot be read is left out."""
    sources = {each.target: each.sources for each in outcomes if each.target and each.function}
    changes = survey.pool.each(lambda item: _traced_change(survey, *item), sources.items())
    return {ref: change for ref, change in zip(sources, changes, strict=True) if change}


def _traced_change(survey: Survey, ref: Ref, sources: tuple[Ref, ...]) -> Change | None:
    change = None
    with contextlib.suppress(ClusterError):
        found = survey.cluster.get(ref, metadata_only=True)
        change = _last_change(survey.cluster, found) if found else None
        # Once the Event has expired, only the managed fields show that we wrote to more than its metadata.
        ours = (each for each in found.writes if each.get("manager") == marks.FIELD_MANAGER) if found else ()
        restarted = ref.kind in WORKLOAD_KINDS and any(dig(each, "fieldsV1", "f:spec") for each in ours)
        if change and (change.reason == Reason.RESTARTED or (not change.reason and restarted)):
            return replace(change, origin=origin_of(survey, sources, change.time))
    return change


def _last_change(cluster: Cluster, found: KubeObject) -> Change | None:
    told = None
    with contextlib.suppress(ClusterError):
        told = _last_event(cluster, found)
    ours = [each for each in found.writes if each.get("manager") == marks.FIELD_MANAGER]
    written = max((each["time"] for each in ours if each.get("time")), default=None)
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
