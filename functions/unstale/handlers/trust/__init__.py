"""`trust`: CA bundles, by OpenShift's label or by name."""

from collections.abc import Iterator

from unstale.contract.inputs import opted_in
from unstale.contract.plans import Plan
from unstale.contract.view import Subject, View
from unstale.handlers.trust import injected, named, sources
from unstale.model import marks
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, NAMESPACE
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


class Trust:
    name = "trust"

    def affected(self, view: View, changed: Ref) -> Iterator[Subject]:
        if injected.is_input(view, changed):
            yield from view.scan([CONFIG_MAP], labels=marks.INJECT_TRUSTED_CA)
        if changed.kind == NAMESPACE and changed.name in view.policy.bundle_suppliers:
            yield from view.scan(DATA_KINDS, labels=marks.INJECT_BUNDLE)
        if changed.kind not in DATA_KINDS:
            return
        found = view.metadata(changed)
        bundles = sources.bundles_fed_by(found) if found else []
        if bundles or self.may_write(view, changed, found):
            yield changed
        if changed.namespace in view.policy.bundle_suppliers:
            yield from _fed_by(view, changed, bundles)

    def subjects(self, view: View, namespace: str) -> Iterator[Subject]:
        yield from view.scan([CONFIG_MAP], namespace, marks.INJECT_TRUSTED_CA)
        yield from view.scan(DATA_KINDS, namespace, marks.INJECT_BUNDLE)

    def may_write(self, view: View, ref: Ref, found: KubeObject | None) -> bool:
        return found is not None and any(
            key in found.labels for key in (marks.INJECT_TRUSTED_CA, marks.INJECT_BUNDLE)
        )

    def derive(self, view: View, subject: Ref) -> Plan | None:
        target = view.get(subject)
        if target is None:
            return None
        sources.review(view, target)
        if subject.kind == CONFIG_MAP and opted_in(target, marks.INJECT_TRUSTED_CA):
            if marks.INJECT_BUNDLE in target.labels:
                message = f"{marks.INJECT_BUNDLE} has no effect beside {marks.INJECT_TRUSTED_CA}; use two ConfigMaps"
                view.warn(subject, "TwoBundles", message)
            return injected.derive(view, target)
        return named.derive(view, target) if marks.INJECT_BUNDLE in target.labels else None


def _fed_by(view: View, source: Ref, bundles: list[str]) -> Iterator[Subject]:
    """The targets of the bundles that the object feeds now, then those of any that it fed before."""
    fed_before = sources.label_for(source)
    if bundles:
        yield from view.scan(DATA_KINDS, labels=f"{marks.INJECT_BUNDLE} in ({','.join(bundles)})")
        fed_before += f",{marks.INJECT_BUNDLE} notin ({','.join(bundles)})"
    yield from view.scan(DATA_KINDS, labels=fed_before)
