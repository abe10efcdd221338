"""Which source may, and wants to, write where."""

from collections.abc import Iterator
from functools import partial

from unstale.contract.inputs import or_none, refusing
from unstale.contract.plans import Refusal
from unstale.contract.view import METADATA, Finder, Reader, View
from unstale.handlers.mirror import keys
from unstale.handlers.mirror.compat import has_unlabelled_mirrors, is_mirror_source, mirror_offer
from unstale.handlers.mirror.declarations import Offer, accepted_namespaces, copy_name
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, NAMESPACE, SECRET
from unstale.model.objects import TOKEN_TYPE, KubeObject
from unstale.model.refs import Ref, namespace_ref

# Up to this many named namespaces are read one by one instead of listing all.
FEW_NAMESPACES = 8


def all_sources(view: Finder) -> Iterator[KubeObject]:
    labels = "" if has_unlabelled_mirrors(view.policy) else keys.MIRROR
    everything = view.scan(DATA_KINDS, labels=labels, role=METADATA)
    return (found for found in everything if is_mirror_source(found, view.policy))


def offer_of(view: Reader, source: KubeObject) -> Offer | None:
    """None also for a declaration that makes no sense, which matches nothing."""
    return or_none(partial(mirror_offer, source, view.policy))


def offers_for(view: View, target: Ref) -> list[Offer]:
    """The sources whose copies would have this name, oldest first."""
    sources = [
        each
        for each in view.list(target.kind, labels=keys.MIRROR, role=METADATA)
        if copy_name(each) == target.name
    ]
    if has_unlabelled_mirrors(view.policy):
        sources += view.list(target.kind, labels=f"!{keys.MIRROR}", name=target.name, role=METADATA)
    offers = (offer_of(view, source) for source in sorted(sources, key=lambda each: each.seniority))
    return [offer for offer in offers if offer and offer.source.ref != target]


def consents(namespace: KubeObject, source: Ref) -> bool | None:
    """None if its annotation makes no sense, which neither gives nor withdraws consent."""
    accepted = or_none(partial(accepted_namespaces, namespace))
    return None if accepted is None else source.namespace in accepted


def permitted(view: Reader, source: Ref, namespace: KubeObject) -> bool:
    own = source.namespace == namespace.ref.name
    return own or keys.may_mirror_anywhere(view.policy, source.namespace) or bool(consents(namespace, source))


def how_to_consent(source: Ref) -> str:
    return (
        f"annotate the receiving Namespace {marks.ACCEPT_FROM}: {source.namespace}, "
        f"or add {source.namespace} to mirror-namespaces in the policy"
    )


def destinations(view: Reader, source: KubeObject, within: str = "") -> Iterator[Ref]:
    if offer := offer_of(view, source):
        for namespace in _selected(view, offer, within):
            if permitted(view, source.ref, namespace):
                yield Ref(source.ref.kind, namespace.ref.name, offer.name)


def _selected(view: Reader, offer: Offer, within: str = "") -> Iterator[KubeObject]:
    names = (within,) if within else offer.namespaces
    if names is not None and len(names) <= FEW_NAMESPACES:
        found = [view.get(namespace_ref(name), METADATA) for name in names if view.policy.covers(name)]
    else:
        found = list(view.list(NAMESPACE, role=METADATA))
    for namespace in filter(None, found):
        itself = (namespace.ref.name, offer.name) == (offer.source.ref.namespace, offer.source.ref.name)
        if not itself and not namespace.terminating and offer.pushes_to(namespace):
            yield namespace


def check_mirrorable(source: KubeObject) -> None:
    if source.ref.kind == SECRET and source.at("type") == TOKEN_TYPE:
        raise Refusal(source.ref, "NeverMirrored", "a service-account token is never mirrored")


def review(view: View, source: KubeObject) -> None:
    """Raises what the source's owner has to hear. It names no namespace: the owner may not know them."""
    with refusing(source.ref):
        offer = mirror_offer(source, view.policy)
    if offer is None:
        return
    check_mirrorable(source)
    if keys.may_mirror_anywhere(view.policy, source.ref.namespace):
        return
    refusing_namespaces = [each for each in _selected(view, offer) if not permitted(view, source.ref, each)]
    for namespace in refusing_namespaces:
        if consents(namespace, source.ref) is None:
            view.warn(
                namespace.ref, "BadValue", f"annotation {marks.ACCEPT_FROM}: must list names of namespaces"
            )
    if refusing_namespaces:
        cause = f"not every namespace that it selects has consented; {how_to_consent(source.ref)}"
        raise Refusal(source.ref, "NoConsent", cause)
