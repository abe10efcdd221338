"""Which changes can matter to `mirror`."""

from functools import partial

from unstale.contract.event_filter import EventFilter, Interest, Names
from unstale.contract.inputs import or_none
from unstale.contract.ownership import own_mark
from unstale.contract.policy import Policy
from unstale.handlers.mirror import copies, keys
from unstale.handlers.mirror.compat import is_mirror_source, mirror_acceptance, mirror_offer
from unstale.model.kinds import DATA_KINDS, SECRET, SERVICE_ACCOUNT
from unstale.model.objects import KubeObject


def event_filter(policy: Policy) -> EventFilter:
    return EventFilter((*DATA_KINDS, SERVICE_ACCOUNT), partial(_interest, policy))


def _interest(policy: Policy, found: KubeObject) -> Interest | None:
    ref = found.ref
    if ref.kind == SERVICE_ACCOUNT and (added := found.annotations.get(keys.PULL_SECRETS)):
        return Interest(inputs=tuple(Names(SECRET, ref.namespace, name) for name in added.split(",")))
    if ref.kind not in DATA_KINDS:
        return None
    mark, accepted = own_mark(found, copies.NAME), or_none(partial(mirror_acceptance, found, policy))
    # An object that has stopped being a source can still pause or prune its copies.
    sources = (*([mark.declared_by] if mark else ()), *(accepted.sources if accepted else ()))
    offer = or_none(partial(mirror_offer, found, policy))
    if offer is None:
        takes_part = sources or accepted is None or is_mirror_source(found, policy)
        return Interest(inputs=sources) if takes_part else None
    # Whatever has the name of a copy may be in its way.
    accounts = (Names(SERVICE_ACCOUNT, name=name) for name in offer.accounts)
    return Interest(inputs=sources, targets=(Names(ref.kind, name=offer.name), *accounts))
