"""What one destination should hold: a copy of ours, an object that accepts a source, or nothing."""

from collections.abc import Mapping

from unstale.contract.inputs import or_none, refusing
from unstale.contract.ownership import Mark, mark_metadata, name_taken, own_mark
from unstale.contract.plans import Delete, Plan, Put, Refusal, data_fields, orphaned
from unstale.contract.view import View
from unstale.declarations.mirror import Acceptance, Offer
from unstale.declarations.peers import mirror_acceptance, mirror_offer
from unstale.formats.values import parse_bool
from unstale.handlers.mirror import offers
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.errors import BadValue
from unstale.model.kinds import SECRET
from unstale.model.objects import DATA_FIELDS, Json, KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

NAME = "mirror"
# The API server refuses a Secret of these types unless it has one of these sets of keys.
_KEYS_FOR_TYPE = {
    "kubernetes.io/tls": [{"tls.crt", "tls.key"}],
    "kubernetes.io/dockerconfigjson": [{".dockerconfigjson"}],
    "kubernetes.io/dockercfg": [{".dockercfg"}],
    "kubernetes.io/basic-auth": [{"username"}, {"password"}],
    "kubernetes.io/ssh-auth": [{"ssh-privatekey"}],
}


def source_label(source: Ref) -> str:
    return digest(str(source))


