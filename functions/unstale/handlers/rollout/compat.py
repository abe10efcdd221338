"""Chooses between our own label and the annotations of Reloader and Wave. Ours always wins."""

from collections.abc import Collection, Iterator

from unstale.contract.annotations import is_true
from unstale.contract.handler import Peer
from unstale.contract.inputs import or_none
from unstale.contract.policy import Policy
from unstale.contract.view import Finder
from unstale.formats.pod_templates import template_uses
from unstale.formats.values import parse_bool
from unstale.handlers.rollout import keys, reloader, wave
from unstale.handlers.rollout.request import RolloutRequest, tuned
from unstale.model.errors import BadValue
from unstale.model.kinds import KNATIVE_SERVICE, WORKLOAD_KINDS
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

_OVERRULED = (
    f"beside the label {keys.ROLLOUT}, Reloader's and Wave's annotations have no effect; "
    f"move what they say to {keys.ALSO}, {keys.EXCEPT} and {keys.SETTLE}, and remove them"
)


def rollout_request(workload: KubeObject, policy: Policy) -> RolloutRequest | None:
    return workload.once(("rollout request", policy.compat), lambda: _request(workload, policy.compat))


def _request(workload: KubeObject, compat: Collection[str]) -> RolloutRequest | None:
    theirs = reloader.request(workload) if "reloader" in compat else None
    if "wave" in compat:
        theirs = wave.request(workload, theirs)
    if keys.ROLLOUT not in workload.labels:
        return tuned(workload, theirs) if theirs else None
    try:
        if not parse_bool(workload.labels[keys.ROLLOUT]):
            return None
    except BadValue as error:
        raise BadValue(f"label {keys.ROLLOUT}: {error}") from None
    uses = template_uses(workload)
    return tuned(workload, RolloutRequest(uses, required=uses, warnings=(_OVERRULED,) if theirs else ()))


def workload_selector(policy: Policy) -> str:
    """A peer's workloads opt in by annotation, on which the API server cannot select."""
    return "" if {"reloader", "wave"} & set(policy.compat) else keys.ROLLOUT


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

    return Peer(name, name, overlap, is_asked_by)


PEERS = (_peer("reloader"), _peer("wave"))
