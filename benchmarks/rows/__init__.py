"""Everything that can be measured, by the name that `--only` takes."""

from collections.abc import Callable

from benchmarks.lab import Lab
from benchmarks.results import Row
from benchmarks.rows import cold_start, fan_out, footprint, new_namespace, unused_events

ROWS: dict[str, Callable[[Lab], Row]] = {
    "one": fan_out.one_deployment,
    "deployments": fan_out.many_deployments,
    "bundle": fan_out.bundle,
    "memory": footprint.memory,
    "cold-start": cold_start.cold_start,
    "scale": footprint.scale,
    "events": unused_events.unused_events,
    "new-namespace": new_namespace.beside_many_sources,
    "pull-secret": new_namespace.pull_secret_window,
    "burst": fan_out.burst,
}
