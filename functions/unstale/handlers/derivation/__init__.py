"""`derivation`: a ConfigMap or Secret follows the inputs and templates that a Derivation declares."""

from collections.abc import Iterator, Mapping, Sequence

from unstale.contract import plans
from unstale.contract.dependencies import Dependencies, Given, Names, of_kinds, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import or_none, refusing
from unstale.contract.keys import Keys
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import NO_TARGET, Delete, Own, Patch, Permit, Plan, Put, Refusal
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, DECLARATION, METADATA, View
from unstale.formats.values import parse_list
from unstale.handlers.derivation import spec
from unstale.handlers.derivation.rendering import rendered
from unstale.handlers.derivation.spec import Input, read_derivation, target_of
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS, DERIVATION, kind_of
from unstale.model.needs import OWN, READ, Need
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref, namespace_ref


class Derivations(Handler):
    """A subject is a target, or else a Derivation that cannot have the target that it names."""

    name = spec.NAME
    stage = 45
    needs = (
        Need(DERIVATION, READ, whole=True),
        Need(DERIVATION, ("patch",), watched=False, subresource="status"),
        *(Need(kind, OWN) for kind in DATA_KINDS),
    )
    idle_without = (DERIVATION,)
    settings = (spec.INPUT_KINDS,)
    keys = Keys(
        annotations={spec.ACCEPT_DERIVATION: DATA_KINDS}, records=spec.RECORDS, key_list=spec.DERIVED_KEYS
    )

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        if (scope := scope_of(ref, policy)) is not None:
            targets = of_kinds(DATA_KINDS, scope, spec.DERIVED_BY)
            return Dependencies(writes=(*targets, Names(DERIVATION, scope)))
        # One namespace's list is the very read that deriving needs next.
        derivations = Given(Names(DERIVATION, ref.namespace), lambda each: [each])
        if ref.kind == DERIVATION:
            former = of_kinds(DATA_KINDS, ref.namespace, f"{spec.DERIVED_BY}={spec.label_of(ref)}")
            reads, writes = (tuple(_reads(found)), (target_of(found) or ref,)) if found else ((), ())
            return Dependencies(reads, writes, (*former, derivations))
        if ref.kind not in DATA_KINDS:
            is_input = any(each.names(ref.kind) for each in policy[spec.INPUT_KINDS])
            return Dependencies(neighbours=(derivations,) if is_input else ())
        is_named = found and (spec.DERIVED_BY in found.labels or spec.ACCEPT_DERIVATION in found.annotations)
        if found and not is_named and not _owner_of(found):
            return Dependencies(neighbours=(derivations,))
        # The mark is only on what we made, and the label tells only a digest of the name.
        label = found.labels.get(spec.DERIVED_BY) if found else None
        by_label = Names(DERIVATION, ref.namespace, test=lambda each: spec.label_of(each) == label)
        return Dependencies((_owner_of(found) or by_label,), (ref,), (derivations,))

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind != DERIVATION:
            return _derive_target(view, ref, target)
        return _check_claim(view, target) if target else None

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if spec.ACCEPT_DERIVATION in found.annotations:
            message = f"no Derivation that its {spec.ACCEPT_DERIVATION} names has it as target"
            yield Notice(found.ref, Reason.NO_EFFECT, message)


def _reads(found: KubeObject) -> Iterator[Ref | Names]:
    derivation, reason = or_none(lambda: read_derivation(found)), found.condition("Ready").get("reason")
    yield from (_names(each, found.ref.namespace) for each in derivation.inputs) if derivation else ()
    if reason in (Reason.NAME_TAKEN, Reason.CYCLE):
        # A change to another may end its refusal.
        yield Names(DERIVATION, found.ref.namespace)
    if reason == Reason.TEMPLATE_QUOTA:
        # This status asks for an event, to go on with what a sweep had to leave.
        yield found.ref


def _names(wanted: Input, namespace: str) -> Names:
    known = kind_of(wanted.kind.api_version, wanted.kind.name)
    # Of any other kind, only the cluster knows whether it has namespaces.
    scope = namespace if known and known.namespaced else ""
    return Names(known or wanted.kind, scope, str(wanted.selector or ""), wanted.name)


