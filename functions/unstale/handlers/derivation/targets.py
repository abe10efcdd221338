"""What one target should hold: an object of ours, keys in one that consents, or nothing any more."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from unstale.contract.inputs import refusing
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import Delete, Own, Patch, Permit, Plan, Put, Refusal, data_fields, orphaned
from unstale.contract.view import CONTEXT, METADATA, View
from unstale.formats.values import parse_list
from unstale.handlers.derivation import keys, status
from unstale.handlers.derivation.inputs import read_inputs
from unstale.handlers.derivation.receipts import data_and_receipt
from unstale.handlers.derivation.spec import Derivation, read_derivation, target_of
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.kinds import DERIVATION
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref


def derive(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    if (owner := owner_of(existing)) and view.has_read(owner):
        found = view.get(owner, CONTEXT)
        # A rival's own event, or a sweep, would end its being ready.
        if found and target_of(found) == ref and status.is_ready(found):
            view.declared_by(found)
            return _wanted(view, found, existing)
    try:
        claimants = _claimants(view, ref)
    except Denied:
        # Other functions ask about each input that is absent. They need not fail for lack of this one's rights.
        if existing is None:
            return None
        raise
    if not claimants:
        return _unwanted(view, existing) if existing else None
    if (
        existing is None
        and (namespace := view.get(namespace_ref(ref.namespace), METADATA))
        and namespace.terminating
    ):
        return None
    winner, *losers = _ranked(claimants, existing)
    view.wake(loser.ref for loser in losers)
    view.declared_by(winner)
    return _wanted(view, winner, existing)


def _claimants(view: View, target: Ref) -> Sequence[KubeObject]:
    return view.list(DERIVATION, target.namespace, role=CONTEXT, where=(target_of, target))


def owner_of(existing: KubeObject | None) -> Ref | None:
    """The Derivation that our mark names. A mark can be forged, so it has to be one beside the object."""
    mark = own_mark(existing, keys.NAME)
    if (
        existing
        and mark
        and mark.declared_by == Ref(DERIVATION, existing.ref.namespace, mark.declared_by.name)
    ):
        return mark.declared_by
    return None


def check_claim(view: View, found: KubeObject) -> None:
    """Refuses a Derivation that cannot have a target. Any other is reported with its target."""
    if target := target_of(found):
        winner = _ranked(_claimants(view, target) or [found], view.get(target, METADATA))[0]
        if winner.ref != found.ref:
            view.declared_by(found)
            raise Refusal(
                found.ref, "NameTaken", f"{target} is the target of {winner.ref}, which comes first"
            )
    else:
        view.declared_by(found)
        with refusing(found.ref):
            read_derivation(found)


def _ranked(claimants: Sequence[KubeObject], existing: KubeObject | None) -> list[KubeObject]:
    """Those that the object accepts come first, and then the older."""
    accepted = _accepted(existing) if existing and not own_mark(existing, keys.NAME) else []
    return sorted(claimants, key=lambda each: (each.ref.name not in accepted, each.seniority))


def _accepted(existing: KubeObject) -> list[str]:
    return parse_list(existing.annotations.get(keys.ACCEPT_DERIVATION, ""))


def _wanted(view: View, found: KubeObject, existing: KubeObject | None) -> Plan:
    is_ours = existing is None or own_mark(existing, keys.NAME) is not None
    if existing and not is_ours:
        _check_consent(existing, found.ref)
    try:
        with refusing(found.ref):
            derivation = read_derivation(found)
        inputs = read_inputs(view, derivation)
        status.refuse_again(found, (each for objects in inputs.values() for each in objects))
        data, receipt = data_and_receipt(view, derivation, inputs, existing)
    except Refusal:
        if not (existing and is_ours and found.at("spec", "keep") and keys.KEEP not in existing.annotations):
            raise
        # Giving up on a broken Derivation must not cost the target that its author asked to keep.
        view.wake([existing.ref])
        return Plan(
            Patch("Kept", "it will outlive its Derivation", _metadata(annotations={keys.KEEP: "true"}))
        )
    change = _change(view, derivation, data, receipt, None if is_ours else existing)
    mark = own_mark(existing, keys.NAME)
    if isinstance(change, Own) and (mark is None or "uid" in mark.notes):
        # After a restore this differs, and the write shows that the Derivation has come back.
        change = replace(change, notes={"uid": found.uid})
    return Plan(change)


def _check_consent(existing: KubeObject, derivation: Ref) -> None:
    if existing.at("type") == TOKEN_TYPE:
        raise Refusal(existing.ref, "ServiceAccountToken", "a service-account token cannot be a target")
    if derivation.name not in _accepted(existing):
        raise name_taken(
            existing.ref,
            f"to have keys written in it, annotate it {keys.ACCEPT_DERIVATION}: {derivation.name}",
        )


def _change(
    view: View,
    derivation: Derivation,
    data: Mapping[str, bytes],
    receipt: str | None,
    foreign: KubeObject | None,
) -> Patch:
    target, message = derivation.target, f"it follows {derivation.ref}"
    label, content = {keys.DERIVED_BY: keys.label_of(derivation.ref)}, data_fields(target.ref.kind, data)
    records = {keys.RECEIPT: receipt} if receipt else {}
    if foreign:
        if target.type not in ("", "Opaque", foreign.at("type")):
            view.warn(derivation.ref, "WrongType", f"{foreign.ref} is not ours, so it keeps its own type")
        metadata = _metadata({**target.labels, **label}, {**target.annotations, **records})
        return Put("Derived", message, metadata | content, Permit.ADOPTION)
    fields = _metadata(label, records | ({keys.KEEP: "true"} if derivation.keep else {})) | content
    chosen = {"labels": target.labels, "annotations": target.annotations}
    return Own("Derived", message, fields | ({"type": target.type} if target.type else {}), chosen=chosen)


def _unwanted(view: View, existing: KubeObject) -> Plan | None:
    """No Derivation names it."""
    if (mark := own_mark(existing, keys.NAME)) is None:
        if keys.DERIVED_BY not in existing.labels or marks.MANAGED in existing.labels:
            return None
        fields = _metadata({keys.DERIVED_BY: None}, {keys.DERIVED_KEYS: None, keys.RECEIPT: None})
        return Plan(
            Patch("Released", "it no longer follows a Derivation, and keeps its keys", fields), State.IGNORED
        )
    keep = keys.KEEP in existing.annotations
    derivations = view.list(DERIVATION, existing.ref.namespace, role=CONTEXT)
    if former := next((each for each in derivations if each.ref == mark.declared_by), None):
        view.declared_by(former)
        keep = bool(former.at("spec", "keep"))
        successor = target_of(former)
        found = view.get(successor, METADATA) if successor else None
        if successor is None or (not keep and not (found and _follows(found, former.ref))):
            view.wake(filter(None, [successor]))
            return orphaned(f"{former.ref} names another target; this one is kept until that is written")
    if not keep and former:
        return Plan(Delete("Removed", f"{former.ref} names another target"))
    if not keep:
        return Plan(Delete("Removed", f"{mark.declared_by} is gone", mark.declared_by))
    # With this consent, the same Derivation can be created again and go on where it left off.
    consent = {
        keys.ACCEPT_DERIVATION: mark.declared_by.name,
        keys.DERIVED_KEYS: existing.annotations.get(keys.DERIVED_KEYS) or ",".join(sorted(existing.data)),
    }
    fields = _metadata(
        dict.fromkeys([marks.MANAGED, keys.DERIVED_BY]),
        dict.fromkeys([marks.OWNER, keys.KEEP, keys.RECEIPT]) | consent,
    )
    return Plan(
        Patch("Released", f"it is kept, and no longer follows {mark.declared_by}", fields), State.IGNORED
    )


def _follows(found: KubeObject, derivation: Ref) -> bool:
    return found.labels.get(keys.DERIVED_BY) == keys.label_of(derivation)


def _metadata(
    labels: Mapping[str, str | None] | None = None, annotations: Mapping[str, str | None] | None = None
) -> Json:
    return {"metadata": {"labels": dict(labels or {}), "annotations": dict(annotations or {})}}
