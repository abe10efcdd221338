"""Finds the tasks that an event or a sweep stands for, by what the functions say of each object's dependencies."""

# Nested functions would otherwise evaluate their annotations at each call.
from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from unstale.contract.dependencies import Dependencies, Given, Names, Place, covers
from unstale.contract.plans import Refusal
from unstale.contract.view import CONTEXT, METADATA, Role
from unstale.engine.decisions import may_pass, reason_of, safe_message
from unstale.engine.view import Context, ScanningView, Task
from unstale.model import budget, marks
from unstale.model.errors import ClusterError, Denied, GroupDown
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.kinds import DATA_KINDS, DEPLOYMENT, NAMESPACE, Kind
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Outcome, Reason, unreadable
from unstale.model.refs import Ref, namespace_ref

BATCH_TASKS = 256
TARGETS_FOR_A_LIST = 8

T = TypeVar("T")
# An object that a function may write or must report on. One that comes whole need not be read again.
Subject = Ref | KubeObject
Found = tuple[Task, KubeObject | None]


class Finder:
    """One search for one function. It gives each subject once. A failure becomes an outcome, and the others go on."""

    def __init__(self, context: Context, function: str, on_failure: Callable[[Outcome], None]) -> None:
        self.view = ScanningView(context)
        self._context = context
        self._handler = context.registry[function]
        self._on_failure = on_failure
        self._seen: set[Ref | Names | Given] = set()
        written = {need.kind for need in self._handler.needs if "patch" in need.verbs}
        self._subject_kinds = written.union(*self._handler.keys.opt_in.values()) - {NAMESPACE}

    def everything(self, namespace: str = "") -> Iterator[Found]:
        def subjects() -> Iterator[Subject]:
            root = namespace_ref(namespace) if namespace else self._context.policy_ref
            found = self._read(root) if namespace else None
            yield from self._written(self._dependencies(root, found), None)
            yield from () if namespace else self._handler.remembered(self.view)

        return (each for each in self._tasks(subjects()) if namespace in ("", each[0].subject.namespace))

    def around(self, changed: Ref) -> Iterator[Found]:
        """Without hints: what the object writes, and what its neighbours write because of it."""

        def subjects() -> Iterator[Subject]:
            found = self._read(changed)
            own = self._dependencies(changed, found)
            # These come first, since a list brings them whole.
            for each in self._resolved(own.neighbours):
                if neighbour := each if isinstance(each, KubeObject) else self._read(each):
                    theirs = self._dependencies(neighbour.ref, neighbour)
                    # A Namespace's pause concerns all that read from it.
                    if changed.kind == NAMESPACE or covers(theirs.reads, changed):
                        yield from _done_last(self._written(theirs, neighbour), found, done)
                    if covers(theirs.writes, changed):
                        yield changed
            if own.only_with is None or self._is_marked(found) or self._is_marked(self._read(own.only_with)):
                yield from self._itself(changed) if own.reads or own.writes or self._is_marked(found) else ()
                yield from (each for each in self._written(own, found) if each not in done)
            yield from done

        done: dict[Subject, None] = {}
        return self._tasks(subjects())

    def hinted(self, ref: Ref, has_changed: bool) -> Iterator[Found]:
        """This does no more than an event about the object would, so a forged hint gains nothing."""

        def subjects() -> Iterator[Subject]:
            found = self._read(ref)
            yield from self._itself(ref) if has_changed else ()
            yield from self._written(self._dependencies(ref, found), found)

        return self._tasks(subjects())

    def _tasks(self, subjects: Iterator[Subject]) -> Iterator[Found]:
        name, errors = self._handler.name, list[Exception]()
        try:
            for subject in subjects:
                ref, listed = (subject, None) if isinstance(subject, Ref) else (subject.ref, subject)
                if self._is_new(ref):
                    yield Task(name, ref), listed
        except Exception as error:
            errors.append(error)
        errors += (error for kind, error in self.view.unlisted if not self._is_left_out(kind, error))
        self.view.unlisted.clear()
        for each in errors:
            self._on_failure(failure(self._context, name, each))

    def _is_left_out(self, kind: Kind, error: ClusterError) -> bool:
        """An installation's rights are its owner's choice. `doctor` names whatever needs one that it lacks."""
        is_optional = self._context.registry.may_lack(kind, [self._handler.name])
        return is_optional and error.status == HTTPStatus.FORBIDDEN and not self._context.as_user

    def _is_new(self, place: Ref | Names | Given) -> bool:
        is_new = place not in self._seen
        self._seen.add(place)
        return is_new

    def _is_marked(self, found: KubeObject | None) -> bool:
        handler = self._handler
        return bool(found and (found.labels.get(marks.MANAGED) == handler.name or handler.keys.are_on(found)))

    def _itself(self, subject: Subject) -> list[Subject]:
        kind = (subject if isinstance(subject, Ref) else subject.ref).kind
        return [subject] if self._like(kind) in self._subject_kinds else []

    def _like(self, kind: Kind) -> Kind:
        """What a function declares of Deployments holds for the workloads that the policy lists."""
        return DEPLOYMENT if kind in self.view.policy.listed_workloads else kind

    def role_for(self, kind: Kind) -> Role:
        """How much of an object its dependencies rest on."""
        return CONTEXT if self._like(kind) in self._context.registry.whole_kinds else METADATA

    def _read(self, ref: Ref) -> KubeObject | None:
        try:
            return self.view.get(ref, self.role_for(ref.kind))
        except Denied as error:
            if not self._context.registry.may_lack(ref.kind, [self._handler.name]):
                raise
            self.view.unlisted.append((ref.kind, error))
            return None

    def _dependencies(self, ref: Ref, found: KubeObject | None) -> Dependencies:
        return self._handler.dependencies(ref, found, self.view.policy)

    def _written(self, dependencies: Dependencies, found: KubeObject | None) -> Iterator[Subject]:
        """What a list gives is a subject, and so is what that writes in turn."""
        for each in self._resolved(found if found and found.ref == p else p for p in dependencies.writes):
            if isinstance(each, Ref) or each is found:
                yield each
            elif each.ref not in self._seen:
                yield from self._itself(each)
                yield from self._written(self._dependencies(each.ref, each), each)

    def _resolved(self, places: Iterable[Place]) -> Iterator[Subject]:
        """In order. Their lists start together."""
        places = list(places)
        streams = map(self._stream, places)
        if sum(isinstance(each, Names | Given) for each in places) > 1:
            return self._context.reads.pool.chain(streams)
        return (each for stream in streams for each in stream)

    def _stream(self, place: Place) -> Iterator[Subject]:
        if isinstance(place, Ref | KubeObject):
            yield place
        elif isinstance(place, Names):
            yield from (
                self.view.scan([place.kind], place.namespace, place.labels) if self._is_new(place) else ()
            )
        elif self._is_new(place):
            others = 0
            for other in self._others(place.others):
                others += 1
                yield from self._resolved(place.then(other))
            yield from () if others else place.otherwise

    def _others(self, others: Ref | Names) -> Iterator[KubeObject]:
        role = METADATA if others.kind in (*DATA_KINDS, NAMESPACE) else CONTEXT
        if isinstance(others, Ref):
            yield from filter(None, [self.view.get(others, role)])
        elif others.kind in DATA_KINDS:
            yield from self.view.scan([others.kind], others.namespace, others.labels, role)
        else:
            # Deriving needs the same list next.
            with self.view.passing_over(others.kind):
                yield from self.view.list(others.kind, others.namespace, others.labels, role)


