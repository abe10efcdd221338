"""The kinds that the policy's `workload-kinds` lists. Nothing is known of their status, so their pods tell all."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from unstale.contract.dating import last_data_write
from unstale.contract.inputs import or_none
from unstale.contract.plans import Refusal
from unstale.contract.view import EVIDENCE, Reader
from unstale.formats.kind_names import TEMPLATE_ANNOTATIONS
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.kinds import (
    NO_PROGRESS,
    Listed,
    Progress,
    Trigger,
    nested,
    number,
    owner_of,
    time_in,
)
from unstale.handlers.rollout.pods import API_ACCESS, Pod, pods_in
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.storage import stored_record
from unstale.model.errors import Denied
from unstale.model.kinds import KINDS, REPLICA_SET, Kind
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

MAX_OWNERS = 5
# The usual names, under `spec`, for the number of its pods.
_COUNTS = ("replicas", "instances", "size")


class WithPods(Listed):
    """It is shown to the rest of the function in a Deployment's shape, with the stamp and the inputs in a template."""

    def __init__(self, found: KubeObject, path: tuple[str, ...], pods: Sequence[Pod], record: Record) -> None:
        self._path, self._record, self.pods = path, record, pods
        self.reads_through_pods = path != TEMPLATE_ANNOTATIONS
        if self.reads_through_pods:
            stamp = {keys.RESTARTED_AT: found.at(*path, keys.RESTARTED_AT)}
            template = {"metadata": {"annotations": stamp}, "spec": _joined(pods)}
            spec = (found.at("spec") or {}) | {"template": template}
            found = KubeObject(found.ref, found.body | {"spec": spec})
        super().__init__(found)

    @property
    def template(self) -> Json:
        """Of an operator's own spec, only the stamp is known to replace pods."""
        return {**super().template, **({"spec": {}} if self.reads_through_pods else {})}

    def fields(self, trigger: Trigger, value: str) -> Json:
        return nested((*self._path, keys.RESTARTED_AT), value)

    def is_old(self, pod: Pod) -> bool:
        """By its start alone, since an operator may put the new stamp on a pod that it leaves running."""
        return pod.started < max(self._record.stamp, self._record.edited)

    def missed(self, source: KubeObject | None, key: str | None) -> bool:
        """Whether a running pod read this input before its last write."""
        if source is None:
            return False
        readings = (each for pod in self.pods if pod.running for each in pod.readings)
        written = last_data_write(source, key).time
        return any(each.use.input == source.ref and each.started < written for each in readings)

    @property
    def wanted_pods(self) -> int:
        counts = (self.found.at("spec", name) for name in _COUNTS)
        declared = next((each for each in counts if isinstance(each, int)), int(self._record.followed))
        return max(number(declared), sum(not pod.found.terminating for pod in self.pods))

    def progress(self, old_revision: int = 0) -> Progress:
        available = sum(pod.is_ready and not self.is_old(pod) for pod in self.pods)
        # A stamp in the metadata makes no new generation.
        observed = self.generation + 1
        return Progress(observed, any(map(self.is_old, self.pods)), self.wanted_pods, available, available)

    @property
    def why_pods_stay(self) -> None:
        return None

    @property
    def why_stuck(self) -> str:
        old = [pod.found for pod in self.pods if self.is_old(pod)]
        if old and all(pod.annotations.get(keys.RESTARTED_AT) == self._record.stamp for pod in old):
            return "its operator has put the restart's annotation on its pods in place, and has not restarted them"
        return NO_PROGRESS

    @property
    def last_progress(self) -> datetime | None:
        return time_in(max((pod.created for pod in self.pods if not self.is_old(pod)), default=None))

    @property
    def finished_at(self) -> None:
        return None

    @property
    def available_since(self) -> None:
        return None


def with_pods(view: Reader, found: KubeObject) -> WithPods:
    path, unread = view.policy.listed_workloads[found.ref.kind], list[Kind]()
    if path == TEMPLATE_ANNOTATIONS and not found.at("spec", "template", "spec"):
        cause = (
            "it has no pod template at spec.template; name its annotations in workload-kinds, as KIND=PATH"
        )
        raise Refusal(found.ref, Reason.NO_TEMPLATE, cause)
    pods = [
        pod
        for pod in pods_in(view, found.ref.namespace)
        if pod.is_lasting and found.ref in owners_above(view, pod.found, unread)
    ]
    record = stored_record(view, found) or Record()
    if unread and not (pods or record.followed):
        cause = f"it may own its pods through {unread[0].resource}, which Unstale may not read"
        raise Refusal(found.ref, Reason.NO_TEMPLATE, f"{cause}; list that kind in workload-kinds too")
    return WithPods(found, path, pods, record)


def owners_above(view: Reader, found: KubeObject, unread: list[Kind] | None = None) -> Iterator[Ref]:
    """Its owner, that one's owner, and so on. A kind that may not be read ends the line, and goes into `unread`."""
    for _ in range(MAX_OWNERS):
        if (ref := _owner(view, found)) is None:
            return
        yield ref
        try:
            # One list serves all the pods of the namespace.
            above = view.list(ref.kind, ref.namespace, role=EVIDENCE, where=(_ref_of, ref))
        except Denied:
            above = []
            if unread is not None:
                unread.append(ref.kind)
        if not above:
            return
        found = above[0]


def _ref_of(found: KubeObject) -> Ref:
    return found.ref


def _owner(view: Reader, found: KubeObject) -> Ref | None:
    owners = found.at("metadata", "ownerReferences") or ()
    if (owner := max(owners, key=lambda each: bool(each.get("controller")), default=None)) is None:
        return None
    group, _, version = owner["apiVersion"].rpartition("/")
    if (group, owner["kind"]) == (REPLICA_SET.group, REPLICA_SET.name):
        # Its name tells the Deployment, which saves the right to read it.
        return owner_of(found)
    known = (
        each
        for each in (*view.policy.workload_kinds, *KINDS)
        if (each.group, each.name) == (group, owner["kind"])
    )
    kind = next(known, None) or view.find_kind(group, owner["kind"], version)
    return or_none(lambda: Ref(kind, found.ref.namespace, owner["name"])) if kind else None


def _joined(pods: Sequence[Pod]) -> Json:
    """One spec that reads all that the pods read. Volumes of one name may differ between pods."""
    spec: Json = {"containers": [], "volumes": []}
    for pod in pods:
        own, prefix = pod.found.at("spec"), f"{pod.found.ref.name}/"

        def renamed(entries: list[Json] | None, prefix: str = prefix) -> list[Json]:
            kept = (each for each in entries or () if not each["name"].startswith(API_ACCESS))
            return [each | {"name": prefix + each["name"]} for each in kept]

        spec["volumes"] += renamed(own.get("volumes"))
        for container in (*(own.get("initContainers") or ()), *own["containers"]):
            spec["containers"].append(container | {"volumeMounts": renamed(dig(container, "volumeMounts"))})
    return spec
