"""Kubernetes Events, on the object that a person would look at."""

import logging
from datetime import datetime

from unstale.cluster.client import Cluster
from unstale.formats.values import format_time
from unstale.logs import log
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.errors import ClusterError, Conflict
from unstale.model.kinds import EVENT
from unstale.model.names import is_dns_subdomain
from unstale.model.outcomes import Notice
from unstale.model.refs import Ref

MAX_MESSAGE_LENGTH = 1000


def record_event(cluster: Cluster, notice: Notice, uid: str, occasion: str, now: datetime) -> bool:
    """The same notice on the same occasion is one Event, whose time moves on. False if it was not stored."""
    about = notice.about
    suffix = digest(str(about), uid, notice.reason, notice.message, occasion, length=16)
    # Kubernetes keeps the Events of cluster-scoped objects in `default`.
    prefix = about.name[:200].rstrip(".-") if is_dns_subdomain(about.name) else str(about.kind)
    ref = Ref(EVENT, about.namespace or "default", f"{prefix}.{suffix}")
    involved = {"apiVersion": about.kind.api_version, "kind": about.kind.name, "name": about.name}
    moment = format_time(now.replace(microsecond=0))
    event = {
        "involvedObject": {**involved, "namespace": about.namespace, "uid": uid},
        "type": "Warning" if notice.warning else "Normal",
        "reason": notice.reason,
        "message": notice.message[:MAX_MESSAGE_LENGTH],
        "source": {"component": marks.FIELD_MANAGER},
        "reportingComponent": marks.FIELD_MANAGER,
        "firstTimestamp": moment,
        "lastTimestamp": moment,
        "count": 1,
    }
    try:
        try:
            cluster.create(ref, event)
        except Conflict:
            cluster.patch_unguarded(ref, {"lastTimestamp": moment})
    except ClusterError as error:
        # The log line stands in for it; an Event is not worth reconciling again.
        log(logging.INFO, "an Event was not recorded", about=str(about), cause=str(error))
        return False
    return True
