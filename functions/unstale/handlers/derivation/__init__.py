"""`derivation`: a ConfigMap or Secret follows the inputs and templates that a Derivation declares."""

from collections.abc import Iterator

from unstale.contract.dependencies import Dependencies, Given, Names, of_kinds, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import or_none
from unstale.contract.keys import Keys
from unstale.contract.plans import Plan
from unstale.contract.policy import Policy
from unstale.contract.view import View
from unstale.handlers.derivation import targets
from unstale.handlers.derivation.keys import (
    ACCEPT_DERIVATION,
    DERIVED_BY,
    DERIVED_KEYS,
    INPUT_KINDS,
    KEEP,
    NAME,
    RECEIPT,
    label_of,
)
from unstale.handlers.derivation.spec import Input, read_derivation, target_of
from unstale.model.kinds import DATA_KINDS, DERIVATION, Kind, kind_of
from unstale.model.needs import OWN, READ, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref


class Derivations(Handler):
    """A subject is a target, or else a Derivation that cannot have the target that it names."""

    name = NAME
    stage = 45
    needs = (
        Need(DERIVATION, READ, whole=True),
        Need(DERIVATION, ("patch",), watched=False, subresource="status"),
        *(Need(kind, OWN) for kind in DATA_KINDS),
    )
    idle_without = (DERIVATION,)
    keys = Keys(
        annotations={ACCEPT_DERIVATION: DATA_KINDS},
        records=(DERIVED_BY, DERIVED_KEYS, KEEP, RECEIPT),
        key_list=DERIVED_KEYS,
    )
    settings = (INPUT_KINDS,)

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        if (scope := scope_of(ref, policy)) is not None:
            return Dependencies(writes=(*of_kinds(DATA_KINDS, scope, DERIVED_BY), Names(DERIVATION, scope)))
        # One namespace's list is the very read that deriving needs next.
        derivations = Given(Names(DERIVATION, ref.namespace), lambda each: [each])
        if ref.kind == DERIVATION:
            former = of_kinds(DATA_KINDS, ref.namespace, f"{DERIVED_BY}={label_of(ref)}")
            reads, writes = (tuple(_reads(found)), (target_of(found) or ref,)) if found else ((), ())
            return Dependencies(reads, writes, (*former, derivations))
        if ref.kind not in DATA_KINDS:
            is_input = any(each.names(ref.kind) for each in policy[INPUT_KINDS])
            return Dependencies(neighbours=(derivations,) if is_input else ())
        if (
            found
            and DERIVED_BY not in found.labels
            and ACCEPT_DERIVATION not in found.annotations
            and not targets.owner_of(found)
        ):
            return Dependencies(neighbours=(derivations,))
        # The mark is only on what we made, and the label tells only a digest of the name.
        label = found.labels.get(DERIVED_BY) if found else None
        owner = targets.owner_of(found) or Names(
            DERIVATION, ref.namespace, test=lambda each: label_of(each) == label
        )
        return Dependencies((owner,), (ref,), (derivations,))

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind != DERIVATION:
            return targets.derive(view, ref, target)
        return targets.check_claim(view, target) if target else None

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if ACCEPT_DERIVATION in found.annotations:
            yield Notice(
                found.ref,
                Reason.NO_EFFECT,
                f"no Derivation that its {ACCEPT_DERIVATION} names has it as target",
            )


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
    known, labels = kind_of(wanted.api_version, wanted.kind), str(wanted.selector or "")
    if known:
        return Names(known, namespace if known.namespaced else "", labels, wanted.name)
    # Only the cluster knows whether this kind has namespaces.
    return Names(Kind(wanted.group, wanted.kind, wanted.version, ""), "", labels, wanted.name)


HANDLER = Derivations()
