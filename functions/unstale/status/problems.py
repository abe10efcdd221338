"""The ledger of what is not fresh. Metrics come from it, and its changes are what notifications tell."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Self

import msgspec
from msgspec import Struct
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from unstale.cluster.client import Cluster
from unstale.contract.ledger import Ledger
from unstale.engine.ledger import Ledgers
from unstale.model.digests import digest
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref
from unstale.model.turns import in_turns
from unstale.status.documents import exit_code_of

MAX_PROBLEMS = 1000
MAX_INPUTS = 8
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Problem(Struct, frozen=True, omit_defaults=True):
    """One target that is not fresh. Its cause is kept only as a digest, so that the ledger stays small."""

    # The namespace whose report covers it.
    report: str
    function: str
    # As `str(ref)` gives it. Empty where a search failed.
    target: str
    state: State
    reason: str
    cause: str
    since: Moment
    # Digests of the names of the objects whose change may mend it.
    inputs: tuple[str, ...] = ()
    # Whether receivers have heard that it is broken, and so are to hear when it is not.
    told: bool = False
    # What the API server answered to the last write, if that failed. Only the engine sees this.
    failure: str = ""

    @classmethod
    def of(cls, outcome: Outcome, report: str, since: datetime) -> Self:
        refs = dict.fromkeys(filter(None, [outcome.target, outcome.culprit, *outcome.inputs]))
        inputs = tuple(map(name_digest, refs))[:MAX_INPUTS]
        return cls(
            report, *key_of(outcome), outcome.state, outcome.reason, cause_digest(outcome), since, inputs
        )

    @property
    def key(self) -> tuple[str, str]:
        return self.function, self.target


class Letter(Struct, frozen=True):
    """A change of state that some receivers have yet to hear of."""

    id: str
    topic: str
    target: str
    reason: str
    cause: str
    command: str
    # The names of those receivers, when it was written, and when any replica is to send it again.
    owed: tuple[str, ...]
    since: Moment
    due: Moment


class Overview(Struct):
    """The entries of the ledger."""

    # For each namespace with targets, how many are in each state.
    counts: dict[str, dict[State, int]] = {}
    problems: list[Problem] = []
    # The bundles of whose expiry receivers have heard.
    expiring: dict[str, Moment] = {}
    unsent: list[Letter] = []

    @classmethod
    def of(cls, entries: Json) -> Self:
        return msgspec.convert(entries, cls)

    def entries(self) -> Json:
        entries: Json = msgspec.json.decode(msgspec.json.encode(self))
        return {name: value for name, value in entries.items() if value}

    def unlisted(self) -> Counter[str]:
        """By namespace, the targets that are not fresh and found no room."""
        total = {
            name: sum(count for state, count in counts.items() if exit_code_of(state))
            for name, counts in self.counts.items()
        }
        return Counter(total) - Counter(each.report for each in self.problems)


def _next_letter(entries: Json) -> str | None:
    return min((each["due"] for each in entries.get("unsent", ())), default=None)


# Forgetting it costs one repeated message for each broken target.
STATUS_LEDGER = Ledger("status", Overview, disposable=True, due=_next_letter)


def read_overview(cluster: Cluster, home: str) -> Overview:
    return Overview.of(Ledgers(cluster, home).read(STATUS_LEDGER))


def key_of(outcome: Outcome) -> tuple[str, str]:
    return outcome.function, str(outcome.target or "")


def name_digest(ref: Ref) -> str:
    return digest(str(ref), length=8)


def cause_digest(outcome: Outcome) -> str:
    return digest(outcome.message.removeprefix(f"{outcome.target}: "), length=8)


def bounded(problems: Iterable[Problem]) -> list[Problem]:
    """Namespaces take turns, so that one with many problems crowds out no other."""
    worst_first = sorted(problems, key=lambda each: (each.report, each.state.rank, each.key))
    return list(islice(in_turns(worst_first, lambda each: each.report), MAX_PROBLEMS))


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
