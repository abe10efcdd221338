"""Chooses between our own declarations and Reflector's. Ours always win."""

from unstale.contract.policy import Policy
from unstale.handlers.mirror import keys, reflector
from unstale.handlers.mirror.declarations import Acceptance, Offer, native_acceptance, native_offer
from unstale.model import marks
from unstale.model.objects import KubeObject


def mirror_offer(source: KubeObject, policy: Policy) -> Offer | None:
    if keys.MIRROR in source.labels:
        return native_offer(source)
    return reflector.offer(source) if has_unlabelled_mirrors(policy) else None


def is_mirror_source(found: KubeObject, policy: Policy) -> bool:
    """Also if its declaration makes no sense."""
    return keys.MIRROR in found.labels or (has_unlabelled_mirrors(policy) and reflector.is_source(found))


def mirror_acceptance(found: KubeObject, policy: Policy) -> Acceptance:
    if marks.ACCEPT_FROM in found.annotations or not has_unlabelled_mirrors(policy):
        return native_acceptance(found)
    return reflector.acceptance(found)


def has_unlabelled_mirrors(policy: Policy) -> bool:
    return reflector.NAME in policy.compat
