"""Bounded concurrency that can be nested."""

import contextvars
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Helpers:
    """Threads that all requests share. The caller works too, so busy helpers slow it down but never block it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._executor = ThreadPoolExecutor(max(count, 1), thread_name_prefix="helper")

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        todo = list(items)
        if len(todo) < 2:
            return [work(item) for item in todo]
        results: dict[int, R] = {}
        turns = itertools.count()

        def drain() -> None:
            while (turn := next(turns)) < len(todo):
                results[turn] = work(todo[turn])

        wanted = min(self._count, len(todo)) - 1
        helping = [self._executor.submit(contextvars.copy_context().run, drain) for _ in range(wanted)]
        try:
            drain()
        finally:
            errors = [future.exception() for future in helping if not future.cancel()]
        for error in filter(None, errors):
            raise error
        return [results[turn] for turn in range(len(todo))]

    def ahead(self, stream: Iterator[T]) -> Iterator[T]:
        """Has the next item fetched while the caller works on this one."""
        item = next(stream, None)
        while item is not None:
            following = self._meanwhile(partial(next, stream, None))
            yield item
            item = following()

    def chain(self, streams: Iterable[Iterator[T]]) -> Iterator[T]:
        """One stream after another. All start at once, since most end at their first request."""
        first, *others = list(streams) or [iter(())]
        heads = [self._meanwhile(partial(_head, stream)) for stream in others]
        yield from first
        for rest in others:
            yield from heads.pop(0)()
            yield from rest

    def _meanwhile(self, work: Callable[[], R]) -> Callable[[], R]:
        """Returns a way to get the result, which does the work itself if no helper has taken it up."""
        if not self._count:
            return work
        future = self._executor.submit(contextvars.copy_context().run, work)
        return lambda: work() if future.cancel() else future.result()


def _head(stream: Iterator[T]) -> list[T]:
    return list(itertools.islice(stream, 1))
