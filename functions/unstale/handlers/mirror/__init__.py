"""`mirror`: copies of a ConfigMap or Secret follow it, in the namespaces that consent."""

from collections.abc import Iterator
from itertools import islice

from unstale.contract.event_filter import EventFilter
from unstale.contract.handler import Handler, Subject
from unstale.contract.inputs import or_none
from unstale.contract.plans import Plan
from unstale.contract.policy import Policy
from unstale.contract.view import METADATA, Finder, Reader, View
from unstale.handlers.mirror import copies, interests, keys, offers, pull_secrets, reflector, review
from unstale.handlers.mirror.compat import has_unlabelled_mirrors, is_mirror_source, mirror_acceptance
from unstale.handlers.mirror.declarations import copy_name
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, NAMESPACE, SECRET, SERVICE_ACCOUNT, Kind
from unstale.model.needs import OWN, PATCH, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref

# A new namespace has this many sources told at once that they lack its consent. The next sweep tells the rest.
SOURCES_TOLD_AT_ONCE = 3


class Mirror(Handler):
    name = copies.NAME
    stage = 40
    needs = (
        *(Need(kind, OWN) for kind in DATA_KINDS),
        Need(SERVICE_ACCOUNT, PATCH, component="pull-secrets"),
    )
    opt_in = {keys.MIRROR: DATA_KINDS}
    annotations = dict.fromkeys(keys.ANNOTATIONS, DATA_KINDS) | {
        keys.PULL_SECRET_FOR: (SECRET,),
        marks.ACCEPT_FROM: (*DATA_KINDS, NAMESPACE),
    }
    # `prune` is also read on a source that has just opted out.
    options = {keys.MIRROR: tuple(key for key in keys.ANNOTATIONS if key != keys.PRUNE)}
    records = keys.RECORDS
    key_list = keys.MIRRORED_KEYS
    settings = (keys.MIRROR_NAMESPACES,)
    peers = (reflector.PEER,)

    def event_filter(self, policy: Policy) -> EventFilter:
        return interests.event_filter(policy)

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        if changed.kind == NAMESPACE:
            # Its own sources may have been paused. The engine adds the copies that belong in it.
            for each in offers.all_sources(view, changed.name):
                yield each.ref
                yield from _fed_by(view, each.ref, each)
            yield from islice(_lacking_consent(view, changed.name), SOURCES_TOLD_AT_ONCE)
        elif changed.kind == SERVICE_ACCOUNT:
            yield from pull_secrets.affected_by_account(view, changed)
        elif changed.kind in DATA_KINDS:
            found = view.get(changed, METADATA)
            source = found if found and is_mirror_source(found, view.policy) else None
            if source or self.may_write(view.policy, changed, found):
                yield changed
            yield from _fed_by(view, changed, source)
            if changed.kind == SECRET and found is None:
                yield from pull_secrets.changed_accounts(view, changed.namespace, changed.name)

    def hinted(self, view: Finder, ref: Ref) -> Iterator[Subject]:
        found = view.get(ref, METADATA) if ref.kind in DATA_KINDS else None
        if found is None or is_mirror_source(found, view.policy):
            yield from self.affected(view, ref)
        elif self.may_write(view.policy, ref, found):
            # Only a former source has copies to look for, and each list of them covers the whole cluster.
            yield ref

    def subjects(self, view: Finder, namespace: str) -> Iterator[Subject]:
        yield from view.scan(DATA_KINDS, namespace, keys.MIRROR_OF)
        yield from pull_secrets.changed_accounts(view, namespace)
        offered: set[Kind] = set(DATA_KINDS) if has_unlabelled_mirrors(view.policy) else set()
        for source in offers.all_sources(view):
            offered.add(source.ref.kind)
            if namespace in ("", source.ref.namespace):
                yield source.ref
            yield from _destinations(view, source, namespace)
        # An object accepts a source by annotation, and gets its label only when we first hear of it.
        unlabelled = view.scan(sorted(offered), namespace, f"!{keys.MIRROR_OF}", role=METADATA)
        yield from (found.ref for found in unlabelled if self.may_write(view.policy, found.ref, found))

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        if found is None or found.labels.get(marks.MANAGED) == self.name or keys.MIRROR_OF in found.labels:
            return ref.kind in DATA_KINDS
        acceptance = or_none(lambda: mirror_acceptance(found, policy))
        return acceptance is None or bool(acceptance.sources)

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind == SERVICE_ACCOUNT:
            return pull_secrets.derive(view, target) if target else None
        plan = copies.derive(view, ref, target)
        return (
            review.reviewed(view, target, plan) if target and is_mirror_source(target, view.policy) else plan
        )

    def disclose(self, view: Reader, outcome: Outcome) -> Outcome:
        return review.with_refusing_namespaces(view, outcome)

    def why_idle(self, found: KubeObject) -> str | None:
        return f"no namespace matches its {keys.TO} and {keys.TO_SELECTOR}"


def _fed_by(view: Finder, ref: Ref, source: KubeObject | None) -> Iterator[Subject]:
    """The copies that it has, whether or not it is still a source, then those that it should have."""
    yield from view.scan([ref.kind], labels=f"{keys.MIRROR_OF}={offers.source_label(ref)}")
    if source:
        yield from _destinations(view, source)
        if ref.kind == SECRET:
            yield from pull_secrets.changed_accounts(view, secret=copy_name(source))


def _destinations(view: Finder, source: KubeObject, within: str = "") -> Iterator[Ref]:
    if offer := offers.offer_of(view, source):
        for copy in offers.destinations(view, offer, within):
            yield copy
            yield from pull_secrets.accounts_of(offer, copy)


def _lacking_consent(view: Finder, namespace: str) -> Iterator[Ref]:
    for source in view.scan(DATA_KINDS, labels=keys.MIRROR, role=METADATA):
        if not keys.may_mirror_anywhere(view.policy, source.ref.namespace) and (
            offer := offers.offer_of(view, source)
        ):
            selected = offers.selected(view, offer, namespace)
            yield from (source.ref for each in selected if not offers.permitted(view, source.ref, each))


HANDLER = Mirror()
