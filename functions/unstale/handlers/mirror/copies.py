"""What one destination should hold: a copy of ours, an object that accepts a source, or nothing."""

from collections.abc import Mapping

from unstale.contract.inputs import or_none, refusing
from unstale.contract.ownership import Mark, name_taken, own_mark
from unstale.contract.plans import Delete, Own, Patch, Permit, Plan, Put, Refusal, data_fields, orphaned
from unstale.contract.view import DECLARATION, METADATA, View
from unstale.formats.secret_types import has_keys_for
from unstale.formats.values import parse_bool
from unstale.handlers.mirror import keys, offers
from unstale.handlers.mirror.declarations import Acceptance, Offer
from unstale.handlers.mirror.offers import mirror_acceptance, mirror_offer, source_label
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import SECRET
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref, namespace_ref

NAME = "mirror"


def derive(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    mark = own_mark(existing, NAME)
    with refusing(ref):
        accepted = mirror_acceptance(existing, view.policy) if existing and not mark else Acceptance()
    pushing = [] if accepted.sources else offers.offers_for(view, ref)
    if not pushing and not mark and not accepted.sources:
        return _release(existing)
    namespace = view.get(namespace_ref(ref.namespace), METADATA)
    if namespace is None or namespace.terminating:
        return None
    if existing and accepted.sources:
        return _follow(view, existing, namespace, accepted)
    if mark and mark.declared_by not in [each.source.ref for each in pushing]:
        _hold_for_bad_declaration(view, ref, namespace, mark.declared_by)
    if mark and not pushing:
        return _unwanted(view, namespace, mark)
    winner, *losers = pushing
    taken = f"an older source already has its copy at {ref}"
    warnings = [Notice(loser.source.ref, Reason.NAME_TAKEN, taken) for loser in losers]
    view.get(winner.source, DECLARATION)
    if existing and not mark:
        view.get(winner.source)
        raise name_taken(
            ref, f"to keep it in step, annotate it {marks.ACCEPT_FROM}: {winner.source.ref.path}"
        )
    return _copy(view, namespace, winner, mark).adding(*warnings)


def _copy(view: View, namespace: KubeObject, offer: Offer, mark: Mark | None, *, adopt: bool = False) -> Plan:
    source, data = _content(view, offer)
    view.get(offer.source, DECLARATION)
    consents = offers.consents(namespace, source.ref)
    if consents is None:
        consents = bool(mark and mark.notes.get("consent"))
    fields = _fields(source, data)
    if source.ref.kind == SECRET:
        fields["type"] = _type_for(source, data)
    chosen = {
        "labels": {key: source.labels[key] for key in offer.labels if key in source.labels},
        "annotations": {
            key: source.annotations[key] for key in offer.annotations if key in source.annotations
        },
    }
    notes: dict[str, str | bool] = {"prune": offer.prune, "consent": consents, "peer": offer.peer}
    permits = Permit.CONSENT | (Permit.ADOPTION if adopt else Permit.NONE)
    return Plan(Own("Mirrored", f"it follows {source.ref}", fields, permits, notes, chosen))


def _fields(source: KubeObject, data: Mapping[str, bytes]) -> Json:
    # A source offers the same data to all its copies. Encoded for each, a large Secret would fill the memory.
    content = source.once("copied data", lambda: data_fields(source.ref.kind, data))
    return {"metadata": {"labels": {keys.MIRROR_OF: source_label(source.ref)}}, **content}


def _type_for(source: KubeObject, data: Mapping[str, bytes]) -> str | None:
    type: str | None = source.at("type")
    return type if has_keys_for(type or "", data) else "Opaque"


def _content(view: View, offer: Offer) -> tuple[KubeObject, Mapping[str, bytes]]:
    source = view.get(offer.source)
    offers.check_mirrorable(source)
    view.wait_for_upstream([source.ref])
    if offer.keys is None:
        return source, source.data
    if missing := sorted(set(offer.keys.values()) - set(source.data)):
        raise Refusal(source.ref, Reason.SOURCE_MISSING, f"key {missing[0]}: it does not exist")
    return source, {ours: source.data[theirs] for ours, theirs in offer.keys.items()}


def _follow(view: View, existing: KubeObject, namespace: KubeObject, accepted: Acceptance) -> Plan:
    """For an object that someone else made. It is never deleted."""
    asked = (
        _permitted_offer(view, source, namespace) for source in accepted.sources if source != existing.ref
    )
    offered = list(filter(None, asked))
    pushed = [each for each in offered if each.name == existing.ref.name and each.pushes_to(namespace)]
    offer = min(pushed, key=lambda each: each.source.seniority, default=None)
    if offer and accepted.adopt:
        return _copy(view, namespace, offer, None, adopt=True)
    lent = (each for each in offered if each.lends_to and each.lends_to(namespace))
    if (offer := offer or next(lent, None)) is None:
        return _not_offered(accepted.sources[0])
    source, data = _content(view, offer)
    fields = _fields(source, data)
    permits = Permit.CONSENT | Permit.ADOPTION
    change = Put("Mirrored", f"it follows {source.ref}", fields, permits, accepted.exclusive)
    if existing.at("type") in (source.at("type"), _type_for(source, data)):
        return Plan(change)
    types = f"it has the type {existing.at('type')} and its source {source.at('type')}"
    message = f"{types}; make it again with the source's type"
    # The kubelet and most ingress controllers pass over a Secret that lacks the type which they expect.
    useless = not has_keys_for(source.at("type"), {})
    return (
        Plan(change, Reason.WRONG_TYPE, message)
        if useless
        else Plan(change).adding(Notice(existing.ref, Reason.WRONG_TYPE, message))
    )


def _not_offered(wanted: Ref) -> Plan:
    """One message for every cause, so that it does not tell what exists in another namespace."""
    message = (
        f"{wanted} is not mirrored here. Have it select this namespace, and {offers.how_to_consent(wanted)}"
    )
    # By this label the source finds the object, whatever its name, once it does offer itself.
    fields = {"metadata": {"labels": {keys.MIRROR_OF: source_label(wanted)}}}
    return Plan(
        Patch("MirrorAwaited", f"it waits for {wanted}", fields, Permit.ADOPTION),
        Reason.NOT_OFFERED,
        message,
    )


def _permitted_offer(view: View, ref: Ref, namespace: KubeObject) -> Offer | None:
    if not view.policy.covers(ref.namespace) or not offers.permitted(view.policy, ref, namespace):
        return None
    source = view.get(ref, METADATA)
    return offers.offer_of(view.policy, source) if source else None


def _release(existing: KubeObject | None) -> Plan | None:
    """Takes our bookkeeping off an object that no longer accepts a source."""
    if existing is None or keys.MIRROR_OF not in existing.labels or marks.MANAGED in existing.labels:
        return None
    metadata = {"labels": {keys.MIRROR_OF: None}, "annotations": {keys.MIRRORED_KEYS: None}}
    return Plan(
        Patch("MirrorReleased", "it no longer follows a source", {"metadata": metadata}), Reason.NO_TARGET
    )


def _unwanted(view: View, namespace: KubeObject, mark: Mark) -> Plan:
    """A copy that no source may write any more. The mark can be forged, so the answer tells little about the source."""
    ref = mark.declared_by
    if mark.notes.get("consent") and offers.consents(namespace, ref) is False:
        return Plan(Delete("MirrorRemoved", f"its namespace no longer accepts copies from {ref.namespace}"))
    left = orphaned(f"it no longer follows {ref}; delete it, or remove the label {marks.MANAGED} to keep it")
    peer = mark.notes.get("peer")
    if not view.policy.covers(ref.namespace) or not offers.permitted(view.policy, ref, namespace):
        return left
    source = view.get(ref, METADATA)
    if source:
        view.get(source)
    offer = offers.offer_of(view.policy, source) if source else None
    if offer:
        prune = offer.prune
    elif peer and peer not in view.policy.compat:
        prune = False
    else:
        said = source.annotations.get(keys.PRUNE, "true") if source else "true"
        prune = bool(or_none(lambda: parse_bool(said)))
    if not (prune and mark.notes.get("prune")):
        return left
    return Plan(
        Delete(
            "MirrorRemoved",
            f"{ref} no longer asks for this copy, and had {keys.PRUNE}",
            None if source else ref,
        )
    )


def _hold_for_bad_declaration(view: View, ref: Ref, namespace: KubeObject, owner: Ref) -> None:
    """A mistake in the source's annotations neither prunes its copy nor hands it to another source."""
    if not view.policy.covers(owner.namespace) or not offers.permitted(view.policy, owner, namespace):
        return
    if source := view.get(owner, METADATA):
        try:
            mirror_offer(source, view.policy)
        except BadValue:
            view.get(source)
            raise Refusal(
                ref, Reason.BAD_SOURCE, f"the annotations of {owner} do not parse; it stays as it is"
            ) from None
