"""The Secrets Store CSI driver, which lists the versions that it has mounted in each pod.

Each pod fetches from the store when it starts, so a new pod's versions are no change, and with some providers no two
pods have the same. A change is a rotation: the driver has updated the status of a pod that was already running.
The same holds for a synced Secret, which the driver overwrites with the files of each pod in turn.

The record holds `TIME/DIGEST`: the versions that were last dealt with, and when their status was written. Statuses
written before that are left out, since pods are rotated one by one and some always lag behind.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from unstale.contract.view import CONTEXT, View
from unstale.formats.documents import dig_list
from unstale.formats.values import parse_time
from unstale.handlers.rollout.kinds import Workload, number
from unstale.handlers.rollout.pods import pods_in
from unstale.model.errors import Denied
from unstale.model.kinds import PROVIDER_POD_STATUS
from unstale.model.objects import KubeObject, dig

# On the Secrets to which the driver copies what it mounts.
SYNCED = "secrets-store.csi.k8s.io/managed"
_NO_POD = "none"


class _Mount(NamedTuple):
    written: str
    # Above 1 once the driver has updated it for a running pod.
    generation: int
    versions: str
    created: datetime

    @property
    def value(self) -> str:
        return f"{self.written}/{self.versions}"


def mounted_versions(
    view: View, workload: Workload, provider_class: str, recorded: str | None, restarted_at: str
) -> tuple[str, bool]:
    """The value for the record, and whether the pods have it with no restart."""
    mounts = [_mount(view, each) for each in _statuses(view, workload, provider_class)]
    if not mounts:
        return recorded or _NO_POD, False
    if recorded is None:
        return max(mounts).value, False
    since, _, known = recorded.rpartition("/")
    as_started = [each for each in mounts if each.generation <= 1]
    if len(as_started) == len(mounts):
        agree = len({each.versions for each in mounts}) == 1 and mounts[0].versions != known
        return (max(mounts).value, True) if agree and min(mounts).written > since else (recorded, False)
    rotated = [each for each in mounts if each.generation > 1 and each.written >= since]
    last = max(
        rotated, key=lambda each: (each.written, each.generation, each.versions == known), default=None
    )
    if last is None or last.versions == known:
        return recorded, False
    return last.value, _is_being_replaced(last, as_started, restarted_at)


def has_rotated(view: View, namespace: str, since: str) -> bool:
    """Whether anything was rotated in the namespace. A synced Secret does not say which class it comes from."""
    statuses = view.list(PROVIDER_POD_STATUS, namespace, role=CONTEXT)
    return any(each.last_written >= since and _generation(view, each) > 1 for each in statuses)


def _generation(view: View, status: KubeObject) -> int:
    """A new pod of the same name takes the status over, and mounts before it starts."""
    generation = number(status.at("metadata", "generation"))
    owners = {each["uid"] for each in status.at("metadata", "ownerReferences") or ()}
    with suppress(Denied):
        for pod in pods_in(view, status.ref.namespace) if generation > 1 and owners else ():
            if pod.found.uid in owners and (not pod.running or status.last_written <= pod.started):
                return 1
    return generation


def _is_being_replaced(rotated: _Mount, as_started: list[_Mount], restarted_at: str) -> bool:
    """Whether a restart, say for the synced Secret, has already brought pods with these versions."""
    if not restarted_at:
        return False
    # The time of a restart is rounded up.
    restart = parse_time(restarted_at) - timedelta(seconds=1)
    return rotated.created < restart and any(
        each.created >= restart and each.versions == rotated.versions for each in as_started
    )


def _statuses(view: View, workload: Workload, provider_class: str) -> Sequence[KubeObject]:
    """Of the workload's own pods. If no name fits, any pod's status is the best that there is."""
    listed = view.list(PROVIDER_POD_STATUS, workload.ref.namespace, role=CONTEXT)
    of_class = [
        each
        for each in listed
        if each.at("status", "secretProviderClassName") == provider_class and each.at("status", "mounted")
    ]
    return [each for each in of_class if _is_pod_of(workload, str(each.at("status", "podName")))] or of_class


def _is_pod_of(workload: Workload, pod: str) -> bool:
    """By the suffixes that controllers add, so that `web` does not claim the pods of `web-api`."""
    added = pod.removeprefix(workload.ref.name)
    return added.startswith("-") and added.count("-") <= workload.pod_name_parts


def _mount(view: View, status: KubeObject) -> _Mount:
    objects = sorted(
        (str(dig(each, "id")), str(dig(each, "version")))
        for each in dig_list(status.body, "status", "objects")
    )
    # Keyed, since some providers make a version by hashing the value.
    versions = view.secret_digest(status.ref.namespace, *(part for each in objects for part in each))
    return _Mount(
        status.last_written,
        _generation(view, status),
        versions,
        datetime.fromisoformat(status.seniority[0]),
    )
