"""The engine with writes off: what is stale now, and why."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from unstale.declarations.policy import Policy
from unstale.engine.decisions import Decision, decide, paused_by
from unstale.engine.engine import Engine
from unstale.engine.fights import Referee
from unstale.engine.search import Found, Search
from unstale.engine.view import Context, RecordingView, Task
from unstale.model.errors import Denied
from unstale.model.outcomes import Difference, Outcome, State
from unstale.model.refs import Ref

# The reason of a pause that holds nothing else. A paused target that also waits keeps the reason of its wait.
PAUSED = "Paused"
# The reason of an outcome that only carries notices, such as those about a source.
NO_TARGET = "NoTarget"


class Inspector:
    """Each call reads afresh. Functions that the policy turns off are looked at too, and show as paused."""

    def __init__(self, engine: Engine, suppose: Callable[[Policy], Policy] = lambda policy: policy) -> None:
        """`suppose` changes the policy that is seen, to preview a setting."""
        self._engine = engine
        self._suppose = suppose

    def policy(self) -> Policy:
        """Like the other calls, raises Refusal if the policy is invalid and ClusterError if it is unreadable."""
        return RecordingView(self._new_context()).policy

    def everything(self, namespace: str = "") -> Iterator[Outcome]:
        return self._inspect(
            lambda search, context: (
                each for name in context.handlers for each in search.everything(name, namespace)
            )
        )

    def affected_by(
        self, changed: Ref, wanted: Callable[[Task], bool] = lambda task: True
    ) -> Iterator[Outcome]:
        """The targets that an event about this object would reconcile."""
        return self._inspect(
            lambda search, context: (
                each for each in search.affected(context.handlers, changed) if wanted(each[0])
            )
        )

    def writers_of(self, ref: Ref) -> Iterator[Outcome]:
        """The functions that keep up the content of this ConfigMap or Secret. It searches for nothing else."""

        def find(search: Search, context: Context) -> Iterator[Found]:
            view = RecordingView(context)
            found = view.get(ref)
            for name, handler in context.handlers.items():
                if handler.may_write(view, ref, found):
                    yield Task(name, ref), None

        return self._inspect(find)

    def _new_context(self) -> Context:
        return replace(self._engine.new_context(), suppose=self._suppose)

    def _inspect(self, find: Callable[[Search, Context], Iterable[Found]]) -> Iterator[Outcome]:
        context = self._new_context()
        context.reads.may_list_namespaces = not RecordingView(context).policy.scope
        failures: list[Outcome] = []
        search = Search(context, failures.append)
        for tasks in search.batches(find(search, context)):
            yield from filter(None, context.reads.helpers.each(partial(_judge, context), tasks))
        yield from failures


def _judge(context: Context, task: Task) -> Outcome | None:
    decision = decide(context, task)
    write = decision.write
    with decision.catching():
        _hold_or_call_stale(context, decision)
    outcome = decision.outcome()
    if outcome is None:
        return None
    if write and not write.routine:
        return replace(outcome, difference=Difference(write.base.object, write.result))
    if outcome.state == State.FRESH and (write or decision.plan is None):
        # Nothing is stale, but only the reason of the write tells that, say, no baseline has been taken yet.
        return replace(outcome, reason=write.change.reason if write else NO_TARGET)
    return outcome


def _hold_or_call_stale(context: Context, decision: Decision) -> None:
    plan, write = decision.plan, decision.write
    if plan is None or plan.state == State.FAILED:
        return
    if write and not write.routine:
        # Someone who may read neither the Namespaces nor the ledger still learns that the target is stale.
        with contextlib.suppress(Denied):
            if pause := paused_by(context, decision):
                decision.stop(State.PAUSED, PAUSED, pause)
                return
            Referee.of(context, decision, write).check()
        decision.stop(State.STALE, write.change.reason, write.change.message)
    elif plan.state in (State.FRESH, State.WAITING) and (pause := paused_by(context, decision)):
        if plan.state == State.WAITING:
            decision.stop(State.PAUSED, plan.reason, f"{pause}; {plan.message}")
        else:
            decision.stop(State.PAUSED, PAUSED, pause)
