"""Runs the real engine one API call at a time, without threads.

What a request does next depends only on the replies that it has had. So each request is a tree of Steps, which grows
on demand: to learn what follows a new reply, a new Engine is run from the start and given the earlier replies again.
"""

from collections import namedtuple
from dataclasses import dataclass, field

from tests.support.memory_api import Call, MemoryApi
from unstale.cluster.client import Cluster
from unstale.engine.engine import Engine
from unstale.model.hints import NO_HINTS
from unstale.model.kinds import EVENT
from unstale.model.marks import DEFAULT_HOME

SWEEP = "a sweep"
# An event is a sweep, a Ref, or one of these.
Hinted = namedtuple("Hinted", "ref hints")


@dataclass(eq=False)
class Step:
    """A request that is about to make `call`, or that has been answered if there is none."""

    event: object
    # The step before, and the reply that it got.
    came_from: tuple | None = None
    call: Call | None = None
    retry: bool = False
    following: dict = field(default_factory=dict)

    def after(self, reply, store):
        """`store` is the cluster after this call. It only serves to run on to the request's end in one go."""
        if reply not in self.following:
            self.following[reply] = Step(self.event, (self, reply))
            _Replay(self.following[reply], store).run()
        return self.following[reply]


def first_step(event, store):
    step = Step(event)
    _Replay(step, store).run()
    return step


class _Replay(MemoryApi):
    def __init__(self, new, store):
        super().__init__(store)
        self._step, self._earlier, self._diverged = new, [], False
        while new.came_from:
            self._earlier.append(new.came_from)
            new = new.came_from[0]

    def run(self):
        outcomes, event = [], self._step.event
        engine = Engine(
            Cluster(self),
            DEFAULT_HOME,
            concurrency=0,
            clock=lambda: self.store.now,
            on_outcome=lambda outcome, in_sweep: outcomes.append(outcome),
        )
        ref, hints = event if isinstance(event, Hinted) else (event, NO_HINTS)
        report = engine.sweep("ping") if event == SWEEP else engine.reconcile(ref, hints=hints)
        assert not self._diverged, "the same replies led to different calls"
        assert not [each for each in outcomes if "internal error" in each.message]
        self._step.retry = bool(report.retry)

    def reply_to(self, call):
        if call.place[0] in (None, EVENT):
            return super().reply_to(call)
        if self._earlier:
            step, reply = self._earlier.pop()
            # Not the body, which may hold a new random key.
            self._diverged |= step.call[:3] != call[:3]
            return reply
        step, reply = self._step, super().reply_to(call)
        step.call = call
        self._step = step.following[reply] = Step(step.event, (step, reply))
        return reply
