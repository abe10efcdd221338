"""`trust`: CA bundles, by OpenShift's label or by name."""

from unstale.model.reasons import Reason
from collections.abc import Iterable, Iterator
from dataclasses import replace

from unstale.contract.annotations import is_true
from unstale.contract.event_filter import EventFilter, Names
from unstale.contract.handler import Handler, Subject
from unstale.contract.inputs import opted_in
from unstale.contract.plans import Plan
from unstale.contract.policy import Policy
from unstale.contract.view import METADATA, Finder, Reader, View
from unstale.handlers.trust import injected, keys, named, overlap, sources, trust_manager
from unstale.handlers.trust.keys import BUNDLE_KINDS
from unstale.model import marks
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, DATA_KINDS, NAMESPACE, PROXY, SECRET
from unstale.model.needs import GET, PATCH, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref


class Trust(Handler):
    name = "trust"
    stage = 10
    needs = (
        Need(CONFIG_MAP, PATCH),
        Need(SECRET, PATCH),
        Need(PROXY, GET),
        Need(CLUSTER_TRUST_BUNDLE, PATCH, component="cluster-trust-bundles"),
    )
    opt_in = {keys.INJECT_TRUSTED_CA: (CONFIG_MAP,), keys.INJECT_BUNDLE: BUNDLE_KINDS}
    labels = {keys.BUNDLE_SOURCE_PREFIX: BUNDLE_KINDS}
    annotations = dict.fromkeys((*keys.LAYOUT, keys.SOURCE_KEY), DATA_KINDS) | dict.fromkeys(
        (*keys.CHOICE, keys.DISTRUST), BUNDLE_KINDS
    )
    options = {
        keys.INJECT_BUNDLE: (*keys.LAYOUT, *keys.CHOICE),
        keys.BUNDLE_SOURCE_PREFIX: (keys.SOURCE_KEY, keys.DISTRUST),
    }
    records = (keys.FALLBACK, keys.SOURCE_LABEL_PREFIX, marks.DUE)
    settings = (keys.BUNDLE_NAMESPACES,)
    peers = (trust_manager.PEER,)

    def event_filter(self, policy: Policy) -> EventFilter:
        # To know which CA the Proxy names, the source would have to read the Proxy's passwords too.
        return EventFilter(
            BUNDLE_KINDS, fixed=(injected.MANAGED_BUNDLE, Names(CONFIG_MAP, injected.USER_CA_NAMESPACE))
        )

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        if injected.is_input(view, changed):
            yield from view.scan([CONFIG_MAP], labels=keys.INJECT_TRUSTED_CA)
        if changed.kind == NAMESPACE and keys.may_supply(view.policy, changed.name):
            yield from view.scan(BUNDLE_KINDS, labels=keys.INJECT_BUNDLE)
        if changed.kind not in BUNDLE_KINDS:
            return
        found = view.get(changed, METADATA)
        bundles = sources.bundles_fed_by(found) if found else []
        if bundles or self.may_write(view.policy, changed, found):
            yield changed
        if keys.may_supply(view.policy, changed.namespace):
            yield from _fed_by(view, changed, bundles)

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        return (
            found is not None and ref.kind in BUNDLE_KINDS and not self.opt_in.keys().isdisjoint(found.labels)
        )

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if target is None:
            return None
        if problem := sources.why_no_supplier(view.policy, target):
            view.warn(ref, Reason.NOT_A_SUPPLIER, problem)
        if ref.kind == CONFIG_MAP and opted_in(target, keys.INJECT_TRUSTED_CA):
            return _injected(view, target)
        return named.derive(view, target) if keys.INJECT_BUNDLE in target.labels else None

    def unused_ledgers(self, view: Reader) -> Iterable[KubeObject]:
        return overlap.unused_ledgers(view)

    def beside(self, view: Reader, ref: Ref) -> Iterable[Outcome]:
        return injected.operator_step(view, ref)

    def remarks(self, policy: Policy, found: KubeObject) -> Iterable[str]:
        if problem := sources.why_no_supplier(policy, found):
            return [problem]
        return [
            f"nothing has the label {keys.INJECT_BUNDLE}={name}"
            if is_true(found.labels[keys.BUNDLE_SOURCE_PREFIX + name])
            else f"its label {keys.BUNDLE_SOURCE_PREFIX}{name} is not true"
            for name in sources.bundles_fed_by(found)
        ]


def _injected(view: View, target: KubeObject) -> Plan:
    """OpenShift's label leaves no room for a named bundle."""
    if keys.INJECT_BUNDLE not in target.labels:
        return injected.derive(view, target)
    message = f"{keys.INJECT_BUNDLE} has no effect beside {keys.INJECT_TRUSTED_CA}; use two ConfigMaps"
    view.warn(target.ref, Reason.TWO_BUNDLES, message)
    plan = injected.derive(view, target)
    return (
        replace(plan, state=State.REFUSED, reason=Reason.TWO_BUNDLES, message=message)
        if plan.state == State.FRESH
        else plan
    )


def _fed_by(view: Finder, source: Ref, bundles: list[str]) -> Iterator[Subject]:
    """The targets of the bundles that the object feeds now, then those of any that it fed before."""
    fed_before = sources.label_for(source)
    if bundles:
        yield from view.scan(BUNDLE_KINDS, labels=f"{keys.INJECT_BUNDLE} in ({','.join(bundles)})")
        fed_before += f",{keys.INJECT_BUNDLE} notin ({','.join(bundles)})"
    yield from view.scan(BUNDLE_KINDS, labels=fed_before)


HANDLER = Trust()
