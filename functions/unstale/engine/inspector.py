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


class Inspector:
    """Each call reads afresh. Functions that the policy turns off are looked at too, and show as paused."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def policy(self) -> Policy:
        """Like the other calls, raises Refusal if the policy is invalid and ClusterError if it is unreadable."""
        return RecordingView(self._engine.new_context()).policy

    def everything(self, namespace: str = "") -> Iterator[Outcome]:
        return self._inspect(
            lambda search, functions: (
                each for name in functions for each in search.everything(name, namespace)
            )
        )

    def affected_by(self, changed: Ref) -> Iterator[Outcome]:
        """The targets that an event about this object would reconcile."""
        return self._inspect(lambda search, functions: search.affected(functions, changed))

    def _inspect(self, find: Callable[[Search, list[str]], Iterable[Found]]) -> Iterator[Outcome]:
        context = self._engine.new_context()
        context.reads.may_list_namespaces = not RecordingView(context).policy.scope
        failures: list[Outcome] = []
        search = Search(context, failures.append)
        for tasks in search.batches(find(search, list(context.handlers))):
            yield from filter(None, context.reads.helpers.each(partial(_judge, context), tasks))
        yield from failures


def _judge(context: Context, task: Task) -> Outcome | None:
    decision = decide(context, task)
    write = decision.write if decision.write and not decision.write.routine else None
    with decision.catching():
        _hold_or_call_stale(context, decision)
    outcome = decision.outcome()
    if outcome and write:
        return replace(outcome, difference=Difference(write.base.object, write.result))
    return outcome


def _hold_or_call_stale(context: Context, decision: Decision) -> None:
    if decision.plan is None or decision.plan.state == State.FAILED:
        return
    write = decision.write
    sound = write is not None or decision.plan.state in (State.FRESH, State.WAITING)
    if sound and (reason := paused_by(context, decision)):
        decision.stop(State.PAUSED, "Paused", reason)
    elif write and not write.routine:
        # Someone who may not read the ledger still learns that the target is stale.
        with contextlib.suppress(Denied):
            Referee.of(context, decision, write).check()
        decision.stop(State.STALE, write.change.reason, write.change.message)
