"""`trust`: CA bundles, by OpenShift's label or by name."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from unstale.contract.dependencies import Dependencies, Names, of_kinds, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import is_true, opted_in
from unstale.contract.keys import Keys
from unstale.contract.plans import NO_TARGET, Plan
from unstale.contract.policy import Policy
from unstale.contract.view import Reader, Scanner, View
from unstale.handlers.trust import injected, keys, named, overlap, sources, trust_manager
from unstale.handlers.trust.keys import BUNDLE_KINDS
from unstale.model import marks
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, DATA_KINDS, PROXY, SECRET
from unstale.model.needs import GET, PATCH, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Outcome, Reason
from unstale.model.refs import Ref

_KEYS = Keys(
    opt_in={keys.INJECT_TRUSTED_CA: (CONFIG_MAP,), keys.INJECT_BUNDLE: BUNDLE_KINDS},
    labels={keys.BUNDLE_SOURCE_PREFIX: BUNDLE_KINDS},
    annotations=dict.fromkeys((*keys.LAYOUT, keys.SOURCE_KEY), DATA_KINDS)
    | dict.fromkeys((*keys.CHOICE, keys.DISTRUST), BUNDLE_KINDS),
    options={
        keys.INJECT_BUNDLE: (*keys.LAYOUT, *keys.CHOICE),
        keys.BUNDLE_SOURCE_PREFIX: (keys.SOURCE_KEY, keys.DISTRUST),
    },
    records=(keys.FALLBACK, keys.SOURCE_LABEL_PREFIX, marks.DUE),
)


class Trust(Handler):
    name = "trust"
    stage = 10
    needs = (
        Need(CONFIG_MAP, PATCH),
        Need(SECRET, PATCH),
        Need(PROXY, GET),
        Need(CLUSTER_TRUST_BUNDLE, PATCH, component="cluster-trust-bundles"),
    )
    settings = (keys.BUNDLE_NAMESPACES,)
    keys = _KEYS
    peers = (trust_manager.PEER,)

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        if (scope := scope_of(ref, policy)) is not None:
            supplied = (
                of_kinds(BUNDLE_KINDS, labels=keys.INJECT_BUNDLE)
                if scope and keys.may_supply(policy, scope)
                else ()
            )
            return Dependencies((), _KEYS.opted_in(scope), (*injected.readers_of(ref, policy), *supplied))
        neighbours = injected.readers_of(ref, policy)
        if ref.kind in BUNDLE_KINDS and keys.may_supply(policy, ref.namespace):
            neighbours += _fed_by(ref, sources.bundles_fed_by(found) if found else [])
        if not (found and _KEYS.has_opt_in(found)):
            return Dependencies(neighbours=neighbours)
        reads = injected.INPUTS if keys.INJECT_TRUSTED_CA in found.labels else ()
        bundle = found.labels.get(keys.INJECT_BUNDLE)
        return Dependencies(
            (*reads, *(sources.of_bundle(bundle, policy) if bundle else ())), (ref,), neighbours
        )

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if target is None:
            return None
        if ref.kind == CONFIG_MAP and opted_in(target, keys.INJECT_TRUSTED_CA):
            plan = _injected(view, target)
        else:
            plan = named.derive(view, target) if keys.INJECT_BUNDLE in target.labels else NO_TARGET
        problem = sources.why_no_supplier(view.policy, target)
        return plan.adding(Notice(ref, Reason.NOT_A_SUPPLIER, problem)) if problem else plan

    def unused_ledgers(self, view: Reader) -> Iterable[KubeObject]:
        return overlap.unused_ledgers(view)

    def beside(self, view: Scanner, ref: Ref, judged: Mapping[Ref, Outcome]) -> Iterable[Outcome]:
        return injected.operator_step(view, ref)

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if problem := sources.why_no_supplier(policy, found):
            yield Notice(found.ref, Reason.NOT_A_SUPPLIER, problem)
        for name in () if problem else sources.bundles_fed_by(found):
            label = keys.BUNDLE_SOURCE_PREFIX + name
            unused = f"nothing has the label {keys.INJECT_BUNDLE}={name}"
            yield Notice(
                found.ref,
                Reason.NO_EFFECT,
                unused if is_true(found.labels[label]) else f"its label {label} is not true",
            )


def _injected(view: View, target: KubeObject) -> Plan:
    """OpenShift's label leaves no room for a named bundle."""
    plan = injected.derive(view, target)
    if keys.INJECT_BUNDLE not in target.labels:
        return plan
    message = f"{keys.INJECT_BUNDLE} has no effect beside {keys.INJECT_TRUSTED_CA}; use two ConfigMaps"
    if plan.reason == Reason.NONE:
        return replace(plan, reason=Reason.TWO_BUNDLES, message=message)
    return plan.adding(Notice(target.ref, Reason.TWO_BUNDLES, message))


def _fed_by(source: Ref, bundles: list[str]) -> tuple[Names, ...]:
    """The targets of the bundles that the object feeds now, then those of any that it fed before."""
    if not bundles:
        return of_kinds(BUNDLE_KINDS, labels=sources.label_for(source))
    listed = ",".join(bundles)
    selectors = (
        f"{keys.INJECT_BUNDLE} in ({listed})",
        f"{sources.label_for(source)},{keys.INJECT_BUNDLE} notin ({listed})",
    )
    return tuple(each for labels in selectors for each in of_kinds(BUNDLE_KINDS, labels=labels))


HANDLER = Trust()
