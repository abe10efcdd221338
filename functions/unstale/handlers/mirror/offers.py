"""Which source may, and wants to, write where."""

from unstale.model.reasons import Reason
from collections.abc import Iterable, Iterator
from functools import partial

from unstale.contract.inputs import or_none
from unstale.contract.plans import Refusal
from unstale.contract.view import METADATA, Finder, Reader, View
from unstale.handlers.mirror import keys
from unstale.handlers.mirror.compat import has_unlabelled_mirrors, is_mirror_source, mirror_offer
from unstale.handlers.mirror.declarations import Offer, accepted_namespaces, copy_name
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import DATA_KINDS, NAMESPACE, SECRET, Kind
from unstale.model.objects import TOKEN_TYPE, KubeObject
from unstale.model.refs import Ref, namespace_ref

# Up to this many named namespaces are read one by one instead of listing all.
FEW_NAMESPACES = 8


def source_label(source: Ref) -> str:
    return digest(str(source))


def all_sources(view: Finder, namespace: str = "") -> Iterator[KubeObject]:
    labels = "" if has_unlabelled_mirrors(view.policy) else keys.MIRROR
    everything = view.scan(DATA_KINDS, namespace, labels, METADATA)
    return (found for found in everything if is_mirror_source(found, view.policy))


def offer_of(view: Reader, source: KubeObject) -> Offer | None:
    """None also for a declaration that makes no sense, which matches nothing."""
    return or_none(partial(mirror_offer, source, view.policy))


def original_offers(view: Reader, kind: Kind, name: str) -> list[Offer]:
    """The offers of copies with this name, oldest first. It leaves out a peer's source that is itself a copy."""
    sources = [*view.list(kind, labels=keys.MIRROR, role=METADATA, where=(copy_name, name))]
    if has_unlabelled_mirrors(view.policy):
        sources += view.list(kind, labels=f"!{keys.MIRROR},!{keys.MIRROR_OF}", name=name, role=METADATA)
    return _oldest_first(offer_of(view, source) for source in sources)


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
        target.kind, labels=f"!{keys.MIRROR},{keys.MIRROR_OF}{siblings}", name=target.name, role=METADATA
    )
    onward = _oldest_first(offer_of(view, each) for each in copies if each.ref != target)
    return _oldest_first([*found, *pushing(view, onward, namespace)])


def pushing(view: Reader, offers: Iterable[Offer], namespace: KubeObject) -> list[Offer]:
    return [
        each for each in offers if each.pushes_to(namespace) and permitted(view, each.source.ref, namespace)
    ]


def _oldest_first(offers: Iterable[Offer | None]) -> list[Offer]:
    return sorted(filter(None, offers), key=lambda each: each.source.seniority)


def consents(namespace: KubeObject, source: Ref) -> bool | None:
    """None if its annotation makes no sense, which neither gives nor withdraws consent."""
    accepted = or_none(partial(accepted_namespaces, namespace))
    return None if accepted is None else accepted.matches(source.namespace)


def permitted(view: Reader, source: Ref, namespace: KubeObject) -> bool:
    own = source.namespace == namespace.ref.name
    return own or keys.may_mirror_anywhere(view.policy, source.namespace) or bool(consents(namespace, source))


def how_to_consent(source: Ref) -> str:
    return (
        f"annotate the receiving Namespace {marks.ACCEPT_FROM}: {source.namespace}, "
        f"or add {source.namespace} to mirror-namespaces in the policy"
    )


def destinations(view: Reader, offer: Offer, within: str = "") -> Iterator[Ref]:
    for namespace in selected(view, offer, within):
        if permitted(view, offer.source.ref, namespace):
            yield Ref(offer.source.ref.kind, namespace.ref.name, offer.name)


def selected(view: Reader, offer: Offer, within: str = "") -> Iterator[KubeObject]:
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
        raise Refusal(source.ref, Reason.NEVER_MIRRORED, "a service-account token is never mirrored")
