"""`mirror`: copies of a ConfigMap or Secret follow it, in the namespaces that consent."""

from collections.abc import Iterator

from unstale.contract.handler import Handler, Subject
from unstale.contract.handler import Keys as Keys
from unstale.contract.handler import Peer as Peer
from unstale.contract.inputs import or_none
from unstale.contract.ledger import Ledger as Ledger
from unstale.contract.plans import Own as Own
from unstale.contract.plans import Patch as Patch
from unstale.contract.plans import Permit as Permit
from unstale.contract.plans import Plan
from unstale.contract.plans import Symptom as Symptom
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT as CONTEXT
from unstale.contract.view import METADATA, Finder, View
from unstale.contract.view import Reader as Reader
from unstale.handlers.mirror import copies, keys, offers, reflector
from unstale.handlers.mirror.compat import has_unlabelled_mirrors, is_mirror_source, mirror_acceptance
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, NAMESPACE, Kind
from unstale.model.needs import API_ADDRESS as API_ADDRESS
from unstale.model.needs import GET as GET
from unstale.model.needs import OWN, Need
from unstale.model.needs import PATCH as PATCH
from unstale.model.needs import READ as READ
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


class Mirror(Handler):
    name = copies.NAME
    stage = 40
    needs = tuple(Need(kind, OWN) for kind in DATA_KINDS)
    opt_in = {keys.MIRROR: DATA_KINDS}
    annotations = dict.fromkeys(keys.ANNOTATIONS, DATA_KINDS) | {marks.ACCEPT_FROM: (*DATA_KINDS, NAMESPACE)}
    records = (keys.MIRROR_OF, keys.MIRRORED_KEYS)
    key_list = keys.MIRRORED_KEYS
    settings = (keys.MIRROR_NAMESPACES,)
    peers = (reflector.PEER,)

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        if changed.kind == NAMESPACE:
            # Its sources may have been paused, and the others may be waiting for its consent.
            for each in offers.all_sources(view):
                yield each.ref
                if each.ref.namespace == changed.name:
                    yield from _fed_by(view, each.ref, each)
        elif changed.kind in DATA_KINDS:
            found = view.get(changed, METADATA)
            source = found if found and is_mirror_source(found, view.policy) else None
            if source or self.may_write(view.policy, changed, found):
                yield changed
            yield from _fed_by(view, changed, source)

    def subjects(self, view: Finder, namespace: str) -> Iterator[Subject]:
        yield from view.scan(DATA_KINDS, namespace, keys.MIRROR_OF)
        offered: set[Kind] = set(DATA_KINDS) if has_unlabelled_mirrors(view.policy) else set()
        for source in offers.all_sources(view):
            offered.add(source.ref.kind)
            if namespace in ("", source.ref.namespace):
                yield source.ref
            yield from offers.destinations(view, source, namespace)
        # An object accepts a source by annotation, and gets its label only when we first hear of it.
        unlabelled = view.scan(sorted(offered), namespace, f"!{keys.MIRROR_OF}", role=METADATA)
        yield from (found.ref for found in unlabelled if self.may_write(view.policy, found.ref, found))

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        if found is None or found.labels.get(marks.MANAGED) == self.name or keys.MIRROR_OF in found.labels:
            return ref.kind in DATA_KINDS
        acceptance = or_none(lambda: mirror_acceptance(found, policy))
        return acceptance is None or bool(acceptance.sources)

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        plan = copies.derive(view, ref, target)
        if plan is None and target and is_mirror_source(target, view.policy):
            offers.review(view, target)
        return plan

    def why_idle(self, found: KubeObject) -> str | None:
        return f"no namespace matches its {keys.TO} and {keys.TO_SELECTOR}"


def _fed_by(view: Finder, ref: Ref, source: KubeObject | None) -> Iterator[Subject]:
    """The copies that it has, whether or not it is still a source, then those that it should have."""
    yield from view.scan([ref.kind], labels=f"{keys.MIRROR_OF}={copies.source_label(ref)}")
    if source:
        yield from offers.destinations(view, source)


HANDLER = Mirror()
