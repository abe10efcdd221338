"""What one target should hold: an object of ours, keys in one that consents, or nothing any more."""

from collections.abc import Mapping, Sequence

from unstale.contract.inputs import refusing
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import (
    NO_TARGET,
    Delete,
    Own,
    Patch,
    Permit,
    Plan,
    Put,
    Refusal,
    data_fields,
    orphaned,
)
from unstale.contract.view import CONTEXT, DECLARATION, METADATA, View
from unstale.formats.values import parse_list
from unstale.handlers.derivation import keys
from unstale.handlers.derivation.inputs import read_inputs
from unstale.handlers.derivation.receipts import data_and_receipt
from unstale.handlers.derivation.spec import Derivation, read_derivation, target_of
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.errors import Denied
from unstale.model.kinds import DERIVATION
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref, namespace_ref


def derive(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    found = view.get(owner, CONTEXT) if (owner := owner_of(existing)) and not view.look else None
    # This saves a list of them all. A rival's own event, or a sweep, would end its being ready.
    if found and target_of(found) == ref and _is_ready(found):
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
    return _wanted(view, winner, existing).adding(wake=(loser.ref for loser in losers))


def _is_ready(found: KubeObject) -> bool:
    ready = found.condition("Ready")
    return (ready.get("status"), ready.get("observedGeneration")) == (
        "True",
        found.at("metadata", "generation"),
    )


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


def check_claim(view: View, found: KubeObject) -> Plan:
    """Refuses a Derivation that cannot have a target. Any other is reported with its target."""
    if (target := target_of(found)) is None:
        view.get(found, DECLARATION)
        with refusing(found.ref):
            read_derivation(found)
        return NO_TARGET
    claimants = _claimants(view, target)
    winner, *losers = _ranked(claimants, view.get(target, METADATA)) if len(claimants) > 1 else [found]
    if winner.ref != found.ref:
        view.get(found, DECLARATION)
        raise Refusal(
            found.ref, Reason.NAME_TAKEN, f"{target} is the target of {winner.ref}, which comes first"
        )
    return NO_TARGET.adding(wake=(loser.ref for loser in losers))


def _ranked(claimants: Sequence[KubeObject], existing: KubeObject | None) -> list[KubeObject]:
    """Those that the object accepts come first, and then the older."""
    accepted = _accepted(existing) if existing and not own_mark(existing, keys.NAME) else []
    return sorted(claimants, key=lambda each: (each.ref.name not in accepted, each.seniority))


def _accepted(existing: KubeObject) -> list[str]:
    return parse_list(existing.annotations.get(keys.ACCEPT_DERIVATION, ""))


def _wanted(view: View, found: KubeObject, existing: KubeObject | None) -> Plan:
    view.get(found, DECLARATION)
    mark = own_mark(existing, keys.NAME)
    if existing and not mark:
        _check_consent(existing, found.ref)
    try:
        with refusing(found.ref):
            derivation = read_derivation(found)
        data, receipt = _rendered(view, found, derivation, existing)
    except Refusal:
        if not (existing and mark and found.at("spec", "keep") and keys.KEEP not in existing.annotations):
            raise
        # Giving up on a broken Derivation must not cost the target that its author asked to keep.
        change = Patch("Kept", "it will outlive its Derivation", _metadata(annotations={keys.KEEP: "true"}))
        return Plan(change, wake=[existing.ref])
    target, message = derivation.target, f"it follows {derivation.ref}"
    label, content = {keys.DERIVED_BY: keys.label_of(derivation.ref)}, data_fields(target.ref.kind, data)
    records = {keys.RECEIPT: receipt} if receipt else {}
    if existing and not mark:
        metadata = _metadata({**target.labels, **label}, {**target.annotations, **records})
        kept = Notice(
            derivation.ref, Reason.WRONG_TYPE, f"{existing.ref} is not ours, so it keeps its own type"
        )
        warnings = [] if target.type in ("", "Opaque", existing.at("type")) else [kept]
        return Plan(Put("Derived", message, metadata | content, Permit.ADOPTION), warnings=warnings)
    fields = _metadata(label, records | ({keys.KEEP: "true"} if derivation.keep else {})) | content
    chosen = {"labels": target.labels, "annotations": target.annotations}
    # After a restore this differs, and the write shows that the Derivation has come back.
    notes = {"uid": found.uid} if mark is None or "uid" in mark.notes else {}
    return Plan(
        Own(
            "Derived",
            message,
            fields | ({"type": target.type} if target.type else {}),
            notes=notes,
            chosen=chosen,
        )
    )


def _rendered(
    view: View, found: KubeObject, derivation: Derivation, existing: KubeObject | None
) -> tuple[Mapping[str, bytes], str | None]:
    """A template that exceeded a limit is not run again on the same inputs, by this replica or any other."""
    inputs = read_inputs(view, derivation)
    # Made of versions, not of content, so it confirms no guess of a Secret.
    versions = sorted({f"{each.uid} {each.version}" for objects in inputs.values() for each in objects})
    status = {"refusedInputs": digest(found.uid, str(found.at("metadata", "generation")), *versions)}
    cause = found.condition("Ready").get("message", "")
    if found.at("status", "refusedInputs") != status["refusedInputs"]:
        try:
            return data_and_receipt(view, derivation, inputs, existing)
        except Refusal as refusal:
            if refusal.reason != Reason.TEMPLATE_LIMIT:
                raise
            cause = refusal.cause
    raise Refusal(found.ref, Reason.TEMPLATE_LIMIT, cause, status=status)


def _check_consent(existing: KubeObject, derivation: Ref) -> None:
    if existing.at("type") == TOKEN_TYPE:
        raise Refusal(
            existing.ref, Reason.SERVICE_ACCOUNT_TOKEN, "a service-account token cannot be a target"
        )
    if derivation.name not in _accepted(existing):
        raise name_taken(
            existing.ref,
            f"to have keys written in it, annotate it {keys.ACCEPT_DERIVATION}: {derivation.name}",
        )


def _unwanted(view: View, existing: KubeObject) -> Plan | None:
    """No Derivation names it."""
    if (mark := own_mark(existing, keys.NAME)) is None:
        if keys.DERIVED_BY not in existing.labels or marks.MANAGED in existing.labels:
            return None
        fields = _metadata({keys.DERIVED_BY: None}, {keys.DERIVED_KEYS: None, keys.RECEIPT: None})
        return Plan(
            Patch("Released", "it no longer follows a Derivation, and keeps its keys", fields),
            Reason.NO_TARGET,
        )
    keep = keys.KEEP in existing.annotations
    derivations = view.list(DERIVATION, existing.ref.namespace, role=CONTEXT)
    if former := next((each for each in derivations if each.ref == mark.declared_by), None):
        view.get(former, DECLARATION)
        keep = bool(former.at("spec", "keep"))
        successor = target_of(former)
        found = view.get(successor, METADATA) if successor else None
        if successor is None or (not keep and not (found and _follows(found, former.ref))):
            kept = orphaned(f"{former.ref} names another target; this one is kept until that is written")
            return kept.adding(wake=filter(None, [successor]))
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
        Patch("Released", f"it is kept, and no longer follows {mark.declared_by}", fields), Reason.NO_TARGET
    )


def _follows(found: KubeObject, derivation: Ref) -> bool:
    return found.labels.get(keys.DERIVED_BY) == keys.label_of(derivation)


def _metadata(
    labels: Mapping[str, str | None] | None = None, annotations: Mapping[str, str | None] | None = None
) -> Json:
    return {"metadata": {"labels": dict(labels or {}), "annotations": dict(annotations or {})}}
