"""Which source may and wants to write where, and what each of those destinations should hold."""

# Nested functions would otherwise evaluate their annotations at each call.
from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from unstale.contract.dependencies import Given, Names
from unstale.contract.inputs import or_none, refusing
from unstale.contract.ownership import Mark, name_taken, own_mark
from unstale.contract.plans import Delete, Own, Patch, Permit, Plan, Put, Refusal, data_fields, orphaned
from unstale.contract.policy import Policy
from unstale.contract.view import DECLARATION, METADATA, Reader, View
from unstale.formats.secret_types import has_keys_for
from unstale.formats.values import parse_bool
from unstale.handlers.mirror import declarations, keys
from unstale.handlers.mirror.declarations import (
    Acceptance,
    Offer,
    copy_name,
    has_unlabelled_mirrors,
    offer_of,
)
from unstale.handlers.mirror.stages import Content, staged
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.errors import BadValue
from unstale.model.kinds import NAMESPACE, SECRET, SERVICE_ACCOUNT, Kind
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref, namespace_ref

# Up to this many named namespaces are read one by one instead of listing all.
FEW_NAMESPACES = 8


def source_label(source: Ref) -> str:
    return digest(str(source))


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
    accepted = or_none(partial(declarations.accepted_namespaces, namespace))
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


