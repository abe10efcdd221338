"""Joins what the engine says of workloads with what their pods show, and adds those that have not opted in."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from unstale.cli.freshness.links import Link, Status, unknown
from unstale.cli.freshness.pods import Consumer, Residents
from unstale.cluster.client import Cluster
from unstale.contract.inputs import or_none
from unstale.engine.parallel import Helpers
from unstale.formats.values import parse_bool
from unstale.model import kinds, marks
from unstale.model.errors import ClusterError
from unstale.model.refs import Ref

_RESTARTABLE = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


class Consumers:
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

    def join(self, helpers: Helpers, links: list[Link], namespaces: Collection[str]) -> list[Link]:
        workloads: dict[str, list[Link]] = defaultdict(list)
        others = []
        for link in links:
            if (
                link.target
                and link.target.kind in kinds.WORKLOAD_KINDS
                and link.target.namespace in namespaces
            ):
                workloads[link.target.namespace].append(link)
            else:
                others.append(link)
        joined = helpers.each(lambda name: self._in(name, workloads[name]), sorted(namespaces))
        return others + [link for group in joined for link in group]

    def _in(self, namespace: str, links: list[Link]) -> list[Link]:
        residents = Residents(self._cluster, namespace)
        try:
            consumers = residents.consumers
        except ClusterError as error:
            cause = f"the workloads and pods in {namespace} were not seen: {error}"
            doubted = [
                link.now(Status.UNKNOWN, "Unreadable", cause) if link.status == Status.FRESH else link
                for link in links
            ]
            return [*doubted, unknown(cause)]
        followed = {link.target for link in links if link.status != Status.IGNORED}
        return [
            *(self._followed(residents, link) for link in links),
            *(
                each
                for ref in consumers
                if ref not in followed
                for each in self._other(residents, consumers[ref])
            ),
        ]

    def _followed(self, residents: Residents, link: Link) -> Link:
        consumer = residents.consumers.get(link.target) if link.target else None
        if consumer is None or link.status != Status.FRESH:
            return link
        uses = [use for use in consumer.uses if use.input in link.sources and self._counts(use.input)]
        try:
            suspicion = None if consumer.restarted else residents.suspicion(consumer, uses)
            link = residents.with_pods(link)
        except ClusterError as error:
            return link.now(Status.UNKNOWN, "Unreadable", str(error))
        if suspicion is None or link.status != Status.FRESH:
            return link
        cause = f"{suspicion[0]}, and it opted in only after that"
        return replace(link.now(Status.PROBABLY_STALE, "FirstBaseline", cause), remedies=_restart(consumer))

    def _other(self, residents: Residents, consumer: Consumer) -> Iterator[Link]:
        uses = [use for use in consumer.uses if self._counts(use.input)]
        if not uses or self._reader not in (None, consumer.found.ref):
            return
        why, opt_in = _standing(consumer)
        at_start = any(use.only_at_start for use in uses)
        how = "it reads this only at start" if at_start else "its mounted files follow, but nothing restarts"
        inputs = tuple(sorted({use.input for use in uses}))
        link = Link(
            "", consumer.found.ref, Status.IGNORED, "NotOptedIn", f"{why}; {how}", inputs, remedies=opt_in
        )
        try:
            suspicion = residents.suspicion(consumer, uses) if self._guess else None
        except ClusterError as error:
            yield link.now(Status.UNKNOWN, "Unreadable", str(error))
            return
        if suspicion:
            link = link.now(Status.PROBABLY_STALE, "NotOptedIn", f"{suspicion[0]}; {why}")
            yield replace(link, sources=suspicion[1], remedies=(*opt_in, *_restart(consumer)))
        elif self._inputs or self._reader:
            yield link

    def _counts(self, ref: Ref) -> bool:
        return self._inputs is None or ref in self._inputs


def _standing(consumer: Consumer) -> tuple[str, tuple[tuple[str, ...], ...]]:
    """Why nothing restarts it, and the command that opts it in."""
    ref, label = consumer.found.ref, consumer.found.labels.get(marks.ROLLOUT)
    if ref.kind == kinds.POD:
        return "it belongs to no workload that can opt in", ()
    if label is None:
        return "it has not opted in", (("label", *_address(ref), f"{marks.ROLLOUT}=true"),)
    if or_none(lambda: parse_bool(label)):
        return "it has opted in, but does not follow this input", ()
    return f"its label {marks.ROLLOUT} is not true", ()


def _restart(consumer: Consumer) -> tuple[tuple[str, ...], ...]:
    ref = consumer.found.ref
    return (("rollout", "restart", *_address(ref)),) if ref.kind in _RESTARTABLE else ()


def _address(ref: Ref) -> tuple[str, ...]:
    kind = f"{ref.kind.name.lower()}.{ref.kind.group}" if ref.kind.optional else str(ref.kind)
    return "-n", ref.namespace, f"{kind}/{ref.name}"
