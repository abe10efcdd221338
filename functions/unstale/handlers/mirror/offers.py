"""Which source may, and wants to, write where."""

from collections.abc import Iterable, Iterator
from functools import partial

from unstale.contract.dependencies import Given, Names
from unstale.contract.inputs import or_none
from unstale.contract.plans import Refusal
from unstale.contract.policy import Policy
from unstale.contract.view import METADATA, Reader, View
from unstale.handlers.mirror import keys, reflector
from unstale.handlers.mirror.declarations import (
    Acceptance,
    Offer,
    accepted_namespaces,
    copy_name,
    native_acceptance,
    native_offer,
)
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import NAMESPACE, SECRET, SERVICE_ACCOUNT, Kind
from unstale.model.objects import TOKEN_TYPE, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref, namespace_ref

# Up to this many named namespaces are read one by one instead of listing all.
FEW_NAMESPACES = 8


def source_label(source: Ref) -> str:
    return digest(str(source))


def mirror_offer(source: KubeObject, policy: Policy) -> Offer | None:
    """Our own declarations always win over Reflector's."""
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


def offer_of(policy: Policy, source: KubeObject) -> Offer | None:
    """None also for a declaration that makes no sense, which matches nothing."""
    return source.once(("offer", policy), lambda: or_none(partial(mirror_offer, source, policy)))


def original_offers(view: Reader, kind: Kind, name: str) -> list[Offer]:
    """The offers of copies with this name, oldest first. It leaves out a peer's source that is itself a copy."""
    sources = [*view.list(kind, labels=keys.MIRROR, role=METADATA, where=(copy_name, name))]
    if has_unlabelled_mirrors(view.policy):
        sources += view.list(
            kind, labels=f"!{keys.MIRROR},!{keys.MIRROR_OF}", fields=f"metadata.name={name}", role=METADATA
        )
    return _oldest_first(offer_of(view.policy, source) for source in sources)


def offers_for(view: View, target: Ref) -> list[Offer]:
    """The offers of copies with this name that may and want to write here, oldest first."""
    found = original_offers(view, target.kind, target.name)
    peers = has_unlabelled_mirrors(view.policy)
    namespace = view.get(namespace_ref(target.namespace), METADATA) if found or peers else None
    if namespace is None:
        return []
    found = pushing(view, [each for each in found if each.source.ref != target], namespace)
    if not peers:
        return found
    # A copy can be a peer's source in turn. The target's siblings are many, and have only the same data to offer.
    siblings = f",{keys.MIRROR_OF}!={source_label(found[0].source.ref)}" if found else ""
    copies = view.list(
        target.kind,
        labels=f"!{keys.MIRROR},{keys.MIRROR_OF}{siblings}",
        fields=f"metadata.name={target.name}",
        role=METADATA,
    )
    onward = _oldest_first(offer_of(view.policy, each) for each in copies if each.ref != target)
    return _oldest_first([*found, *pushing(view, onward, namespace)])


def pushing(view: Reader, offers: Iterable[Offer], namespace: KubeObject) -> list[Offer]:
    return [
        each
        for each in offers
        if each.pushes_to(namespace) and permitted(view.policy, each.source.ref, namespace)
    ]


def _oldest_first(offers: Iterable[Offer | None]) -> list[Offer]:
    return sorted(filter(None, offers), key=lambda each: each.source.seniority)


def consents(namespace: KubeObject, source: Ref) -> bool | None:
    """None if its annotation makes no sense, which neither gives nor withdraws consent."""
    accepted = or_none(partial(accepted_namespaces, namespace))
    return None if accepted is None else accepted.matches(source.namespace)


def permitted(policy: Policy, source: Ref, namespace: KubeObject) -> bool:
    own = source.namespace == namespace.ref.name
    return own or keys.may_mirror_anywhere(policy, source.namespace) or bool(consents(namespace, source))


def how_to_consent(source: Ref) -> str:
    return (
        f"annotate the receiving Namespace {marks.ACCEPT_FROM}: {source.namespace}, "
        f"or add {source.namespace} to mirror-namespaces in the policy"
    )


def selects(offer: Offer, namespace: KubeObject) -> bool:
    itself = (namespace.ref.name, offer.name) == (offer.source.ref.namespace, offer.source.ref.name)
    return not itself and not namespace.terminating and offer.pushes_to(namespace)


def written_in(offer: Offer, namespace: KubeObject) -> list[Ref]:
    accounts = (Ref(SERVICE_ACCOUNT, namespace.ref.name, name) for name in offer.accounts)
    return [Ref(offer.source.ref.kind, namespace.ref.name, offer.name), *accounts]


def destinations(policy: Policy, offer: Offer) -> list[Given]:
    def then(namespace: KubeObject) -> list[Ref]:
        is_wanted = selects(offer, namespace) and permitted(policy, offer.source.ref, namespace)
        return written_in(offer, namespace) if is_wanted else []

    # Whatever has the name of a copy may be in its way.
    copy = Names(offer.source.ref.kind, name=offer.name, test=offer.source.ref.__ne__)
    within = (copy, *(Names(SERVICE_ACCOUNT, name=name) for name in offer.accounts))
    return [Given(each, then, within=within) for each in _candidates(policy, offer)]


def selected(view: Reader, offer: Offer) -> Iterator[KubeObject]:
    for each in _candidates(view.policy, offer):
        found = [view.get(each, METADATA)] if isinstance(each, Ref) else view.list(NAMESPACE, role=METADATA)
        yield from (namespace for namespace in found if namespace and selects(offer, namespace))


def _candidates(policy: Policy, offer: Offer) -> list[Ref | Names]:
    if offer.namespaces is None or len(offer.namespaces) > FEW_NAMESPACES:
        return [Names(NAMESPACE)]
    return [namespace_ref(name) for name in offer.namespaces if policy.covers(name)]


def check_mirrorable(source: KubeObject) -> None:
    if source.ref.kind == SECRET and source.at("type") == TOKEN_TYPE:
        raise Refusal(source.ref, Reason.NEVER_MIRRORED, "a service-account token is never mirrored")
