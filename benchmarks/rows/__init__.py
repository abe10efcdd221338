"""Everything that can be measured, by the name that `--only` takes."""

from collections.abc import Callable
from functools import partial

from benchmarks.lab import Lab
from benchmarks.results import Row
from benchmarks.rows import cold_start, fan_out, footprint, namespaces, new_namespace, peer, unused_events

ROWS: dict[str, Callable[[Lab], Row]] = {
    "one": fan_out.one_deployment,
    "deployments": fan_out.many_deployments,
    "bundle": fan_out.bundle,
    "derivations": fan_out.derivations,
    "memory": footprint.memory,
    "cold-start": cold_start.cold_start,
    "scale": footprint.scale,
    "100-namespaces": partial(namespaces.many_namespaces, 1),
    "1000-namespaces": partial(namespaces.many_namespaces, 10),
    "large-secret": namespaces.large_secret,
    "events": unused_events.unused_events,
    "new-namespace": new_namespace.beside_many_sources,
    "pull-secret": new_namespace.pull_secret_window,
    "burst": fan_out.burst,
}
# With `--peer`, these take their place.
PEER_ROWS: dict[str, Callable[[Lab], Row]] = {
    "one": peer.one_deployment,
    "deployments": peer.many_deployments,
    "memory": peer.memory,
}
