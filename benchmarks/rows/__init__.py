"""Everything that can be measured, by the name that `--only` takes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.lab import Lab
from benchmarks.results import Row, beside
from benchmarks.rows import cold_start, fan_out, footprint, namespaces, new_namespace, peer, unused_events


def _once_for_each_release(row: Callable[[Lab], Row]) -> Callable[[Lab], Row]:
    """For a row in which releases cannot take turns, mostly since two such clusters would pass 8 GB."""

    def play(lab: Lab) -> Row:
        other = replace(lab, instead=lab.against, against=None)
        return beside(row(lab), row(other)) if lab.against else row(lab)

    return play


ROWS: dict[str, Callable[[Lab], Row]] = {
    "one": fan_out.one_deployment,
    "deployments": fan_out.many_deployments,
    "bundle": fan_out.bundle,
    "derivations": fan_out.derivations,
    "memory": footprint.memory,
    "cold-start": cold_start.cold_start,
    "scale": _once_for_each_release(footprint.scale),
    "100-namespaces": _once_for_each_release(partial(namespaces.many_namespaces, 1)),
    "1000-namespaces": _once_for_each_release(partial(namespaces.many_namespaces, 10)),
    "large-secret": _once_for_each_release(namespaces.large_secret),
    "events": unused_events.unused_events,
    "new-namespace": _once_for_each_release(new_namespace.beside_many_sources),
    "pull-secret": _once_for_each_release(new_namespace.pull_secret_window),
    "burst": fan_out.burst,
}
# With `--peer`, these take their place.
PEER_ROWS: dict[str, Callable[[Lab], Row]] = {
    "one": peer.one_deployment,
    "deployments": peer.many_deployments,
    "memory": peer.memory,
}
