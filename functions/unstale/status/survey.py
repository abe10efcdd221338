"""One look at the cluster: the outcome of every target, or of those around one object. It writes nothing."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from functools import partial
from typing import Any

from msgspec.structs import replace

from unstale.cluster.client import Cluster, Query
from unstale.contract.plans import Refusal
from unstale.contract.policy import Policy
from unstale.contract.registry import Registry
from unstale.contract.view import CONTEXT, Look
from unstale.engine.engine import Engine
from unstale.engine.reads import Reads
from unstale.engine.search import Found, Search, failure
from unstale.engine.view import Context, ScanningView, Task
from unstale.model import marks
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, DEPLOYMENT, MACHINE_CONFIG, NAMESPACE
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, Reason, State, unreadable
from unstale.model.refs import Ref, namespace_ref
from unstale.status.verdicts import frozen, judge

_INSTALLATION = (
    Query(CONFIG_MAP, labels=f"{marks.MANAGED}=ledger", metadata_only=True),
    Query(DEPLOYMENT, labels="app.kubernetes.io/name=unstale", metadata_only=True),
)


def require_home(cluster: Cluster, home: str, registry: Registry) -> None:
    """Raises BadValue if the namespace is absent although Unstale is or was at work in this cluster."""
    try:
        if cluster.get(namespace_ref(home), metadata_only=True):
            return
    except Denied:
        return
    for trace in _traces(cluster, registry):
        raise BadValue(
            f"the home namespace {home} does not exist, but {trace}; name the right one with --home-namespace"
        )


def _traces(cluster: Cluster, registry: Registry) -> Iterator[str]:
    for query in _INSTALLATION:
        yield from (f"Unstale is installed in {each.ref.namespace}" for each in _listed(cluster, query))
    with contextlib.suppress(Denied):
        usual = cluster.get(namespace_ref(marks.DEFAULT_HOME), metadata_only=True)
        if usual and not usual.terminating:
            yield f"{marks.DEFAULT_HOME} does"
    for label, kinds in {marks.MANAGED: (*DATA_KINDS, MACHINE_CONFIG), **registry.opt_in}.items():
        for kind in filter(cluster.serves, kinds):
            for found in _listed(cluster, Query(kind, labels=label, metadata_only=True)):
                if found.our_last_write or any(
                    key in registry.records for key in (*found.labels, *found.annotations)
                ):
                    yield f"Unstale has written {found.ref}"


def _listed(cluster: Cluster, query: Query) -> Iterator[KubeObject]:
    with contextlib.suppress(Denied):
        yield from cluster.list(query)


class Survey:
    """Each call reads afresh. What cannot be read becomes an outcome that says so, unless the cluster is away."""

    def __init__(
        self,
        engine: Engine,
        *,
        compat: tuple[str, ...] | None = None,
        with_diff: bool = False,
        strict: bool = False,
        as_user: bool = True,
    ) -> None:
        """`compat` previews that setting of the policy. The server reads with its own rights, and not `as_user`."""
        blank = engine.new_context(follows_up=not as_user)
        self.cluster, self.pool, self.registry = blank.reads.cluster, blank.reads.pool, blank.registry
        self.policy, self.policy_ref = self.registry.read_policy(blank.home, None), blank.policy_ref
        self.compat, self.strict, self.is_preview = compat, strict, compat is not None
        self._engine = engine
        self._with_diff = with_diff
        self._as_user = as_user
        self._assumed: Policy | None = None
        self._shared: Reads | None = None
        self._look = Look(strict, self.is_preview)

    def assuming_defaults(self) -> "Survey":
        """For someone who may not read the policy."""
        assuming = copy(self)
        assuming._assumed = self.registry.read_policy(self.policy.home, None)
        return assuming

    def thorough(self, **questions: Any) -> "Survey":
        """One in which all pods count. The arguments are further fields of `Look`."""
        closer = copy(self)
        closer._look = replace(self._look, thorough=True, **questions)
        return closer

    def sharing_reads(self) -> "Survey":
        """For many small questions, each of which would otherwise make the same lists."""
        sharing = copy(self)
        sharing._shared = self._new_context().reads
        return sharing

    def new_view(self) -> ScanningView:
        """Under the policy that was last read."""
        return ScanningView(dataclasses.replace(self._new_context(), policy=self.policy))

    def begin(self) -> Outcome | None:
        """Reads the policy. If that gives an outcome, nothing can be said of any target."""
        if self._as_user:
            require_home(self.cluster, self.policy.home, self.registry)
        try:
            self.policy = ScanningView(self._new_context()).policy
        except (Refusal, Denied) as error:
            return self._failure(error)
        return None

    def everything(self, namespace: str = "", *, discover: bool = False) -> list[Outcome]:
        # A mistyped namespace must not pass for one in which nothing is stale.
        if namespace and self.absent([namespace_ref(namespace)]):
            raise BadValue(f"the namespace {namespace} does not exist")
        obstacle = self.begin()
        survey = self.thorough(guess=True) if discover else self
        if obstacle:
            # Without the policy nobody is known to have opted in, but pods can still be dated.
            outcomes = [obstacle]
        elif namespace and not self.policy.covers(namespace):
            message = f"{namespace} is not among the policy's only-namespaces, so nothing in it is kept up"
            outcomes = [unreadable(BadValue(message))]
        else:
            names = self.registry.names
            outcomes = survey._judge(
                lambda search, _: (each for n in names for each in search.finder(n).everything(namespace))
            )
            outcomes += self._stranded() if self.policy.only_namespaces and not namespace else []
        try:
            if discover:
                listed = (found.ref.name for found in self.cluster.list(Query(NAMESPACE, metadata_only=True)))
                spaces = [namespace] if namespace else self.policy.scope or filter(self.policy.covers, listed)
                outcomes += survey.beside([*map(namespace_ref, spaces)], outcomes)
        except ClusterError as error:
            outcomes.append(unreadable(error))
        return tidy(outcomes)

    def absent(self, refs: list[Ref]) -> set[Ref]:
        def is_absent(ref: Ref) -> bool:
            with contextlib.suppress(ClusterError):
                return self.cluster.get(ref, metadata_only=True) is None
            return False

        return set(itertools.compress(refs, self.pool.each(is_absent, refs)))

    def affected_by(self, ref: Ref, wanted: Callable[[Task], bool]) -> list[Outcome]:
        """The targets that an event about this object would reconcile."""
        names = self.registry.names
        return self._judge(
            lambda search, _: (each for each in search.affected(names, ref) if wanted(each[0]))
        )

    def writers_of(self, ref: Ref) -> list[Outcome]:
        """By the functions that keep up the content of this ConfigMap or Secret."""

        def find(search: Search, view: ScanningView) -> Iterator[Found]:
            return (
                (Task(name, ref), None)
                for name in self.registry.writers_of(ref, view.get(ref, CONTEXT), view.policy)
            )

        return self._judge(find) if self.policy.covers(ref.namespace) else []

    def beside(self, refs: Collection[Ref], outcomes: Iterable[Outcome] = ()) -> list[Outcome]:
        """What depends on these objects, or is in these Namespaces, and that no function keeps up."""
        judged = {each.target: each for each in outcomes if each.target}

        def beside(ref: Ref) -> list[Outcome]:
            view = self.new_view()
            try:
                return [each for handler in self.registry for each in handler.beside(view, ref, judged)]
            except ClusterError as error:
                unseen = (
                    f"the workloads and pods in {ref.name} were not seen" if ref.kind == NAMESPACE else ""
                )
                return [replace(unreadable(error, unseen), culprit=ref if unseen else None)]

        return [each for group in self.pool.each(beside, sorted(refs)) for each in group]

    def _new_context(self) -> Context:
        context = self._engine.new_context(follows_up=not self._as_user)
        context.reads.is_bounded = not self._as_user
        return dataclasses.replace(
            context,
            reads=self._shared or context.reads,
            look=self._look,
            as_user=self._as_user,
            policy=self._assumed,
            suppose=self._suppose,
        )

    def _suppose(self, policy: Policy) -> Policy:
        return policy if self.compat is None else dataclasses.replace(policy, compat=self.compat)

    def _judge(self, find: Callable[[Search, ScanningView], Iterable[Found]]) -> list[Outcome]:
        context, outcomes = self._new_context(), []

        def failed(outcome: Outcome) -> None:
            unseen = replace(outcome, function="", target=None, notices=())
            outcomes.append(unseen if outcome.state == State.FAILED else outcome)

        search, view = Search(context, failed), ScanningView(context)
        try:
            context.reads.may_list_namespaces = not view.policy.scope
            outcomes += filter(None, search.look_at(find(search, view), partial(self._judge_one, context)))
        except (Refusal, ClusterError) as error:
            outcomes.append(self._failure(error))
        return outcomes

    def _judge_one(self, context: Context, task: Task) -> Outcome | None:
        try:
            return judge(context, task, self._with_diff)
        except Exception as error:
            return replace(failure(context, task.function, error), target=task.subject, notices=())

    def _stranded(self) -> Iterator[Outcome]:
        """Node configuration that `only-namespaces` now hides."""
        needs = (need for need in self.registry.needs() if need.pins_nodes and not need.kind.namespaced)
        message = frozen("the policy's only-namespaces excludes it")
        try:
            for need in (need for need in needs if self.cluster.serves(need.kind)):
                for found in self.cluster.list(Query(need.kind, labels=marks.MANAGED, metadata_only=True)):
                    yield Outcome(
                        found.labels[marks.MANAGED], found.ref, State.FROZEN, Reason.FROZEN, message
                    )
        except Denied:
            pass  # `only-namespaces` is for people who have no rights beyond their namespaces.
        except ClusterError as error:
            yield unreadable(error)

    def _failure(self, error: Refusal | ClusterError) -> Outcome:
        if isinstance(error, ClusterError):
            return unreadable(error, f"the policy, {self.policy_ref}, cannot be read")
        message = f"{error.cause}; nothing is written until it is mended"
        return Outcome("", error.about, State.REFUSED, error.reason, message)


def tidy(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """The worst first, and a failure that several searches met only once."""
    distinct = dict.fromkeys(outcomes)
    return sorted(
        distinct, key=lambda each: (each.state.rank, str(each.target or ""), each.function, each.message)
    )
