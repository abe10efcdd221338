"""`mirror`: copies of a ConfigMap or Secret follow it, in the namespaces that consent."""

from collections.abc import Iterator

from unstale.contract.inputs import or_none
from unstale.contract.plans import Plan
from unstale.contract.view import Subject, View
from unstale.declarations.peers import has_unlabelled_mirrors, is_mirror_source, mirror_acceptance
from unstale.handlers.mirror import copies, offers
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, NAMESPACE, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


class Mirror:
    name = copies.NAME

    def affected(self, view: View, changed: Ref) -> Iterator[Subject]:
        if changed.kind == NAMESPACE:
            # Its sources may have been paused, and the others may be waiting for its consent.
            for each in offers.all_sources(view):
                yield each.ref
                if each.ref.namespace == changed.name:
                    yield from _fed_by(view, each.ref, each)
        elif changed.kind in DATA_KINDS:
            found = view.metadata(changed)
            source = found if found and is_mirror_source(found, view.policy) else None
            if source or self.may_write(view, changed, found):
                yield changed
            yield from _fed_by(view, changed, source)

    def subjects(self, view: View, namespace: str) -> Iterator[Subject]:
        yield from view.scan(DATA_KINDS, namespace, marks.MIRROR_OF)
        offered: set[Kind] = set(DATA_KINDS) if has_unlabelled_mirrors(view.policy) else set()
        for source in offers.all_sources(view):
            offered.add(source.ref.kind)
            if namespace in ("", source.ref.namespace):
                yield source.ref
            yield from offers.destinations(view, source, namespace)
        # An object accepts a source by annotation, and gets its label only when we first hear of it.
        unlabelled = view.scan(sorted(offered), namespace, f"!{marks.MIRROR_OF}", metadata_only=True)
        yield from (found.ref for found in unlabelled if self.may_write(view, found.ref, found))

    def may_write(self, view: View, ref: Ref, found: KubeObject | None) -> bool:
        if found is None or found.labels.get(marks.MANAGED) == self.name or marks.MIRROR_OF in found.labels:
            return ref.kind in DATA_KINDS
        acceptance = or_none(lambda: mirror_acceptance(found, view.policy))
        return acceptance is None or bool(acceptance.sources)

    def derive(self, view: View, subject: Ref) -> Plan | None:
        found = view.get(subject)
        plan = copies.derive(view, subject, found)
        if plan is None and found and is_mirror_source(found, view.policy):
            offers.review(view, found)
        return plan


def _fed_by(view: View, ref: Ref, source: KubeObject | None) -> Iterator[Subject]:
    """The copies that it has, whether or not it is still a source, then those that it should have."""
    yield from view.scan([ref.kind], labels=f"{marks.MIRROR_OF}={copies.source_label(ref)}")
    if source:
        yield from offers.destinations(view, source)
