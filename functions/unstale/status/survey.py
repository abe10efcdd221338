"""One look at the cluster: the outcome of every target, or of those around one object. It writes nothing."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial

from unstale.cluster.client import Query
from unstale.contract.nodes import POOL_WITHOUT_STATUS
from unstale.contract.plans import Refusal
from unstale.contract.policy import NO_NAMESPACES, Policy
from unstale.contract.view import CONTEXT
from unstale.engine.engine import Engine
from unstale.engine.search import Found, Search, failure
from unstale.engine.view import Context, RecordingView, Task
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.kinds import NAMESPACE
from unstale.model.outcomes import Outcome, State, unreadable
from unstale.model.refs import Ref, namespace_ref
from unstale.status.consumers import PODS_DECIDE, Consumers, before_pods, is_settled_by_pods, is_workload
from unstale.status.home import require_home
from unstale.status.verdicts import judge


class Survey:
    """Each call reads afresh. What cannot be read becomes an outcome that says so, unless the cluster is away."""

    def __init__(
        self,
        engine: Engine,
        *,
        compat: tuple[str, ...] | None = None,
        with_diff: bool = False,
        strict: bool = False,
        thrifty: bool = False,
    ) -> None:
        """`compat` previews that setting of the policy. `thrifty` lists pods only where a workload leaves a doubt."""
        blank = engine.new_context()
        self.cluster, self.pool, self.registry = blank.reads.cluster, blank.reads.pool, blank.registry
        self.policy, self.policy_ref = self.registry.read_policy(blank.home, None), blank.policy_ref
        self._engine = engine
        self.compat = compat
        self._with_diff = with_diff
        self._thrifty = thrifty
        self._assumed: Policy | None = None
        self.strict = strict

    @property
    def is_preview(self) -> bool:
        return self.compat is not None

    def assuming_defaults(self) -> "Survey":
        """For someone who may not read the policy."""
        assuming = copy(self)
        assuming._assumed = self.registry.read_policy(self.policy.home, None)
        return assuming

    def new_view(self) -> RecordingView:
        """Under the policy that was last read."""
        return RecordingView(replace(self._engine.new_context(), policy=self.policy))

    def begin(self) -> Outcome | None:
        """Reads the policy. If that gives an outcome, nothing can be said of any target."""
        if not self._thrifty:
            require_home(self.cluster, self.policy.home, self.registry)
        try:
            self.policy = RecordingView(self._new_context()).policy
        except (Refusal, Denied) as error:
            return self._failure(error)
        return None

    def everything(self, namespace: str = "", *, discover: bool = False) -> list[Outcome]:
        # A mistyped namespace must not pass for one in which nothing is stale.
        if namespace and self.absent([namespace_ref(namespace)]):
            raise BadValue(f"the namespace {namespace} does not exist")
        if obstacle := self.begin():
            # Without the policy nobody is known to have opted in, but pods can still be dated.
            outcomes = [obstacle]
        elif namespace and not self.policy.covers(namespace):
            message = f"{namespace} is not among the policy's only-namespaces, so nothing in it is kept up"
            outcomes = [unreadable(BadValue(message))]
        else:
            names = self.registry.names
            outcomes = self._judge(
                lambda search, _: (each for n in names for each in search.everything(n, namespace))
            )
            outcomes += self._stranded() if self.policy.only_namespaces and not namespace else []
        return self.concluded(
            self._discovering(outcomes, namespace) if discover else self.with_pods(outcomes)
        )

    def with_pods(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Corrects the workloads among them by their own pods."""
        namespaces = {
            each.target.namespace
            for each in outcomes
            if each.target and is_workload(each)
            if is_settled_by_pods(each)
            or each.reason == PODS_DECIDE
            or (each.state == State.FRESH and not self._thrifty)
        }
        return Consumers(self.cluster, self.new_view(), thorough=False).join(self.pool, outcomes, namespaces)

    def concluded(self, outcomes: Iterable[Outcome]) -> list[Outcome]:
        """In order. When strict, what is only taken to be fresh for lack of a sign is not."""
        return tidy(
            replace(each, state=State.FAILED) if self.strict and each.reason == POOL_WITHOUT_STATUS else each
            for each in outcomes
        )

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

        def find(search: Search, view: RecordingView) -> Iterator[Found]:
            found = view.get(ref, CONTEXT)
            return (
                (Task(each.name, ref), None)
                for each in self.registry
                if each.may_write(view.policy, ref, found)
            )

        return self._judge(find) if self.policy.covers(ref.namespace) else []

    def beside(self, ref: Ref) -> list[Outcome]:
        """The steps through this object that other controllers make."""
        view = self.new_view()
        try:
            return [step for handler in self.registry for step in handler.beside(view, ref)]
        except ClusterError as error:
            return [unreadable(error)]

    def _new_context(self) -> Context:
        return replace(self._engine.new_context(), policy=self._assumed, suppose=self._suppose)

    def _suppose(self, policy: Policy) -> Policy:
        return policy if self.compat is None else replace(policy, compat=self.compat)

    def _judge(self, find: Callable[[Search, RecordingView], Iterable[Found]]) -> list[Outcome]:
        context, outcomes = self._new_context(), []

        def failed(outcome: Outcome) -> None:
            unseen = replace(outcome, function="", target=None, notices=())
            outcomes.append(unseen if outcome.state == State.FAILED else outcome)

        search, view = Search(context, failed, own_rights=self._thrifty), RecordingView(context)
        try:
            context.reads.may_list_namespaces = not view.policy.scope
            outcomes += filter(None, search.look_at(find(search, view), partial(self._judge_one, context)))
        except (Refusal, ClusterError) as error:
            outcomes.append(self._failure(error))
        return outcomes

    def _judge_one(self, context: Context, task: Task) -> Outcome | None:
        try:
            return self._judged(context, task)
        except Exception as error:
            return replace(failure(context, task.function, error), target=task.subject, notices=())

    def _judged(self, context: Context, task: Task) -> Outcome | None:
        outcome = judge(context, task, self._with_diff)
        # A thrifty survey is the server's. It reads with Unstale's rights, and tenants read its reports.
        if outcome and not self._thrifty:
            with contextlib.suppress(ClusterError):
                outcome = self.registry[task.function].disclose(RecordingView(context), outcome)
        return outcome and before_pods(context, outcome, preview=self.is_preview)

    def _stranded(self) -> list[Outcome]:
        view = RecordingView(
            replace(self._engine.new_context(), policy=replace(self.policy, only_namespaces=NO_NAMESPACES))
        )
        try:
            return [outcome for handler in self.registry for outcome in handler.stranded(view)]
        except ClusterError as error:
            # `only-namespaces` is for people who have no rights beyond their namespaces.
            return [] if isinstance(error, Denied) else [unreadable(error)]

    def _discovering(self, outcomes: list[Outcome], namespace: str) -> list[Outcome]:
        try:
            listed = (found.ref.name for found in self.cluster.list(Query(NAMESPACE, metadata_only=True)))
            names = {namespace} if namespace else set(self.policy.scope or filter(self.policy.covers, listed))
        except ClusterError as error:
            return [*self.with_pods(outcomes), unreadable(error)]
        return Consumers(self.cluster, self.new_view(), guess=True, strict=self.strict).join(
            self.pool, outcomes, names
        )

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
