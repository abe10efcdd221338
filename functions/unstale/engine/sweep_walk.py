"""The order in which a sweep goes through the subjects, and how it finds its way back."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from unstale.contract.ownership import parse_ref
from unstale.engine.batch import Cause
from unstale.engine.run import Run
from unstale.engine.search import Found
from unstale.engine.view import Task
from unstale.model.errors import BadValue
from unstale.model.refs import Ref


class Cursor(NamedTuple):
    """The last subject that is done."""

    function: str = ""
    subject: str = ""
    # Whether it came from a list of existing objects, and where to take up that function's lists.
    listed: bool = False
    tokens: Mapping[str, str] = {}


def walk(run: Run, after: Cursor) -> Iterator[Cursor]:
    """Yields after each batch. Sources come before what is derived from them, by the order of the functions."""
    policy = run.read_policy()
    functions = policy.functions if policy else ()
    if after.function in functions:
        functions = functions[functions.index(after.function) :]
    for function in functions:
        yield from _walk_function(run, after if function == after.function else Cursor(function))


def retry(run: Run, failures: list[tuple[str, str]]) -> None:
    """Each is a function with its subject, or with none if the search itself failed."""
    policy = run.read_policy()
    for function in policy.functions if policy else ():
        subjects = [subject for name, subject in failures if name == function]
        try:
            found: Iterator[Found] = iter([(Task(function, parse_ref(each)), None) for each in subjects])
        except BadValue:
            found = run.search.everything(function)
        for _ in run.settle(found, lambda task: Cause.SWEEP):
            if run.stop_if_late():
                return


def _walk_function(run: Run, after: Cursor) -> Iterator[Cursor]:
    bookmarks, cursors = run.context.bookmarks, dict[Task, Cursor]()
    bookmarks.start_at(after.tokens)

    def with_cursors(found: Iterator[Found]) -> Iterator[Found]:
        tokens = after.tokens
        for task, listed in found:
            tokens = bookmarks.moved_to(tokens, listed)
            cursors[task] = Cursor(task.function, str(task.subject), listed is not None, tokens)
            yield task, listed

    found = _without_earlier(run, _past(run, after))
    for last in run.settle(with_cursors(found), lambda task: Cause.SWEEP):
        yield cursors[last]
        while cursors.pop(next(iter(cursors))).subject != str(last.subject):
            pass


def _past(run: Run, after: Cursor) -> Iterator[Found]:
    found = run.search.everything(after.function)
    if not after.subject:
        return found
    for task, listed in found:
        # A deleted subject comes later, among those to be made, or not at all. Then the cursor is lost.
        if str(task.subject) == after.subject and (listed or not after.listed):
            return found
    return run.search.everything(after.function)


def _without_earlier(run: Run, found: Iterator[Found]) -> Iterator[Found]:
    """A handler may also name a subject that was on a page which is left out. Then only metadata is listed again."""
    cluster, unread, earlier = run.context.reads.cluster, run.context.bookmarks.shortened, set[Ref]()
    for task, listed in found:
        while listed is None and unread:
            earlier.update(each.ref for each in cluster.list(replace(unread.pop(), metadata_only=True)))
        if listed or task.subject not in earlier:
            yield task, listed
