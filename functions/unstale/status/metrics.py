"""The ledger of problems as metrics. `unstale watch` serves them, so they are there while the functions sleep."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from unstale.model.outcomes import State
from unstale.status.problems import Overview

_LABELS = ("namespace", "kind", "name", "function", "state", "reason")


def of_overview(overview: Overview) -> Iterator[Metric]:
    named = GaugeMetricFamily(
        "unstale_target_not_fresh", "1 for each target that is not fresh.", labels=_LABELS
    )
    since = GaugeMetricFamily(
        "unstale_target_not_fresh_since_timestamp_seconds", "Since when it is in that state.", labels=_LABELS
    )
    for problem in overview.problems:
        kind, _, path = problem.target.partition(" ")
        namespace, _, name = path.rpartition("/")
        labels = namespace, kind, name, problem.function, problem.state.verdict, problem.reason
        named.add_metric(labels, 1)
        since.add_metric(labels, problem.since.timestamp())
    yield from (named, since)
    yield GaugeMetricFamily(
        "unstale_unnamed_targets",
        "Targets that are not fresh and have no series.",
        overview.unlisted().total(),
    )
    totals = sum(map(Counter, overview.counts.values()), Counter[State]())
    states = GaugeMetricFamily("unstale_target_states", "Targets in each state of `check`.", labels=["state"])
    for state in State:
        if state not in (State.CHANGED, State.IGNORED):
            states.add_metric([state.verdict], totals[state])
    yield states
