"""Joins what the engine says of workloads with what their pods show, and adds those that have not opted in."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from unstale.cluster.client import Cluster
from unstale.contract.inputs import or_none
from unstale.engine.pool import WorkerPool
from unstale.formats.values import parse_bool
from unstale.handlers.rollout.keys import ROLLOUT
from unstale.model import kinds
from unstale.model.errors import ClusterError
from unstale.model.outcomes import Outcome, State, unreadable
from unstale.model.refs import Ref
from unstale.status.pods import Consumer, NamespacePods

_RESTARTABLE = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


class Consumers:
    """Goes through namespaces, and corrects the outcome of each workload by its pods."""

    def __init__(
        self,
        cluster: Cluster,
        *,
        guess: bool,
        inputs: Collection[Ref] | None = None,
        reader: Ref | None = None,
    ) -> None:
        """With `guess`, one that has not opted in can be probably stale.

        `inputs` narrows the look to their readers, and `reader` to one. Those are named even if nothing seems wrong.
        """
        self._cluster = cluster
        self._guess = guess
        self._inputs = inputs
        self._reader = reader

    def join(self, pool: WorkerPool, outcomes: list[Outcome], namespaces: Collection[str]) -> list[Outcome]:
        workloads: dict[str, list[Outcome]] = defaultdict(list)
        others = []
        for outcome in outcomes:
            if (
                outcome.target
                and outcome.target.kind in kinds.WORKLOAD_KINDS
                and outcome.target.namespace in namespaces
            ):
                workloads[outcome.target.namespace].append(outcome)
            else:
                others.append(outcome)
        joined = pool.each(lambda name: self._in(name, workloads[name]), sorted(namespaces))
        return others + [outcome for group in joined for outcome in group]

    def _in(self, namespace: str, outcomes: list[Outcome]) -> list[Outcome]:
        try:
            pods = NamespacePods(self._cluster, namespace)
        except ClusterError as error:
            unseen = unreadable(error, f"the workloads and pods in {namespace} were not seen")
            doubted = [
                outcome.becomes(State.FAILED, "Unreadable", unseen.message)
                if outcome.state == State.FRESH
                else outcome
                for outcome in outcomes
            ]
            return [*doubted, unseen]
        followed = {outcome.target for outcome in outcomes if outcome.state != State.IGNORED}
        return [
            *(self._followed(pods, outcome) for outcome in outcomes),
            *(
                each
                for ref, consumer in pods.consumers.items()
                if ref not in followed
                for each in self._other(pods, consumer)
            ),
        ]

    def _followed(self, pods: NamespacePods, outcome: Outcome) -> Outcome:
        consumer = pods.consumers.get(outcome.target) if outcome.target else None
        if consumer is None or outcome.state != State.FRESH:
            return outcome
        uses = [use for use in consumer.uses if use.input in outcome.sources and self._counts(use.input)]
        try:
            suspicion = None if consumer.restarted else pods.suspicion(consumer, uses)
            outcome = pods.with_pods(outcome)
        except ClusterError as error:
            return outcome.becomes(State.FAILED, "Unreadable", str(error))
        if suspicion is None or outcome.state != State.FRESH:
            return outcome
        cause = f"{suspicion[0]}, and it opted in only after that"
        return replace(
            outcome.becomes(State.PROBABLY_STALE, "FirstBaseline", cause), remedies=_restart(consumer)
        )

    def _other(self, pods: NamespacePods, consumer: Consumer) -> Iterator[Outcome]:
        uses = [use for use in consumer.uses if self._counts(use.input)]
        if not uses or self._reader not in (None, consumer.found.ref):
            return
        why, opt_in = _why_not_restarted(consumer)
        at_start = any(use.only_at_start for use in uses)
        how = "it reads this only at start" if at_start else "its mounted files follow, but nothing restarts"
        inputs = tuple(sorted({use.input for use in uses}))
        outcome = Outcome(
            "", consumer.found.ref, State.IGNORED, "NotOptedIn", f"{why}; {how}", inputs, remedies=opt_in
        )
        try:
            suspicion = pods.suspicion(consumer, uses) if self._guess else None
        except ClusterError as error:
            yield outcome.becomes(State.FAILED, "Unreadable", str(error))
            return
        if suspicion:
            outcome = outcome.becomes(State.PROBABLY_STALE, "NotOptedIn", f"{suspicion[0]}; {why}")
            yield replace(outcome, sources=suspicion[1], remedies=(*opt_in, *_restart(consumer)))
        elif self._inputs or self._reader:
            yield outcome

    def _counts(self, ref: Ref) -> bool:
        return self._inputs is None or ref in self._inputs


def _why_not_restarted(consumer: Consumer) -> tuple[str, tuple[tuple[str, ...], ...]]:
    """Why nothing restarts it, and the command that opts it in."""
    ref, label = consumer.found.ref, consumer.found.labels.get(ROLLOUT)
    if ref.kind == kinds.POD:
        return "it belongs to no workload that can opt in", ()
    if label is None:
        return "it has not opted in", (("label", *_address(ref), f"{ROLLOUT}=true"),)
    if or_none(lambda: parse_bool(label)):
        return "it has opted in, but does not follow this input", ()
    return f"its label {ROLLOUT} is not true", ()


def _restart(consumer: Consumer) -> tuple[tuple[str, ...], ...]:
    ref = consumer.found.ref
    return (("rollout", "restart", *_address(ref)),) if ref.kind in _RESTARTABLE else ()


def _address(ref: Ref) -> tuple[str, ...]:
    kind = f"{ref.kind.name.lower()}.{ref.kind.group}" if ref.kind.optional else str(ref.kind)
    return "-n", ref.namespace, f"{kind}/{ref.name}"
