"""The certificates that the bundles hold."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from unstale.cluster.client import Cluster
from unstale.contract.inputs import or_none
from unstale.formats.pem import parse_certificates
from unstale.model.errors import ClusterError
from unstale.model.outcomes import Outcome


@dataclass(frozen=True, order=True)
class Held:
    """One certificate in one bundle."""

    expires: datetime
    bundle: str
    subject: str
    fingerprint: str


def held_certificates(cluster: Cluster, outcomes: Iterable[Outcome]) -> list[Held]:
    """The soonest to expire comes first. Each bundle is read from one target, a fresh one if there is any."""
    worst_first = sorted(outcomes, key=lambda each: each.state.rank)
    targets = {each.expiry[0]: each.target for each in worst_first if each.expiry and each.target}
    held: set[Held] = set()
    for bundle, ref in targets.items():
        with contextlib.suppress(ClusterError):
            for raw in found.data.values() if (found := cluster.get(ref)) else ():
                certificates = or_none(partial(parse_certificates, raw)) or ()
                held |= {
                    Held(each.not_after, bundle, each.subject, each.fingerprint) for each in certificates
                }
    return sorted(held)