def derive(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    mark = own_mark(existing, NAME)
    with refusing(ref):
        accepted = mirror_acceptance(existing, view.policy) if existing and not mark else Acceptance()
    candidates = offers.offers_for(view, ref)
    if not candidates and not mark and not accepted.sources:
        return _release(existing)
    namespace = view.metadata(namespace_ref(ref.namespace))
    if namespace is None or namespace.terminating:
        return None
    pushing = [
        each
        for each in candidates
        if each.pushes_to(namespace) and offers.permitted(view, each.source.ref, namespace)
    ]
    if existing and accepted.sources:
        return _follow(view, existing, namespace, accepted, pushing)
    if mark and mark.declared_by not in [each.source.ref for each in pushing]:
        _hold_for_bad_declaration(view, ref, namespace, mark.declared_by)
    if not pushing:
        return _unwanted(view, namespace, mark) if mark else _release(existing)
    winner, *losers = pushing
    for loser in losers:
        view.warn(loser.source.ref, "NameTaken", f"an older source already has its copy at {ref}")
    view.declared_by(winner.source)
    if existing and not mark:
        view.derives_from(winner.source)
        raise name_taken(
            ref, f"to keep it in step, annotate it {marks.ACCEPT_FROM}: {winner.source.ref.path}"
        )
    return _copy(view, ref, namespace, winner, mark)


def _copy(view: View, ref: Ref, namespace: KubeObject, offer: Offer, mark: Mark | None) -> Plan:
    source, data = _content(view, offer)
    labels = {key: source.labels[key] for key in offer.labels if key in source.labels}
    notes = mark.notes if mark else {}
    consents = offers.consents(namespace, source.ref)
    metadata = mark_metadata(
        NAME,
        ref,
        source.ref,
        prune=offer.prune,
        consent=bool(notes.get("consent")) if consents is None else consents,
        peer=offer.peer,
        labels=",".join(labels),
    )
    dropped = dict.fromkeys(filter(None, str(notes.get("labels", "")).split(",")))
    metadata["labels"] = {
        **dropped,
        **labels,
        **metadata["labels"],
        marks.MIRROR_OF: source_label(source.ref),
    }
    fields = {"metadata": metadata, **data_fields(ref.kind, data)}
    if ref.kind == SECRET:
        fields["type"] = _type_for(source, data)
    existing = view.get(ref)
    # When only the mark changes, as on taking over from a peer, nothing was stale.
    routine = (
        existing is not None
        and (existing.data, existing.at("type")) == (data, fields.get("type"))
        and all(existing.labels.get(key) == labels.get(key) for key in {*labels, *dropped})
    )
    return Plan(
        Put("Mirrored", f"it follows {source.ref}", fields, DATA_FIELDS, {}, recreate=True, routine=routine)
    )


def _type_for(source: KubeObject, data: Mapping[str, bytes]) -> str | None:
    type: str | None = source.at("type")
    return type if any(keys <= data.keys() for keys in _KEYS_FOR_TYPE.get(type or "", [set()])) else "Opaque"


def _content(view: View, offer: Offer) -> tuple[KubeObject, Mapping[str, bytes]]:
    source = view.content_of(offer.source)
    offers.check_mirrorable(source)
    view.wait_for_upstream([source.ref])
    if offer.keys is None:
        return source, source.data
    if missing := sorted(set(offer.keys.values()) - set(source.data)):
        raise Refusal(source.ref, "SourceMissing", f"key {missing[0]}: it does not exist")
    return source, {ours: source.data[theirs] for ours, theirs in offer.keys.items()}


def _follow(
    view: View, existing: KubeObject, namespace: KubeObject, accepted: Acceptance, pushing: list[Offer]
) -> Plan:
    """For an object that someone else made. It is never deleted."""
    offer = next((each for each in pushing if each.source.ref in accepted.sources), None)
    if offer and accepted.adopt:
        return _copy(view, existing.ref, namespace, offer, None)
    lent = (_lent(view, source, namespace) for source in accepted.sources if source != existing.ref)
    if (offer := offer or next(filter(None, lent), None)) is None:
        return _not_offered(view, existing.ref, accepted.sources[0])
    source, data = _content(view, offer)
    if existing.at("type") not in (source.at("type"), _type_for(source, data)):
        types = f"it has the type {existing.at('type')} and its source {source.at('type')}"
        message = f"{types}; make it again with the source's type"
        view.warn(existing.ref, "WrongType", message)
    written_before = existing.annotations.get(marks.MIRRORED_KEYS, "").split(",")
    content: dict[str, bytes | None] = {**dict.fromkeys(filter(None, written_before)), **data}
    metadata: Json = {
        "labels": {marks.MIRROR_OF: source_label(source.ref)},
        "annotations": {marks.MIRRORED_KEYS: None if accepted.whole else ",".join(sorted(data))},
    }
    same = (
        existing.data == data
        if accepted.whole
        else all(existing.data.get(k) == v for k, v in content.items())
    )
    fields = {"metadata": metadata, **data_fields(source.ref.kind, content)}
    return Plan(
        Put(
            "Mirrored",
            f"it follows {source.ref}",
            fields,
            DATA_FIELDS if accepted.whole else (),
            routine=same,
        )
    )


def _not_offered(view: View, ref: Ref, wanted: Ref) -> Plan:
    """One message for every cause, so that it does not tell what exists in another namespace."""
    message = (
        f"{wanted} is not mirrored here. Have it select this namespace, and {offers.how_to_consent(wanted)}"
    )
    view.warn(ref, "NotOffered", message)
    # By this label the source finds the object, whatever its name, once it does offer itself.
    fields = {"metadata": {"labels": {marks.MIRROR_OF: source_label(wanted)}}}
    return Plan(
        Put("MirrorAwaited", f"it waits for {wanted}", fields, routine=True),
        State.REFUSED,
        "NotOffered",
        message,
    )


def _lent(view: View, ref: Ref, namespace: KubeObject) -> Offer | None:
    if not view.policy.covers(ref.namespace) or not offers.permitted(view, ref, namespace):
        return None
    source = view.metadata(ref)
    offer = offers.offer_of(view, source) if source else None
    return offer if offer and offer.lends_to and offer.lends_to(namespace) else None


def _release(existing: KubeObject | None) -> Plan | None:
    """Takes our bookkeeping off an object that no longer accepts a source."""
    if existing is None or marks.MIRROR_OF not in existing.labels or marks.MANAGED in existing.labels:
        return None
    metadata = {"labels": {marks.MIRROR_OF: None}, "annotations": {marks.MIRRORED_KEYS: None}}
    return Plan(Put("MirrorReleased", "it no longer follows a source", {"metadata": metadata}, routine=True))


def _unwanted(view: View, namespace: KubeObject, mark: Mark) -> Plan:
    """A copy that no source may write any more. The mark can be forged, so the answer tells little about the source."""
    ref = mark.declared_by
    if mark.notes.get("consent") and offers.consents(namespace, ref) is False:
        return Plan(Delete("MirrorRemoved", f"its namespace no longer accepts copies from {ref.namespace}"))
    left = orphaned(f"it no longer follows {ref}; delete it, or remove the label {marks.MANAGED} to keep it")
    peer = mark.notes.get("peer")
    if not view.policy.covers(ref.namespace) or not offers.permitted(view, ref, namespace):
        return left
    source = view.metadata(ref)
    if source:
        view.derives_from(source)
    offer = offers.offer_of(view, source) if source else None
    if offer:
        prune = offer.prune
    elif peer and peer not in view.policy.compat:
        prune = False
    else:
        said = source.annotations.get(marks.PRUNE, "true") if source else "true"
        prune = bool(or_none(lambda: parse_bool(said)))
    if not (prune and mark.notes.get("prune")):
        return left
    return Plan(Delete("MirrorRemoved", f"{ref} no longer asks for this copy, and had {marks.PRUNE}"))


def _hold_for_bad_declaration(view: View, ref: Ref, namespace: KubeObject, owner: Ref) -> None:
    """A mistake in the source's annotations neither prunes its copy nor hands it to another source."""
    if not view.policy.covers(owner.namespace) or not offers.permitted(view, owner, namespace):
        return
    if source := view.metadata(owner):
        try:
            mirror_offer(source, view.policy)
        except BadValue:
            view.derives_from(source)
            raise Refusal(
                ref, "BadSource", f"the annotations of {owner} do not parse; it stays as it is"
            ) from None
