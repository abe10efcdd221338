"""Whether a workload has opted in: by our label, by the annotations of Reloader or Wave, or through its namespace."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from unstale.contract.annotations import is_true
from unstale.contract.handler import Peer
from unstale.contract.inputs import or_none
from unstale.contract.policy import Policy
from unstale.contract.view import Finder
from unstale.formats.pod_templates import bundle_uses
from unstale.formats.values import parse_bool
from unstale.handlers.rollout import keys, losses, reloader, wave
from unstale.handlers.rollout.request import RolloutRequest, for_everything, tuned
from unstale.model.errors import BadValue
from unstale.model.kinds import (
    ARGO_ROLLOUT,
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    JOB,
    KNATIVE_SERVICE,
    NAMESPACE,
    STATEFUL_SET,
    WORKLOAD_KINDS,
)
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

_NAME = "app.kubernetes.io/name"
_OVERRULED = (
    f"beside the label {keys.ROLLOUT}, Reloader's and Wave's annotations have no effect; "
    f"move what they say to {keys.ALSO}, {keys.EXCEPT} and {keys.SETTLE}, and remove them"
)


def rollout_request(
    workload: KubeObject, policy: Policy, namespace: KubeObject | None = None
) -> RolloutRequest | None:
    """None if it has not opted in, by itself or through its namespace."""
    question = "rollout request", policy, namespace and namespace.version
    return workload.once(question, lambda: _request(workload, policy, namespace))


def _request(workload: KubeObject, policy: Policy, namespace: KubeObject | None) -> RolloutRequest | None:
    label = label_on(workload)
    if label is False:
        return None
    covered = label is None and covers(policy, namespace) and not _is_unstale(workload, policy)
    request = reloader.request(workload, auto_all=covered) if "reloader" in policy.compat else None
    if "wave" in policy.compat:
        request = wave.request(workload, request)
    if label or (covered and not request and "reloader" not in policy.compat):
        request = replace(for_everything(workload), warnings=(_OVERRULED,) if request else ())
    elif covered and request:
        request = replace(request, bundles=bundle_uses(workload))
    if request and "reloader" in policy.compat and reloader.in_place(workload):
        request = replace(request, in_place=True)
    return tuned(workload, request, policy, namespace) if request else None


def label_on(found: KubeObject) -> bool | None:
    try:
        return parse_bool(found.labels[keys.ROLLOUT]) if keys.ROLLOUT in found.labels else None
    except BadValue as error:
        where = " (on the Namespace)" if found.ref.kind == NAMESPACE else ""
        raise BadValue(f"label {keys.ROLLOUT}: {error}{where}") from None


def covers(policy: Policy, namespace: KubeObject | None) -> bool:
    """Whether the workloads of this Namespace take part unless they say otherwise."""
    if namespace is None:
        return False
    label = label_on(namespace)
    return policy[keys.NAMESPACES].matches(namespace.ref.name) if label is None else label


def _is_unstale(workload: KubeObject, policy: Policy) -> bool:
    on_pods = workload.at("spec", "template", "metadata", "labels", _NAME)
    return workload.ref.namespace == policy.home and "unstale" in (workload.labels.get(_NAME), on_pods)


def workload_selector(policy: Policy, namespace: KubeObject | None = None) -> str:
    """Finds all that may have opted in. The API server cannot select on a peer's annotations."""
    if {"reloader", "wave"} & set(policy.compat):
        return ""
    return keys.ROLLOUT if or_none(lambda: covers(policy, namespace)) is False else ""


def _peer(name: str) -> Peer:
    def is_asked_by(found: KubeObject) -> bool:
        ask = reloader.request if name == "reloader" else wave.request
        return found.ref.kind in WORKLOAD_KINDS and or_none(lambda: ask(found)) is not None

    def overlap(view: Finder, arguments: Collection[str], opt_in_labels: Collection[str]) -> Iterator[Ref]:
        # Neither peer restarts a Knative Service.
        kinds = [
            kind for kind in WORKLOAD_KINDS if kind != KNATIVE_SERVICE and "rollout" in view.policy.functions
        ]
        for found in view.scan(kinds, labels=keys.ROLLOUT):
            by_flag = name == "reloader" and reloader.covered_by_flag(found, arguments)
            if is_true(found.labels[keys.ROLLOUT]) and (by_flag or is_asked_by(found)):
                yield found.ref

    if name == "wave":
        return Peer(name, name, overlap, is_asked_by, losses.of_wave, wave.KINDS)
    kinds = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET, ARGO_ROLLOUT, CRON_JOB, JOB)
    return Peer(name, name, overlap, is_asked_by, losses.of_reloader, kinds)


PEERS = (_peer("reloader"), _peer("wave"))
