"""The last change that Unstale made to each target: from its Events while they last, else from managed fields."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from unstale.cluster.client import Cluster, Query
from unstale.model import marks
from unstale.model.errors import ClusterError
from unstale.model.kinds import EVENT
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref
from unstale.status.survey import Survey

# An Event is dated when its request ends, and by another clock than the write.
_SLACK = timedelta(minutes=2)


@dataclass(frozen=True)
class Change:
    time: str
    # Both are empty once the Event has expired.
    reason: str = ""
    message: str = ""


def last_changes(survey: Survey, refs: Iterable[Ref]) -> dict[Ref, Change]:
    targets = list(dict.fromkeys(refs))
    changes = survey.pool.each(lambda ref: _last_change(survey.cluster, ref), targets)
    return {ref: change for ref, change in zip(targets, changes, strict=True) if change}


def _last_change(cluster: Cluster, ref: Ref) -> Change | None:
    """History is an extra, so what cannot be read is left out."""
    found, told = None, None
    with contextlib.suppress(ClusterError):
        found = cluster.get(ref, metadata_only=True)
        told = _last_event(cluster, found) if found else None
    ours = [each for each in found.writes if each.get("manager") == marks.FIELD_MANAGER] if found else []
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
            each.at("reason") != "RolloutFinished",
            each.at("lastTimestamp"),
            len(each.version),
            each.version,
        ),
    )
    return Change(last.at("lastTimestamp"), last.at("reason") or "", last.at("message") or "")
