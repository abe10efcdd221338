"""`derivation`: a ConfigMap or Secret follows the inputs and templates that a Derivation declares."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from unstale.contract.event_filter import EventFilter, Interest, Names
from unstale.contract.handler import Handler, Subject
from unstale.contract.inputs import or_none
from unstale.contract.plans import Plan
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, METADATA, Finder, View
from unstale.formats.kind_names import KindName
from unstale.handlers.derivation import keys, status, targets
from unstale.handlers.derivation.spec import Input, read_derivation, target_of
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, DERIVATION, NAMESPACE, Kind, kind_of
from unstale.model.needs import OWN, READ, Need
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref

# From this many targets on, one list of them is cheaper than a request for each.
TARGETS_FOR_A_LIST = 5


class Derivations(Handler):
    """A subject is a target, or else a Derivation that cannot have the target that it names."""

    name = keys.NAME
    stage = 45
    needs = (
        Need(DERIVATION, READ),
        Need(DERIVATION, ("patch",), watched=False, subresource="status"),
        *(Need(kind, OWN) for kind in DATA_KINDS),
    )
    idle_without = (DERIVATION,)
    opt_in = {}
    annotations = {keys.ACCEPT_DERIVATION: DATA_KINDS}
    records = (keys.DERIVED_BY, keys.DERIVED_KEYS, keys.KEEP, keys.RECEIPT)
    key_list = keys.DERIVED_KEYS
    settings = (keys.INPUT_KINDS,)

    def chosen_kinds(self, policy: Policy) -> Sequence[KindName]:
        return policy[keys.INPUT_KINDS]

    def event_filter(self, policy: Policy) -> EventFilter:
        return EventFilter(
            (DERIVATION, *DATA_KINDS),
            _interest,
            with_spec=(DERIVATION,),
            is_unfinished=status.waits_for_quota,
        )

    def subjects(self, view: Finder, namespace: str) -> Iterator[Subject]:
        yield from view.scan(DATA_KINDS, namespace, keys.DERIVED_BY)
        yield from _subjects_of(view.scan([DERIVATION], namespace))

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        may_be_input = changed.kind in DATA_KINDS or any(
            each.names(changed.kind) for each in view.policy[keys.INPUT_KINDS]
        )
        if changed.kind != DERIVATION and not (may_be_input and view.serves(DERIVATION)):
            return
        if changed.kind == DERIVATION:
            yield from view.scan(DATA_KINDS, changed.namespace, f"{keys.DERIVED_BY}={keys.label_of(changed)}")
        found = view.get(changed, METADATA) if changed.kind in DATA_KINDS else None
        if found and keys.DERIVED_BY in found.labels:
            yield changed
        # The engine adds all that is inside a Namespace, and no Derivation may read another.
        if changed.kind != NAMESPACE:
            yield from _concerned(view, changed)

    def hinted(self, view: Finder, ref: Ref) -> Iterator[Subject]:
        if ref.kind not in DATA_KINDS:
            yield from self.affected(view, ref)
            return
        # Each write of ours comes back this way. Reading its Derivation here saves a list of them all.
        if owner := targets.owner_of(view.get(ref, CONTEXT)):
            view.get(owner, CONTEXT)
        yield ref

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        if found is None:
            return ref.kind in DATA_KINDS
        return found.labels.get(marks.MANAGED) == self.name or keys.ACCEPT_DERIVATION in found.annotations

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind != DERIVATION:
            return targets.derive(view, ref, target)
        if target:
            targets.check_claim(view, target)
        return None

    def status(
        self,
        declaration: KubeObject,
        outcome: Outcome,
        sources: Mapping[Ref, KubeObject | None],
        now: datetime,
    ) -> Json | None:
        is_about_it = outcome.target in (declaration.ref, target_of(declaration))
        return status.status_of(declaration, outcome, sources.values(), now) if is_about_it else None

    def remarks(self, policy: Policy, found: KubeObject) -> Iterable[str]:
        if keys.ACCEPT_DERIVATION in found.annotations:
            yield f"no Derivation that its {keys.ACCEPT_DERIVATION} names has it as target"


def _interest(found: KubeObject) -> Interest | None:
    if found.ref.kind != DERIVATION:
        return None
    derivation, target = or_none(lambda: read_derivation(found)), target_of(found)
    inputs = tuple(_names(each, found.ref.namespace) for each in derivation.inputs) if derivation else ()
    return Interest(inputs, (target,) if target else ())


def _names(wanted: Input, namespace: str) -> Names:
    if known := kind_of(wanted.api_version, wanted.kind):
        return Names(known, namespace if known.namespaced else "", wanted.name)
    # Only the cluster knows whether this kind has namespaces.
    return Names(Kind(wanted.group, wanted.kind, wanted.version, ""), "", wanted.name)


def _concerned(view: Finder, changed: Ref) -> Iterator[Subject]:
    # One namespace's list is the very read that deriving needs next.
    namespace = changed.namespace
    derivations = view.list(DERIVATION, namespace, role=CONTEXT) if namespace else view.scan([DERIVATION])
    concerned = [each for each in derivations if _concerns(each, changed)]
    wanted = set(filter(None, map(target_of, concerned)))
    if len(wanted) >= TARGETS_FOR_A_LIST:
        kinds: set[Kind] = {ref.kind for ref in wanted}
        yield from (
            each for each in view.scan(sorted(kinds), namespace, keys.DERIVED_BY) if each.ref in wanted
        )
    yield from _subjects_of(concerned)


def _concerns(found: KubeObject, changed: Ref) -> bool:
    if changed in (found.ref, target_of(found)):
        return True
    if changed.kind == DERIVATION and status.is_held_by_another(found):
        return True
    derivation = or_none(lambda: read_derivation(found))
    # The labels that the object had before are not known, so any selector of its kind may have lost it.
    inputs = derivation.inputs if derivation else ()
    return any(each.is_of(changed.kind) and each.name in ("", changed.name) for each in inputs)


def _subjects_of(derivations: Iterable[KubeObject]) -> Iterator[Ref]:
    """Each target, and each Derivation that names none or has a rival for it."""
    first_claimant: dict[Ref, Ref] = {}
    for found in derivations:
        target = target_of(found)
        yield target or found.ref
        if target and (rival := first_claimant.setdefault(target, found.ref)) != found.ref:
            yield from (rival, found.ref)


HANDLER = Derivations()
