"""`trust`: CA bundles, by OpenShift's label or by name."""

from collections.abc import Iterable, Iterator

from unstale.contract.annotations import is_true
from unstale.contract.handler import Handler, Subject
from unstale.contract.handler import Keys as Keys
from unstale.contract.handler import Peer as Peer
from unstale.contract.inputs import opted_in
from unstale.contract.ledger import Ledger as Ledger
from unstale.contract.plans import Own as Own
from unstale.contract.plans import Patch as Patch
from unstale.contract.plans import Permit as Permit
from unstale.contract.plans import Plan
from unstale.contract.plans import Symptom as Symptom
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT as CONTEXT
from unstale.contract.view import METADATA, Finder, Reader, View
from unstale.handlers.trust import injected, keys, named, sources, trust_manager
from unstale.model import marks
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, NAMESPACE, PROXY, SECRET
from unstale.model.needs import API_ADDRESS as API_ADDRESS
from unstale.model.needs import GET, PATCH, Need
from unstale.model.needs import OWN as OWN
from unstale.model.needs import READ as READ
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref


class Trust(Handler):
    name = "trust"
    stage = 10
    needs = (Need(CONFIG_MAP, PATCH), Need(SECRET, PATCH), Need(PROXY, GET))
    opt_in = {keys.INJECT_TRUSTED_CA: (CONFIG_MAP,), keys.INJECT_BUNDLE: DATA_KINDS}
    annotations = dict.fromkeys(keys.ANNOTATIONS, DATA_KINDS)
    records = (keys.FALLBACK, keys.SOURCE_LABEL_PREFIX, marks.DUE)
    settings = (keys.BUNDLE_NAMESPACES,)
    peers = (trust_manager.PEER,)

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        if injected.is_input(view, changed):
            yield from view.scan([CONFIG_MAP], labels=keys.INJECT_TRUSTED_CA)
        if changed.kind == NAMESPACE and changed.name in keys.suppliers(view.policy):
            yield from view.scan(DATA_KINDS, labels=keys.INJECT_BUNDLE)
        if changed.kind not in DATA_KINDS:
            return
        found = view.get(changed, METADATA)
        bundles = sources.bundles_fed_by(found) if found else []
        if bundles or self.may_write(view.policy, changed, found):
            yield changed
        if changed.namespace in keys.suppliers(view.policy):
            yield from _fed_by(view, changed, bundles)

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if target is None:
            return None
        if problem := sources.why_no_supplier(view.policy, target):
            view.warn(ref, "NotASupplier", problem)
        if ref.kind == CONFIG_MAP and opted_in(target, keys.INJECT_TRUSTED_CA):
            if keys.INJECT_BUNDLE in target.labels:
                message = (
                    f"{keys.INJECT_BUNDLE} has no effect beside {keys.INJECT_TRUSTED_CA}; use two ConfigMaps"
                )
                view.warn(ref, "TwoBundles", message)
            return injected.derive(view, target)
        return named.derive(view, target) if keys.INJECT_BUNDLE in target.labels else None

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


def _fed_by(view: Finder, source: Ref, bundles: list[str]) -> Iterator[Subject]:
    """The targets of the bundles that the object feeds now, then those of any that it fed before."""
    fed_before = sources.label_for(source)
    if bundles:
        yield from view.scan(DATA_KINDS, labels=f"{keys.INJECT_BUNDLE} in ({','.join(bundles)})")
        fed_before += f",{keys.INJECT_BUNDLE} notin ({','.join(bundles)})"
    yield from view.scan(DATA_KINDS, labels=fed_before)


HANDLER = Trust()