def _derive_target(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    """An object of ours, keys in one that consents, or nothing any more."""
    found = view.get(owner, CONTEXT) if (owner := _owner_of(existing)) and not view.look else None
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
    namespace = view.get(namespace_ref(ref.namespace), METADATA) if existing is None else None
    if namespace and namespace.terminating:
        return None
    winner, *losers = _ranked(claimants, existing)
    return _wanted(view, winner, existing).adding(wake=(loser.ref for loser in losers))


def _is_ready(found: KubeObject) -> bool:
    ready, generation = found.condition("Ready"), found.at("metadata", "generation")
    return ready.get("status") == "True" and ready.get("observedGeneration") == generation


def _claimants(view: View, target: Ref) -> Sequence[KubeObject]:
    return view.list(DERIVATION, target.namespace, role=CONTEXT, where=(target_of, target))


def _owner_of(existing: KubeObject | None) -> Ref | None:
    """The Derivation that our mark names. A mark can be forged, so it has to be one beside the object."""
    mark = own_mark(existing, spec.NAME)
    if not (existing and mark):
        return None
    owner = mark.declared_by
    return owner if (owner.kind, owner.namespace) == (DERIVATION, existing.ref.namespace) else None


def _check_claim(view: View, found: KubeObject) -> Plan:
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
        cause = f"{target} is the target of {winner.ref}, which comes first"
        raise Refusal(found.ref, Reason.NAME_TAKEN, cause)
    return NO_TARGET.adding(wake=(loser.ref for loser in losers))


def _ranked(claimants: Sequence[KubeObject], existing: KubeObject | None) -> list[KubeObject]:
    """Those that the object accepts come first, and then the older."""
    accepted = _accepted(existing) if existing and not own_mark(existing, spec.NAME) else []
    return sorted(claimants, key=lambda each: (each.ref.name not in accepted, each.seniority))


def _accepted(existing: KubeObject) -> list[str]:
    return parse_list(existing.annotations.get(spec.ACCEPT_DERIVATION, ""))


def _wanted(view: View, found: KubeObject, existing: KubeObject | None) -> Plan:
    view.get(found, DECLARATION)
    mark = own_mark(existing, spec.NAME)
    if existing and not mark:
        _check_consent(existing, found.ref)
    try:
        with refusing(found.ref):
            derivation = read_derivation(found)
        data, receipt = rendered(view, found, derivation, existing)
    except Refusal:
        if not (existing and mark and found.at("spec", "keep") and spec.KEEP not in existing.annotations):
            raise
        # Giving up on a broken Derivation must not cost the target that its author asked to keep.
        change = Patch("Kept", "it will outlive its Derivation", _metadata(annotations={spec.KEEP: "true"}))
        return Plan(change, wake=[existing.ref])
    target, message = derivation.target, f"it follows {derivation.ref}"
    label = {spec.DERIVED_BY: spec.label_of(derivation.ref)}
    content = plans.data_fields(target.ref.kind, data)
    records = {spec.RECEIPT: receipt} if receipt else {}
    if existing and not mark:
        metadata = _metadata({**target.labels, **label}, {**target.annotations, **records})
        cause = f"{existing.ref} is not ours, so it keeps its own type"
        fits = target.type in ("", "Opaque", existing.at("type"))
        warnings = [] if fits else [Notice(derivation.ref, Reason.WRONG_TYPE, cause)]
        return Plan(Put("Derived", message, metadata | content, Permit.ADOPTION), warnings=warnings)
    fields = _metadata(label, records | ({spec.KEEP: "true"} if derivation.keep else {})) | content
    chosen = {"labels": target.labels, "annotations": target.annotations}
    # After a restore this differs, and the write shows that the Derivation has come back.
    notes = {"uid": found.uid} if mark is None or "uid" in mark.notes else {}
    fields |= {"type": target.type} if target.type else {}
    return Plan(Own("Derived", message, fields, notes=notes, chosen=chosen))


def _check_consent(existing: KubeObject, derivation: Ref) -> None:
    if existing.at("type") == TOKEN_TYPE:
        cause = "a service-account token cannot be a target"
        raise Refusal(existing.ref, Reason.SERVICE_ACCOUNT_TOKEN, cause)
    if derivation.name not in _accepted(existing):
        remedy = f"to have keys written in it, annotate it {spec.ACCEPT_DERIVATION}: {derivation.name}"
        raise name_taken(existing.ref, remedy)


def _unwanted(view: View, existing: KubeObject) -> Plan | None:
    """No Derivation names it."""
    if (mark := own_mark(existing, spec.NAME)) is None:
        if spec.DERIVED_BY not in existing.labels or marks.MANAGED in existing.labels:
            return None
        fields = _metadata({spec.DERIVED_BY: None}, {spec.DERIVED_KEYS: None, spec.RECEIPT: None})
        released = Patch("Released", "it no longer follows a Derivation, and keeps its keys", fields)
        return Plan(released, Reason.NO_TARGET)
    keep = spec.KEEP in existing.annotations
    derivations = view.list(DERIVATION, existing.ref.namespace, role=CONTEXT)
    if former := next((each for each in derivations if each.ref == mark.declared_by), None):
        view.get(former, DECLARATION)
        keep = bool(former.at("spec", "keep"))
        successor = target_of(former)
        found = view.get(successor, METADATA) if successor else None
        is_written = found and found.labels.get(spec.DERIVED_BY) == spec.label_of(former.ref)
        if successor is None or not (keep or is_written):
            message = f"{former.ref} names another target; this one is kept until that is written"
            return plans.orphaned(message).adding(wake=filter(None, [successor]))
    if not keep and former:
        return Plan(Delete("Removed", f"{former.ref} names another target"))
    if not keep:
        return Plan(Delete("Removed", f"{mark.declared_by} is gone", mark.declared_by))
    # With this consent, the same Derivation can be created again and go on where it left off.
    written = existing.annotations.get(spec.DERIVED_KEYS) or ",".join(sorted(existing.data))
    consent = {spec.ACCEPT_DERIVATION: mark.declared_by.name, spec.DERIVED_KEYS: written}
    records = dict.fromkeys([marks.OWNER, spec.KEEP, spec.RECEIPT])
    fields = _metadata(dict.fromkeys([marks.MANAGED, spec.DERIVED_BY]), records | consent)
    message = f"it is kept, and no longer follows {mark.declared_by}"
    return Plan(Patch("Released", message, fields), Reason.NO_TARGET)


def _metadata(
    labels: Mapping[str, str | None] | None = None, annotations: Mapping[str, str | None] | None = None
) -> Json:
    return {"metadata": {"labels": dict(labels or {}), "annotations": dict(annotations or {})}}


HANDLER = Derivations()
