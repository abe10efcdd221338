"""Runs the engine on an overlay, and feeds each of its writes back as an event."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial

from unstale.cluster.overlay import Overlay, Underlay
from unstale.contract import versions
from unstale.contract.plans import Refusal
from unstale.engine.batch import Batch, Cause
from unstale.engine.engine import Engine
from unstale.engine.key_names import key_namer
from unstale.engine.reads import Read
from unstale.engine.run import ENGINE
from unstale.engine.search import Search, failure
from unstale.engine.view import MAX_CHAIN, Context, ScanningView, Task
from unstale.engine.writes import Write
from unstale.handlers import REGISTRY
from unstale.model.errors import ClusterError, Unavailable
from unstale.model.outcomes import Notice, Outcome, State
from unstale.model.refs import Ref, namespace_ref


@dataclass
class Trace:
    """All that the engine did about one task."""

    # The last one.
    outcome: Outcome
    # Gives a data key's name, if that may be shown.
    name: Callable[[str], str] = str
    writes: list[Write] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class Rehearsal:
    """Time stands still in it, and one thread does the work, so that the same start gives the same result."""

    def __init__(self, under: Underlay, home: str, now: datetime) -> None:
        self.cluster = Overlay(under, now)
        self.engine = Engine(self.cluster, home, concurrency=0, clock=lambda: now)
        self.traces: dict[Task, Trace] = {}
        # For each subject, the changed object whose event first led to it.
        self.led_by: dict[Ref, Ref] = {}
        # Those that belong to no one target.
        self.failures: list[Outcome] = []
        # What the last decision of each task rests on.
        self._bases: dict[Task, list[Read]] = {}

    def new_context(self) -> Context:
        return replace(self.engine.new_context(), as_user=True)

    def trace_of(self, ref: Ref | None) -> Trace | None:
        tasks = (Task(name, ref) for name in REGISTRY.names if ref)
        return next(filter(None, map(self.traces.get, tasks)), None)

    def follow(self, changed: Iterable[Ref]) -> None:
        context = self.new_context()
        try:
            for _ in range(4 * MAX_CHAIN):
                # No event tells a snapshot how its readers are doing. It is polled, once all else has settled.
                polled = (task for task in [*self.traces] if versions.source_of(task.subject))
                if not (changed := self.settle(self._affected(changed)) or self.settle(polled)):
                    return
            raise Unavailable("the writes that follow from it do not come to an end")
        except (Refusal, ClusterError) as error:
            self.failures.append(failure(context, ENGINE, error))

    def settle(self, tasks: Iterable[Task]) -> Mapping[Ref, None]:
        """Returns the objects that were written."""
        context, written = self.new_context(), dict[Ref, None]()
        search = Search(context, self.failures.append)
        for _ in search.in_batches(((each, None) for each in tasks), partial(self._batch, context, written)):
            pass
        return written

    def _affected(self, changed: Iterable[Ref]) -> Iterable[Task]:
        """Events that arrive together share their tasks, as they do in the server."""
        context, tasks = self.new_context(), dict[Task, None]()
        policy, search = ScanningView(context).policy, Search(context, self.failures.append)
        finders = [search.finder(name) for name in policy.functions]
        for ref in (each for each in changed if not each.namespace or policy.covers(each.namespace)):
            concerns_all = ref in (policy.ref, namespace_ref(policy.home))
            for finder in finders:
                for task, _ in finder.everything() if concerns_all else finder.around(ref):
                    tasks[task] = None
                    self.led_by.setdefault(task.subject, ref)

        @cache
        def holds(read: Read) -> bool:
            present = context.reads.read(read.key, content=False).objects
            return [(e.uid, e.version) for e in read.objects] == [(e.uid, e.version) for e in present]

        # The echo of a task's own write would only give the same decision again.
        return [task for task in tasks if task not in self._bases or not all(map(holds, self._bases[task]))]

    def _batch(self, context: Context, written: dict[Ref, None], tasks: list[Task]) -> list[Task]:
        taken, jobs = Batch(context, lambda: None).settle(tasks, lambda task: Cause.SOURCE)
        for job in jobs:
            task, decision, outcome = job.task, job.decision, job.outcome()
            if decision.state != State.FAILED:
                self._bases[task] = [
                    *job.basis,
                    *(context.reads.read(task.subject, content=False) for _ in job.made[:1]),
                ]
            if outcome is None and not (task in self.traces and self.traces[task].writes):
                self.traces.pop(task, None)
            elif outcome:
                trace = self.traces.setdefault(task, Trace(outcome))
                if trace.name is str:
                    trace.name = key_namer(decision.view, task.subject, decision.target)
                trace.outcome = outcome
                trace.writes += (write for write, _ in job.made)
                trace.notices += job.told
                written |= {task.subject: None} if job.made else {}
        return tasks[:taken]