def derive(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    mark = own_mark(existing, keys.NAME)
    with refusing(ref):
        accepted = (
            declarations.mirror_acceptance(existing, view.policy) if existing and not mark else Acceptance()
        )
    offers = [] if accepted.sources else offers_for(view, ref)
    if not offers and not mark and not accepted.sources:
        return _release(existing)
    namespace = view.get(namespace_ref(ref.namespace), METADATA)
    if namespace is None or namespace.terminating:
        return None
    if existing and accepted.sources:
        return _follow(view, existing, namespace, accepted)
    if mark and mark.declared_by not in [each.source.ref for each in offers]:
        _hold_for_bad_declaration(view, ref, namespace, mark.declared_by)
    if mark and not offers:
        return _unwanted(view, namespace, mark)
    winner, *losers = offers
    taken = f"an older source already has its copy at {ref}"
    warnings = [Notice(loser.source.ref, Reason.NAME_TAKEN, taken) for loser in losers]
    view.get(winner.source, DECLARATION)
    if existing and not mark:
        view.get(winner.source)
        raise name_taken(
            ref, f"to keep it in step, annotate it {marks.ACCEPT_FROM}: {winner.source.ref.path}"
        )
    return _copy(view, namespace, winner, existing).adding(*warnings)


def _copy(
    view: View, namespace: KubeObject, offer: Offer, existing: KubeObject | None, *, adopt: bool = False
) -> Plan:
    source, mark = view.get(offer.source), own_mark(existing, keys.NAME)
    view.get(offer.source, DECLARATION)
    content = _content(view, offer, existing, namespace)
    consent = consents(namespace, source.ref)
    if consent is None:
        consent = bool(mark and mark.notes.get("consent"))
    fields = _fields(source, content)
    if source.ref.kind == SECRET:
        fields["type"] = _type_for(source, content.data)
    chosen = {
        "labels": {key: source.labels[key] for key in offer.labels if key in source.labels},
        "annotations": {
            key: source.annotations[key] for key in offer.annotations if key in source.annotations
        },
    }
    notes: dict[str, str | bool] = {"prune": offer.prune, "consent": consent, "peer": offer.peer}
    permits = Permit.CONSENT | (Permit.ADOPTION if adopt else Permit.NONE)
    return replace(
        content.state, change=Own("Mirrored", _follows(source, content), fields, permits, notes, chosen)
    )


def _fields(source: KubeObject, content: Content) -> Json:
    # A source offers the same data to all its copies. Encoded for each, a large Secret would fill the memory.
    data = content.origin.once(
        ("copied data", source.version), lambda: data_fields(source.ref.kind, content.data)
    )
    version = {"annotations": {keys.VERSION: content.version}} if content.version else {}
    return {"metadata": {"labels": {keys.MIRROR_OF: source_label(source.ref)}, **version}, **data}


def _follows(source: KubeObject, content: Content) -> str:
    return (
        f"it follows {source.ref}"
        if content.origin is source
        else f"it has the last good content of {source.ref}"
    )


def _type_for(source: KubeObject, data: Mapping[str, bytes]) -> str | None:
    type: str | None = source.at("type")
    return type if has_keys_for(type or "", data) else "Opaque"


def _content(view: View, offer: Offer, copy: KubeObject | None, namespace: KubeObject) -> Content:
    source = view.get(offer.source)
    check_mirrorable(source)
    view.wait_for_upstream([source.ref])
    if (data := offer.data_from(source.data)) is None:
        missing = min({*(offer.keys or {}).values()} - {*source.data})
        raise Refusal(source.ref, Reason.SOURCE_MISSING, f"key {missing}: it does not exist")
    return staged(view, offer, Content(source, data), copy, namespace.ref.name)


def _follow(view: View, existing: KubeObject, namespace: KubeObject, accepted: Acceptance) -> Plan:
    """For an object that someone else made. It is never deleted."""
    asked = (_permitted_source(view, ref, namespace) for ref in accepted.sources if ref != existing.ref)
    offered = [*filter(None, (offer_of(view.policy, source) for source in asked if source))]
    pushed = [each for each in offered if each.name == existing.ref.name and each.pushes_to(namespace)]
    offer = min(pushed, key=lambda each: each.source.seniority, default=None)
    if offer and accepted.adopt:
        return _copy(view, namespace, offer, existing, adopt=True)
    lent = (each for each in offered if each.lends_to and each.lends_to(namespace))
    if (offer := offer or next(lent, None)) is None:
        return _not_offered(accepted.sources[0])
    source, content = view.get(offer.source), _content(view, offer, existing, namespace)
    permits = Permit.CONSENT | Permit.ADOPTION
    change = Put("Mirrored", _follows(source, content), _fields(source, content), permits, accepted.exclusive)
    if existing.at("type") in (source.at("type"), _type_for(source, content.data)):
        return replace(content.state, change=change)
    types = f"it has the type {existing.at('type')} and its source {source.at('type')}"
    message = f"{types}; make it again with the source's type"
    # The kubelet and most ingress controllers pass over a Secret that lacks the type which they expect.
    if not has_keys_for(source.at("type"), {}):
        return Plan(change, Reason.WRONG_TYPE, message)
    return Plan(change).adding(Notice(existing.ref, Reason.WRONG_TYPE, message))


def _not_offered(wanted: Ref) -> Plan:
    """One message for every cause, so that it does not tell what exists in another namespace."""
    message = f"{wanted} is not mirrored here. Have it select this namespace, and {how_to_consent(wanted)}"
    # By this label the source finds the object, whatever its name, once it does offer itself.
    fields = {"metadata": {"labels": {keys.MIRROR_OF: source_label(wanted)}}}
    return Plan(
        Patch("MirrorAwaited", f"it waits for {wanted}", fields, Permit.ADOPTION),
        Reason.NOT_OFFERED,
        message,
    )


def _permitted_source(view: View, ref: Ref, namespace: KubeObject) -> KubeObject | None:
    may_read = view.policy.covers(ref.namespace) and permitted(view.policy, ref, namespace)
    return view.get(ref, METADATA) if may_read else None


def _release(existing: KubeObject | None) -> Plan | None:
    """Takes our bookkeeping off an object that no longer accepts a source."""
    if existing is None or keys.MIRROR_OF not in existing.labels or marks.MANAGED in existing.labels:
        return None
    metadata = {
        "labels": {keys.MIRROR_OF: None},
        "annotations": {keys.MIRRORED_KEYS: None, keys.VERSION: None},
    }
    return Plan(
        Patch("MirrorReleased", "it no longer follows a source", {"metadata": metadata}), Reason.NO_TARGET
    )


def _unwanted(view: View, namespace: KubeObject, mark: Mark) -> Plan:
    """A copy that no source may write any more. The mark can be forged, so the answer tells little about the source."""
    ref = mark.declared_by
    if mark.notes.get("consent") and consents(namespace, ref) is False:
        return Plan(Delete("MirrorRemoved", f"its namespace no longer accepts copies from {ref.namespace}"))
    left = orphaned(f"it no longer follows {ref}; delete it, or remove the label {marks.MANAGED} to keep it")
    peer = mark.notes.get("peer")
    if not view.policy.covers(ref.namespace) or not permitted(view.policy, ref, namespace):
        return left
    source = view.get(ref, METADATA)
    if source:
        view.get(source)
    offer = offer_of(view.policy, source) if source else None
    if offer:
        prune = offer.prune
    elif peer and peer not in view.policy.compat:
        prune = False
    else:
        said = source.annotations.get(keys.PRUNE, "true") if source else "true"
        prune = bool(or_none(lambda: parse_bool(said)))
    if not (prune and mark.notes.get("prune")):
        return left
    message = f"{ref} no longer asks for this copy, and had {keys.PRUNE}"
    return Plan(Delete("MirrorRemoved", message, None if source else ref))


def _hold_for_bad_declaration(view: View, ref: Ref, namespace: KubeObject, owner: Ref) -> None:
    """A mistake in the source's annotations neither prunes its copy nor hands it to another source."""
    if source := _permitted_source(view, owner, namespace):
        try:
            declarations.mirror_offer(source, view.policy)
        except BadValue:
            view.get(source)
            raise Refusal(
                ref, Reason.BAD_SOURCE, f"the annotations of {owner} do not parse; it stays as it is"
            ) from None
