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
    for function in functions[functions.index(after.function) if after.function in functions else 0 :]:
        cursors: dict[Task, Cursor] = {}
        found = _past(run, after if function == after.function else Cursor(function), cursors)
        for last in run.settle(found, lambda task: Cause.SWEEP):
            yield cursors[last]
            while cursors.pop(next(iter(cursors))).subject != str(last.subject):
                pass


def retry(run: Run, failures: list[tuple[str, str]]) -> None:
    """Each is a function with its subject, or with none if the search itself failed."""
    policy = run.read_policy()
    for function in policy.functions if policy else ():
        subjects = [subject for name, subject in failures if name == function]
        try:
            found: Iterator[Found] = iter([(Task(function, parse_ref(each)), None) for each in subjects])
        except BadValue:
            found = run.search.finder(function).everything()
        for _ in run.settle(found, lambda task: Cause.SWEEP):
            if run.stop_if_late():
                return


def _past(run: Run, after: Cursor, cursors: dict[Task, Cursor]) -> Iterator[Found]:
    """The subjects after the cursor. Each one's own goes into `cursors`."""
    finder, earlier = run.search.finder(after.function), set[Ref]()
    finder.view.bookmarks, has_passed = dict(after.tokens), not after.subject
    for task, listed in finder.everything():
        if not has_passed:
            # A deleted subject comes later, among those to be made, or not at all. Then the cursor is lost.
            has_passed = str(task.subject) == after.subject and bool(listed or not after.listed)
            continue
        # A subject on a page that is left out may be named again. Then only metadata is listed to tell.
        while listed is None and finder.view.shortened:
            query = replace(finder.view.shortened.pop(), metadata_only=True)
            earlier.update(each.ref for each in run.context.reads.cluster.list(query))
        if listed or task.subject not in earlier:
            cursors[task] = Cursor(
                task.function, str(task.subject), listed is not None, finder.view.bookmarks
            )
            yield task, listed
    if not has_passed:
        yield from _past(run, after._replace(subject=""), cursors)
