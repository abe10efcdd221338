"""The workloads and pods of a namespace, and whether pods may hold older values than their inputs have."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from unstale.cluster.client import Cluster, Query
from unstale.contract.inputs import or_none
from unstale.formats.pod_templates import Use, template_uses
from unstale.formats.words import counted, some
from unstale.handlers.rollout.keys import RESTARTED_FOR
from unstale.handlers.rollout.record import read_record
from unstale.model import kinds, marks
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref

_RUNNING_OR_ABOUT_TO = "status.phase!=Succeeded,status.phase!=Failed"
_OWNER_LABELS = {
    "serving.knative.dev/service": kinds.KNATIVE_SERVICE,
    "deploymentconfig": kinds.DEPLOYMENT_CONFIG,
}
# A ReplicaSet is named after its owner, with the hash that its pods have in this label.
_HASH_LABELS = {"rollouts-pod-template-hash": kinds.ARGO_ROLLOUT, "pod-template-hash": kinds.DEPLOYMENT}
_DIRECT_OWNERS = {kind.name: kind for kind in (kinds.STATEFUL_SET, kinds.DAEMON_SET)}


@dataclass(frozen=True)
class Pod:
    # When its oldest container read its environment. All times here are RFC 3339 in UTC, so they sort as text.
    started: str
    marker: str | None
    terminating: bool


@dataclass(frozen=True)
class Consumer:
    """A workload, or a pod that belongs to none."""

    found: KubeObject
    uses: tuple[Use, ...]
    pods: tuple[Pod, ...]

    @property
    def restarted(self) -> bool:
        record = or_none(lambda: read_record(self.found))
        return bool(record and record.restarted)

    @property
    def baseline_taken(self) -> str | None:
        has_record = or_none(lambda: read_record(self.found)) is not None
        ours = [each.get("time") for each in self.found.writes if each.get("manager") == marks.FIELD_MANAGER]
        return max(filter(None, ours), default=None) if has_record else None


class NamespacePods:
    """The consumers of one namespace. Making it, and each call, may raise ClusterError."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._inputs: dict[Ref, KubeObject | None] = {}
        self.consumers = self._read_consumers()

    def _read_consumers(self) -> dict[Ref, Consumer]:
        served = filter(self._cluster.serves, kinds.WORKLOAD_KINDS)
        listed = (found for kind in served for found in self._cluster.list(Query(kind, self._namespace)))
        workloads = {found.ref: found for found in listed if not _stands_for_another(found)}
        uses = {ref: or_none(partial(template_uses, found)) or () for ref, found in workloads.items()}
        pods: dict[Ref, list[Pod]] = defaultdict(list)
        for found in self._cluster.list(Query(kinds.POD, self._namespace, fields=_RUNNING_OR_ABOUT_TO)):
            owner = next((ref for ref in _owners(found) if ref in workloads), found.ref)
            if owner == found.ref:
                workloads[owner] = KubeObject(owner, {"metadata": found.body["metadata"]})
                uses[owner] = template_uses(KubeObject(owner, {"spec": {"template": found.body}}))
            pods[owner].append(_pod(found))
        return {ref: Consumer(found, uses[ref], tuple(pods[ref])) for ref, found in workloads.items()}

    def with_pods(self, outcome: Outcome) -> Outcome:
        """For a workload that is fresh by its status, which leaves out the pods that are shutting down."""
        consumer = self.consumers.get(outcome.target) if outcome.target else None
        if consumer is None:
            return outcome
        marker = consumer.found.at("spec", "template", "metadata", "annotations", RESTARTED_FOR)
        # The user's own edit of the template can take up a change, and then the marker stays the same.
        leaving = consumer.restarted and any(pod.terminating for pod in consumer.pods)
        written = max((self._written(ref) for ref in outcome.sources if leaving), default="")
        old = [
            pod
            for pod in consumer.pods
            if (marker and pod.marker != marker) or (pod.terminating and pod.started <= written)
        ]
        if not old:
            return outcome
        doing = "shutting down" if all(pod.terminating for pod in old) else "there"
        return outcome.becomes(State.WAITING, "OldPods", f"{counted(len(old), 'old pod')} still {doing}")

    def suspicion(self, consumer: Consumer, uses: Iterable[Use]) -> tuple[str, tuple[Ref, ...]] | None:
        """The cause and the inputs, if pods are older than the last write to what they read only at start."""
        if not consumer.pods:
            return None
        oldest, baseline = min(pod.started for pod in consumer.pods), consumer.baseline_taken
        times = [(self._written(use.input, use.key), use.input) for use in uses if use.only_at_start]
        # A change after the baseline shows in the digests, so there is no need to guess.
        later = [(time, ref) for time, ref in times if oldest < time <= (baseline or time)]
        if not later:
            return None
        written, inputs = max(later)[0], tuple(sorted({ref for _, ref in later}))
        count = counted(sum(pod.started < written for pod in consumer.pods), "pod")
        names = some(f"{ref.kind}/{ref.name}" for ref in inputs)
        return f"{count} started before the last write to {names} at {written}", inputs

    def _written(self, ref: Ref, key: str | None = None) -> str:
        if ref not in self._inputs:
            self._inputs[ref] = self._cluster.get(ref, metadata_only=True)
        found = self._inputs[ref]
        return last_data_write(found, key) if found else ""


def last_data_write(found: KubeObject, key: str | None = None) -> str:
    """By the managers that own data, so that someone who only labels the object does not count."""
    owners = [entry.get("time") or "" for entry in found.writes if _owns(entry, key)]
    return str(max([found.seniority[0], *owners]))


def _owns(entry: Json, key: str | None) -> bool:
    fields = (dig(entry, "fieldsV1", name) for name in ("f:data", "f:binaryData", "f:stringData"))
    return any(owned is not None and (key is None or f"f:{key}" in owned) for owned in fields)


def _pod(found: KubeObject) -> Pod:
    # A container that starts again reads its environment and subPath mounts anew.
    starts = [
        dig(each, "state", "running", "startedAt") for each in found.at("status", "containerStatuses") or ()
    ]
    started = min(filter(None, starts), default=found.seniority[0])
    return Pod(started, found.annotations.get(RESTARTED_FOR), found.terminating)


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
