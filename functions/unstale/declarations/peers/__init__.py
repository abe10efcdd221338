"""The one edge at which labels and annotations, ours or a peer's, become declarations. Ours always win."""

from unstale.declarations.mirror import Acceptance, Offer, native_acceptance, native_offer
from unstale.declarations.peers import reflector, reloader, wave
from unstale.declarations.policy import Policy
from unstale.declarations.rollout import RolloutRequest, template_uses, tuned
from unstale.formats.values import parse_bool
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject

_OVERRULED = (
    f"beside the label {marks.ROLLOUT}, Reloader's and Wave's annotations have no effect; "
    f"move what they say to {marks.ALSO}, {marks.EXCEPT} and {marks.SETTLE}, and remove them"
)


def rollout_request(workload: KubeObject, policy: Policy) -> RolloutRequest | None:
    return workload.once(("rollout request", policy.compat), lambda: _rollout_request(workload, policy))


def _rollout_request(workload: KubeObject, policy: Policy) -> RolloutRequest | None:
    theirs = reloader.request(workload) if "reloader" in policy.compat else None
    if "wave" in policy.compat:
        theirs = wave.request(workload, theirs)
    if marks.ROLLOUT not in workload.labels:
        return tuned(workload, theirs) if theirs else None
    try:
        if not parse_bool(workload.labels[marks.ROLLOUT]):
            return None
    except BadValue as error:
        raise BadValue(f"label {marks.ROLLOUT}: {error}") from None
    uses = template_uses(workload)
    return tuned(workload, RolloutRequest(uses, required=uses, warnings=(_OVERRULED,) if theirs else ()))


def workload_selector(policy: Policy) -> str:
    """A peer's workloads opt in by annotation, on which the API server cannot select."""
    return "" if {"reloader", "wave"} & set(policy.compat) else marks.ROLLOUT


def mirror_offer(source: KubeObject, policy: Policy) -> Offer | None:
    if marks.MIRROR in source.labels:
        return native_offer(source)
    return reflector.offer(source) if has_unlabelled_mirrors(policy) else None


def is_mirror_source(found: KubeObject, policy: Policy) -> bool:
    """Also if its declaration makes no sense."""
    return marks.MIRROR in found.labels or (has_unlabelled_mirrors(policy) and reflector.is_source(found))


def mirror_acceptance(found: KubeObject, policy: Policy) -> Acceptance:
    if marks.ACCEPT_FROM in found.annotations or not has_unlabelled_mirrors(policy):
        return native_acceptance(found)
    return reflector.acceptance(found)


def has_unlabelled_mirrors(policy: Policy) -> bool:
    return reflector.NAME in policy.compat
