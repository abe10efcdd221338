"""The workloads and pods of a namespace, and when each pod read what."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

from unstale.cluster.client import Cluster, Query
from unstale.contract.inputs import or_none
from unstale.formats.pod_templates import Use, template_uses
from unstale.handlers.rollout.keys import RESTARTED_FOR
from unstale.model import kinds
from unstale.model.errors import Denied
from unstale.model.kinds import Kind
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import Ref

_RUNNING_OR_ABOUT_TO = "status.phase!=Succeeded,status.phase!=Failed"
_OWNER_LABELS = {
    "serving.knative.dev/service": kinds.KNATIVE_SERVICE,
    "deploymentconfig": kinds.DEPLOYMENT_CONFIG,
}
# A ReplicaSet is named after its owner, with the hash that its pods have in this label.
_HASH_LABELS = {"rollouts-pod-template-hash": kinds.ARGO_ROLLOUT, "pod-template-hash": kinds.DEPLOYMENT}
_DIRECT_OWNERS = {kind.name: kind for kind in (kinds.STATEFUL_SET, kinds.DAEMON_SET)}
# Kubernetes gives every pod this volume, with the cluster's own CA.
_API_ACCESS = "kube-api-access-"
_SHA256_LENGTH = 64


@dataclass(frozen=True)
class Reading:
    """One container's use of an input. All times here are RFC 3339 in UTC, so they sort as text."""

    use: Use
    # A container that starts again reads its environment and subPath mounts anew.
    started: str
    mounted: bool


@dataclass(frozen=True)
class Pod:
    created: str
    # When its oldest container started, and whether one has.
    started: str
    running: bool
    terminating: bool
    marker: str | None
    # By its own spec, which may be of an older template than its workload's, or have more from a webhook.
    readings: tuple[Reading, ...]
    # Those values of its annotations that may be a chart's checksum of an input.
    checksums: frozenset[str]


@dataclass(frozen=True)
class Consumer:
    """A workload, or a pod that belongs to none."""

    found: KubeObject
    # The object that holds its pod template: itself, or the Deployment in a Rollout's `workloadRef`.
    template_from: KubeObject
    pods: tuple[Pod, ...]

    @property
    def uses(self) -> tuple[Use, ...]:
        declared = or_none(partial(template_uses, self.template_from)) or ()
        return tuple(dict.fromkeys([*declared, *(each.use for pod in self.pods for each in pod.readings)]))

    @property
    def marker(self) -> str | None:
        return (
            str(self.template_from.at("spec", "template", "metadata", "annotations", RESTARTED_FOR) or "")
            or None
        )


def read_consumers(
    cluster: Cluster, namespace: str, only: Collection[Kind] = kinds.WORKLOAD_KINDS
) -> dict[Ref, Consumer]:
    listed = (found for kind in filter(cluster.serves, only) for found in _listed(cluster, kind, namespace))
    workloads = {found.ref: found for found in listed if not _stands_for_another(found)}
    pods: dict[Ref, list[Pod]] = defaultdict(list)
    for found in cluster.list(Query(kinds.POD, namespace, fields=_RUNNING_OR_ABOUT_TO)):
        owner = next((ref for ref in _owners(found) if ref in workloads), found.ref)
        if owner == found.ref:
            workloads[owner] = found.without_content
        pods[owner].append(_pod(found))
    return {
        ref: Consumer(found, workloads.get(template_source(found) or ref, found), tuple(pods[ref]))
        for ref, found in workloads.items()
    }


def _listed(cluster: Cluster, kind: Kind, namespace: str) -> Iterator[KubeObject]:
    """Kubernetes' own roles do not cover other projects' kinds. The pods of those then stand for themselves."""
    try:
        yield from cluster.list(Query(kind, namespace))
    except Denied:
        if not kind.optional:
            raise


def template_source(workload: KubeObject) -> Ref | None:
    """The Deployment from which an Argo Rollout takes its pod template."""
    if workload.at("spec", "workloadRef", "kind") != kinds.DEPLOYMENT.name:
        return None
    name = str(workload.at("spec", "workloadRef", "name"))
    return or_none(partial(Ref, kinds.DEPLOYMENT, workload.ref.namespace, name))


def _pod(found: KubeObject) -> Pod:
    created = found.seniority[0]
    running = _starts(found, "containerStatuses", "running")
    started = min(running.values(), default=created)
    starts = running | {
        name: time
        for state in ("running", "terminated")
        for name, time in _starts(found, "initContainerStatuses", state).items()
    }
    containers = [each for name in ("initContainers", "containers") for each in found.at("spec", name) or ()]
    readings = (
        each for one in containers for each in _readings(found, one, starts.get(one["name"], started))
    )
    return Pod(
        created,
        started,
        bool(running),
        found.terminating,
        found.annotations.get(RESTARTED_FOR),
        tuple(dict.fromkeys(readings)),
        frozenset(value for value in found.annotations.values() if len(value) == _SHA256_LENGTH),
    )


def _starts(pod: KubeObject, field: str, state: str) -> dict[str, str]:
    statuses = pod.at("status", field) or ()
    return {each["name"]: time for each in statuses if (time := dig(each, "state", state, "startedAt"))}


def _readings(pod: KubeObject, container: Json, started: str) -> Iterator[Reading]:
    mounts = [
        each for each in container.get("volumeMounts") or () if not each["name"].startswith(_API_ACCESS)
    ]
    names = {each["name"] for each in mounts}
    volumes = [each for each in pod.at("spec", "volumes") or () if each["name"] in names]
    for mounted, spec in (
        (False, {"containers": [container]}),
        (True, {"containers": [{"volumeMounts": mounts}], "volumes": volumes}),
    ):
        uses = template_uses(KubeObject(pod.ref, {"spec": spec}))
        yield from (Reading(use, started, mounted) for use in uses)


def _owners(pod: KubeObject) -> Iterator[Ref | None]:
    """By ownership and not by selector, since a canary's pods match the main workload's selector too."""
    named = [(kind, pod.labels[label]) for label, kind in _OWNER_LABELS.items() if label in pod.labels]
    for owner in pod.at("metadata", "ownerReferences") or ():
        if owner["kind"] in _DIRECT_OWNERS:
            named.append((_DIRECT_OWNERS[owner["kind"]], owner["name"]))
        elif owner["kind"] == kinds.REPLICA_SET.name:
            name = owner["name"].rpartition("-")[0]
            named += [(kind, name) for label, kind in _HASH_LABELS.items() if label in pod.labels]
    for kind, name in named:
        yield or_none(partial(Ref, kind, pod.ref.namespace, name))


def _stands_for_another(workload: KubeObject) -> bool:
    """Knative makes a Deployment for each Revision of its Service."""
    return workload.ref.kind == kinds.DEPLOYMENT and "serving.knative.dev/service" in workload.labels
