"""`mirror`: copies of a ConfigMap or Secret follow it, in the namespaces that consent."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from unstale.contract.dependencies import Dependencies, Given, Names, Place, of_kinds, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import is_true, or_none
from unstale.contract.keys import Keys
from unstale.contract.ownership import own_mark
from unstale.contract.plans import Plan
from unstale.contract.policy import Policy
from unstale.contract.view import View
from unstale.handlers.mirror import copies, keys, offers, pull_secrets, reflector, review
from unstale.handlers.mirror.declarations import Offer, copy_name
from unstale.handlers.mirror.offers import (
    has_unlabelled_mirrors,
    is_mirror_source,
    mirror_acceptance,
    offer_of,
)
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, NAMESPACE, SECRET, SERVICE_ACCOUNT
from unstale.model.needs import OWN, PATCH, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref

# A new namespace has this many sources told at once that they lack its consent. The next sweep tells the rest.
SOURCES_TOLD_AT_ONCE = 3
_KEYS = Keys(
    opt_in={keys.MIRROR: DATA_KINDS},
    annotations=dict.fromkeys(keys.ANNOTATIONS, DATA_KINDS)
    | {keys.PULL_SECRET_FOR: (SECRET,), marks.ACCEPT_FROM: (*DATA_KINDS, NAMESPACE)},
    # `prune` is also read on a source that has just opted out.
    options={keys.MIRROR: tuple(key for key in keys.ANNOTATIONS if key != keys.PRUNE)},
    records=keys.RECORDS,
    key_list=keys.MIRRORED_KEYS,
)


class Mirror(Handler):
    name = copies.NAME
    stage = 40
    needs = (
        *(Need(kind, OWN) for kind in DATA_KINDS),
        Need(SERVICE_ACCOUNT, PATCH, component="pull-secrets"),
    )
    settings = (keys.MIRROR_NAMESPACES,)
    keys = _KEYS
    peers = (reflector.PEER,)

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        if (scope := scope_of(ref, policy)) is not None:
            return _of_scope(policy, scope, found if scope else None)
        if ref.kind in DATA_KINDS:
            return _of_data(ref, found, policy)
        if ref.kind != SERVICE_ACCOUNT or found is None:
            return Dependencies()
        added = filter(None, found.annotations.get(keys.PULL_SECRETS, "").split(","))
        reads = tuple(Names(SECRET, ref.namespace, name=name) for name in added)
        sources = Given(Names(SECRET, labels=keys.MIRROR), lambda each: [each])
        return Dependencies(reads, (ref,) if reads else (), (sources,))

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind == SERVICE_ACCOUNT:
            return pull_secrets.derive(view, target) if target else None
        plan = copies.derive(view, ref, target)
        return (
            review.reviewed(view, target, plan) if target and is_mirror_source(target, view.policy) else plan
        )

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if found.ref.kind in DATA_KINDS and is_true(found.labels.get(keys.MIRROR)) and not found.terminating:
            yield Notice(
                found.ref, Reason.NO_EFFECT, f"no namespace matches its {keys.TO} and {keys.TO_SELECTOR}"
            )


def _of_data(ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
    """An object that has stopped being a source can still pause or prune its copies."""
    copies_made = Names(ref.kind, labels=f"{keys.MIRROR_OF}={offers.source_label(ref)}")
    if found is None:
        accounts = [pull_secrets.accounts_with(ref.name, ref.namespace)] if ref.kind == SECRET else []
        return Dependencies((), (ref,), (copies_made, *accounts))
    mark, accepted = own_mark(found, copies.NAME), or_none(partial(mirror_acceptance, found, policy))
    reads: tuple[Ref | Names, ...] = (
        *([mark.declared_by] if mark else ()),
        *(accepted.sources if accepted else ()),
    )
    writes: list[Place] = [ref] if reads or accepted is None or keys.MIRROR_OF in found.labels else []
    if offer := offer_of(policy, found):
        writes += offers.destinations(policy, offer)
    if ref.kind == SECRET and is_mirror_source(found, policy):
        writes.append(pull_secrets.accounts_with(copy_name(found)))
    return Dependencies(reads, tuple(writes), (copies_made,))


def _of_scope(policy: Policy, scope: str, namespace: KubeObject | None) -> Dependencies:
    def accepting(found: KubeObject) -> list[Ref]:
        return [found.ref] if found.ref in _of_data(found.ref, found, policy).writes else []

    # An object accepts a source by annotation, and gets its label only when we first hear of it.
    unlabelled = {
        each.kind: Given(each, accepting) for each in of_kinds(DATA_KINDS, scope, f"!{keys.MIRROR_OF}")
    }
    told = count()

    def fed_by(source: KubeObject) -> Iterator[Place]:
        if not is_mirror_source(source, policy):
            return
        offer: Offer | None = offer_of(policy, source)
        if scope in ("", source.ref.namespace):
            own = _of_data(source.ref, source, policy)
            # The source may have been paused with its namespace.
            yield from (source.ref, *(own.neighbours if scope else ()), *own.writes)
        elif offer and namespace and offers.selects(offer, namespace):
            if offers.permitted(policy, source.ref, namespace):
                yield from offers.written_in(offer, namespace)
            elif next(told) < SOURCES_TOLD_AT_ONCE:
                yield source.ref
        yield unlabelled[source.ref.kind]

    sources = of_kinds(DATA_KINDS, labels="" if has_unlabelled_mirrors(policy) else keys.MIRROR)
    marked = (
        *of_kinds(DATA_KINDS, scope, keys.MIRROR_OF),
        Names(SERVICE_ACCOUNT, scope, keys.HAS_PULL_SECRETS),
    )
    by_peer = unlabelled.values() if has_unlabelled_mirrors(policy) else ()
    return Dependencies(writes=(*marked, *(Given(each, fed_by) for each in sources), *by_peer))


HANDLER = Mirror()