class Search:
    """Searches for several functions, and hands out the tasks in batches that fit the budget."""

    def __init__(self, context: Context, on_failure: Callable[[Outcome], None]) -> None:
        self._context = context
        self._reads = context.reads
        self.finder = partial(Finder, context, on_failure=on_failure)

    def affected(self, functions: Iterable[str], changed: Ref, hints: Hints = NO_HINTS) -> Iterator[Found]:
        finders = {function: self.finder(function) for function in functions}
        policy = ScanningView(self._context).policy
        hinted = {ref for function in finders for ref in hints.look_at.get(function, ())}
        # An input that is read after its reader needs no confirming.
        for is_data in (False, True):
            refs = sorted(ref for ref in hinted if (ref.kind in DATA_KINDS) == is_data)
            refs = [ref for ref in refs if not ref.namespace or policy.covers(ref.namespace)]
            while count := len(self._reads.within_budget(self._read, refs)):
                for ref in refs[:count]:
                    for function in (each for each in finders if ref in hints.look_at.get(each, ())):
                        yield from finders[function].hinted(ref, ref in (hints.changed or [changed]))
                refs = refs[count:]
        searching = [finder for function, finder in finders.items() if function not in hints.look_at]
        if searching:
            # Each begins with this read, and would hold a thread only to wait for it.
            self._read(changed, searching[0].role_for(changed.kind))
        elif not hinted:
            # An event that concerns no function may still be about a mistyped key.
            self._read(changed, METADATA)
        yield from self._reads.pool.chain(finder.around(changed) for finder in searching)

    def _read(self, ref: Ref, role: Role = CONTEXT) -> None:
        # A failure is kept, and met again by whoever needs the object.
        with suppress(ClusterError):
            ScanningView(self._context).get(ref, role)

    def in_batches(
        self, found: Iterable[Found], work: Callable[[list[Task]], Sequence[T]]
    ) -> Iterator[Sequence[T]]:
        """`work` gives one result for each task that it took, from the first on. What it read is then let go of."""
        stream = iter(found)
        while tasks := self._fill(stream):
            self._reads.load_namespaces(map(namespace_ref, {task.subject.namespace for task in tasks} - {""}))
            while tasks:
                results = work(tasks)
                done, tasks = tasks[: len(results)], tasks[len(results) :]
                yield results
                for task in done:
                    self._reads.forget(task.subject)
                self._context.dry_runs.clear()
                self._reads.shed({task.subject for task in tasks})

    def look_at(self, found: Iterable[Found], look: Callable[[Task], T]) -> Iterator[T]:
        """For work that only reads."""
        batches = self.in_batches(found, partial(self._reads.within_budget, look))
        return (each for results in batches for each in results)

    def _fill(self, stream: Iterator[Found]) -> list[Task]:
        tasks, size = [], 0
        for task, listed in stream:
            tasks.append(task)
            if listed:
                self._reads.seed(listed)
            size += found.size if (found := listed or self._reads.peek(task.subject)) else 0
            if len(tasks) >= BATCH_TASKS or size >= budget.BYTES // 2:
                break
        self._list_ours(tasks)
        return tasks

    def _list_ours(self, tasks: Collection[Task]) -> None:
        """Many targets in one namespace are read in one list, as far as they are ours and fit the budget."""
        unread: dict[tuple[str, Kind, str], set[Ref]] = defaultdict(set)
        for task in tasks:
            if not self._reads.holds(task.subject):
                unread[task.function, task.subject.kind, task.subject.namespace].add(task.subject)
        limit = self._reads.spent + budget.BYTES // 2
        for (function, kind, namespace), refs in unread.items():
            ours = partial(ScanningView(self._context).scan, [kind], namespace, f"{marks.MANAGED}={function}")
            for found in ours() if len(refs) >= TARGETS_FOR_A_LIST else ():
                if self._reads.spent > limit:
                    return
                if found.ref in refs:
                    self._reads.seed(found)


def _done_last(
    subjects: Iterable[Subject], changed: KubeObject | None, done: dict[Subject, None]
) -> Iterator[Subject]:
    """Sets aside what we have written since the change, so that a retry spends its time on the rest first."""
    for each in subjects:
        if isinstance(each, KubeObject) and changed and each.our_last_write > changed.last_written:
            done[each.ref] = None
        else:
            yield each


def failure(context: Context, function: str, error: Exception) -> Outcome:
    """The outcome of a fault that belongs to no one target. It is reported on the policy."""
    about = context.policy_ref
    if isinstance(error, Refusal):
        reason, message = error.reason, str(error)
    elif isinstance(error, GroupDown):
        # A group can be down for days, and no event could be finished meanwhile. Sweeps make up for it.
        reason, message = Reason.UNREADABLE, str(error)
    elif may_pass(error):
        return Outcome(function, about, Reason.UNAVAILABLE.state, Reason.UNAVAILABLE, str(error), retry=True)
    else:
        reason, message = reason_of(error), safe_message(error, function=function)
    notice, forbidden = Notice(about, reason, message), unreadable(error).forbidden
    return Outcome(function, about, reason.state, reason, message, notices=(notice,), forbidden=forbidden)
