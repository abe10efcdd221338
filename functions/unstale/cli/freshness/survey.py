"""One look at the cluster, as links: of everything, or around one object."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from unstale.cli.freshness.consumers import Consumers
from unstale.cli.freshness.links import Link, Status, link_of, unknown
from unstale.cli.freshness.nodes import with_nodes
from unstale.cluster.client import Cluster, Query
from unstale.contract.plans import Refusal
from unstale.declarations.policy import Policy
from unstale.engine.engine import Engine
from unstale.engine.inspector import Inspector
from unstale.engine.parallel import Helpers
from unstale.engine.view import Task
from unstale.model import marks
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.kinds import CONFIG_MAP, MACHINE_CONFIG, NAMESPACE
from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref, namespace_ref

THREADS = 8


class Survey:
    """What cannot be read becomes a link that says so. Only `begin` and `must_exist` raise ClusterError."""

    def __init__(
        self, cluster: Cluster, home: str, *, compat: tuple[str, ...] | None = None, with_diff: bool = False
    ) -> None:
        self.cluster = cluster
        self.helpers = Helpers(THREADS)
        self.policy = Policy(home)
        self.policy_ref = Ref(CONFIG_MAP, home, marks.POLICY_NAME)
        self._with_diff = with_diff
        self._inspector = Inspector(
            Engine(cluster, home), lambda policy: policy if compat is None else replace(policy, compat=compat)
        )

    def begin(self) -> Link | None:
        """Reads the policy. If that gives a link, nothing can be said of any target."""
        try:
            self.policy = self._inspector.policy()
        except (Refusal, Denied) as error:
            return self._failure(error)
        return None

    def must_exist(self, namespace: str) -> None:
        """A mistyped namespace must not pass for one in which nothing is stale."""
        try:
            found = self.cluster.get(namespace_ref(namespace), metadata_only=True)
        except Denied:
            return
        if found is None:
            raise BadValue(f"the namespace {namespace} does not exist")

    def everything(self, namespace: str = "", *, discover: bool = False) -> list[Link]:
        if namespace:
            self.must_exist(namespace)
        if obstacle := self.begin():
            # Without the policy nobody is known to have opted in, but pods can still be dated.
            links = [obstacle]
        elif namespace and not self.policy.covers(namespace):
            links = [
                unknown(f"{namespace} is not among the policy's only-namespaces, so nothing in it is kept up")
            ]
        else:
            links = self._links(self._inspector.everything(namespace))
            links += [] if namespace else self._left_behind()
        return tidy(self._discovering(links, namespace) if discover else links)

    def absent(self, refs: list[Ref]) -> set[Ref]:
        def is_absent(ref: Ref) -> bool:
            with contextlib.suppress(ClusterError):
                return self.cluster.get(ref, metadata_only=True) is None
            return False

        return set(itertools.compress(refs, self.helpers.each(is_absent, refs)))

    def affected_by(self, ref: Ref, wanted: Callable[[Task], bool]) -> list[Link]:
        return self._links(self._inspector.affected_by(ref, wanted))

    def writers_of(self, ref: Ref) -> list[Link]:
        return self._links(self._inspector.writers_of(ref)) if self.policy.covers(ref.namespace) else []

    def _links(self, outcomes: Iterator[Outcome]) -> list[Link]:
        links = []
        try:
            for outcome in outcomes:
                links.append(self._link(outcome))
        except (Refusal, ClusterError) as error:
            links.append(self._failure(error))
        return links

    def _link(self, outcome: Outcome) -> Link:
        link = link_of(outcome, self._with_diff)
        if link.target == self.policy_ref and link.status == Status.UNKNOWN:
            return replace(link, target=None, function="")
        try:
            if self._is_frozen(link):
                return link.now(Status.FROZEN, "Frozen", f"it holds nodes to its old values: {link.cause}")
            return with_nodes(self.cluster, link) if link.status == Status.FRESH else link
        except ClusterError as error:
            return link.now(Status.UNKNOWN, "Unreadable", str(error))

    def _is_frozen(self, link: Link) -> bool:
        """Our node configuration wins over upstream's, so one that stands still is worse than none."""
        ref = link.target
        if ref is None or link.status not in (Status.PAUSED, Status.WAITING):
            return False
        is_off = link.function not in self.policy.functions
        if ref.kind == MACHINE_CONFIG:
            stands_still = is_off or not link.is_current
        else:
            hosted = ref.kind == CONFIG_MAP and link.function == "hosted-trust"
            stands_still = hosted and (is_off or link.differs)
        return stands_still and self.cluster.get(ref, metadata_only=True) is not None

    def _left_behind(self) -> list[Link]:
        """With `only-namespaces` the engine does not even look at what it once wrote for nodes."""
        cause = "it holds nodes to its old values: the policy's only-namespaces excludes it"
        try:
            if not (self.policy.scope and self.cluster.serves(MACHINE_CONFIG)):
                return []
            ours = self.cluster.list(Query(MACHINE_CONFIG, labels=marks.MANAGED, metadata_only=True))
            return [Link("proxy", found.ref, Status.FROZEN, "Frozen", cause) for found in ours]
        except Denied:
            # That mode is for people who have no rights beyond their namespaces.
            return []
        except ClusterError as error:
            return [unknown(error)]

    def _discovering(self, links: list[Link], namespace: str) -> list[Link]:
        try:
            listed = (found.ref.name for found in self.cluster.list(Query(NAMESPACE, metadata_only=True)))
            names = {namespace} if namespace else set(self.policy.scope or listed)
        except ClusterError as error:
            return [*links, unknown(error)]
        return Consumers(self.cluster, guess=True).join(self.helpers, links, names)

    def _failure(self, error: Refusal | ClusterError) -> Link:
        if isinstance(error, ClusterError):
            return unknown(f"the policy, {self.policy_ref}, cannot be read: {error}")
        cause = str(error).removeprefix(f"{error.about}: ")
        return Link(
            "", error.about, Status.REFUSED, error.reason, f"{cause}; nothing is written until it is mended"
        )


def tidy(links: Iterable[Link]) -> list[Link]:
    """The worst first, and a failure that several searches met only once."""
    return sorted(dict.fromkeys(links), key=lambda link: link.order)
