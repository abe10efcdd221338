"""Finds the tasks that an event or a sweep stands for, and hands them out in batches of bounded size."""

from unstale.model.reasons import Reason
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from unstale.cluster.client import PAGE_BYTES
from unstale.contract.handler import Handler, Subject
from unstale.contract.plans import Refusal
from unstale.contract.view import Finder
from unstale.engine.decisions import may_pass, reason_of, safe_message
from unstale.engine.reads import Key, Read
from unstale.engine.view import Context, RecordingView, Task
from unstale.model.errors import ClusterError, Denied, GroupDown
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.kinds import NAMESPACE, Kind
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Outcome, State, unreadable
from unstale.model.refs import Ref, namespace_ref

BATCH_TASKS = 256
# As much as a page, since the next page is fetched while a batch is written.
BATCH_BYTES = PAGE_BYTES

T = TypeVar("T")
Found = tuple[Task, KubeObject | None]


class _Finder(RecordingView):
    """Goes on past an optional kind that it may not read. That is a gap, unless the rights are the installation's.

    Those are its owner's choice: the part is idle, and `doctor` names whatever has opted in to it.
    """

    def __init__(self, context: Context, function: str, own_rights: bool) -> None:
        super().__init__(context)
        self._function, self._own_rights = function, own_rights

    def record(self, key: Key, content: bool) -> Read:
        try:
            return super().record(key, content)
        except Denied as error:
            if not self._is_withheld(key.kind, error):
                raise
            self._pass_over(key.kind, error)
            return Read(key, (), 0, 0)

    def _pass_over(self, kind: Kind, error: ClusterError) -> None:
        if not (self._own_rights and self._is_withheld(kind, error)):
            super()._pass_over(kind, error)

    def _is_withheld(self, kind: Kind, error: ClusterError) -> bool:
        return error.status == HTTPStatus.FORBIDDEN and self._context.registry.may_lack(
            kind, [self._function]
        )


class Search:
    """Asks the handlers for their subjects. A search that fails becomes an outcome, and the others go on."""

    def __init__(
        self, context: Context, on_failure: Callable[[Outcome], None], own_rights: bool = True
    ) -> None:
        """`own_rights` is false for a command, which reads with those of its user."""
        self._own_rights = own_rights
        self._context = context
        self._on_failure = on_failure

    def affected(self, functions: Iterable[str], changed: Ref, hints: Hints = NO_HINTS) -> Iterator[Found]:
        """A hint does no more than an event about that object would, so a forged one gains nothing."""

        def ask(ref: Ref, handler: Handler, view: Finder) -> Iterator[Subject]:
            if handler.name not in hints.look_at:
                yield from handler.affected(view, ref)
            elif not ref.namespace or view.policy.covers(ref.namespace):
                yield from handler.hinted(view, ref)
            if ref.kind == NAMESPACE:
                yield from handler.subjects(view, ref.name)

        return self._context.reads.pool.chain(
            self._ask(function, partial(ask, ref))
            for function in functions
            for ref in sorted(hints.look_at.get(function, [changed]))
        )

    def everything(self, function: str, namespace: str = "") -> Iterator[Found]:
        return self._ask(function, lambda handler, view: handler.subjects(view, namespace))

    def _ask(self, function: str, ask: Callable[[Handler, Finder], Iterator[Subject]]) -> Iterator[Found]:
        view = _Finder(self._context, function, self._own_rights)
        failed = partial(failure, self._context, function)
        seen: set[Ref] = set()
        try:
            for subject in ask(self._context.registry[function], view):
                ref, listed = (subject, None) if isinstance(subject, Ref) else (subject.ref, subject)
                # A search confirms nothing, so its record would only hold memory.
                view.reads.clear()
                if ref not in seen:
                    seen.add(ref)
                    yield Task(function, ref), listed
        except Exception as error:
            self._on_failure(failed(error))
        for denial in view.unlisted:
            self._on_failure(failed(denial))

    def batches(self, found: Iterable[Found]) -> Iterator[list[Task]]:
        """Each batch is let go of before the next is read."""
        reads = self._context.reads
        stream = iter(found)
        while batch := self._fill(stream):
            names = dict.fromkeys(task.subject.namespace for task in batch if task.subject.namespace)
            reads.load_namespaces(map(namespace_ref, names))
            yield batch
            self.release(batch)

    def look_at(self, found: Iterable[Found], look: Callable[[Task], T]) -> Iterator[T]:
        """For work that only reads. Small targets can have large inputs, so a batch may take several turns."""
        reads = self._context.reads

        def look_until(limit: int, task: Task) -> tuple[Task, T] | None:
            return (task, look(task)) if reads.fetched_bytes < limit else None

        for tasks in self.batches(found):
            while tasks:
                limit = reads.fetched_bytes + BATCH_BYTES
                done = dict(filter(None, reads.each_within_memory(partial(look_until, limit), tasks)))
                yield from done.values()
                if tasks := [task for task in tasks if task not in done]:
                    self.release(done)

    def release(self, done: Iterable[Task]) -> None:
        """Lets go of what was read for these tasks."""
        for task in done:
            self._context.reads.forget(task.subject)
        self._context.dry_runs.clear()
        self._context.reads.shed()

    def _fill(self, stream: Iterator[Found]) -> list[Task]:
        batch, size = [], 0
        for task, listed in stream:
            batch.append(task)
            if listed:
                self._context.reads.seed(listed)
                size += listed.size
            if len(batch) >= BATCH_TASKS or size >= BATCH_BYTES:
                break
        return batch


def failure(context: Context, function: str, error: Exception) -> Outcome:
    """The outcome of a fault that belongs to no one target. It is reported on the policy."""
    about = context.policy_ref
    if isinstance(error, Refusal):
        state, reason, message = State.REFUSED, error.reason, str(error)
    elif isinstance(error, GroupDown):
        # A group can be down for days, and no event could be finished meanwhile. Sweeps make up for it.
        state, reason, message = State.FAILED, Reason.UNREADABLE, str(error)
    elif may_pass(error):
        return Outcome(function, about, State.FAILED, Reason.UNAVAILABLE, str(error), retry=True)
    else:
        state, reason, message = State.FAILED, reason_of(error), safe_message(error, function=function)
    notice, forbidden = Notice(about, reason, message), unreadable(error).forbidden
    return Outcome(function, about, state, reason, message, notices=(notice,), forbidden=forbidden)
