"""Bounded concurrency that can be nested."""

import contextvars
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
            coming = self._executor.submit(next, stream, None) if self._count else None
            yield item
            item = next(stream, None) if coming is None or coming.cancel() else coming.result()

    def chain(self, streams: Iterable[Iterator[T]]) -> Iterator[T]:
        """One stream after another, having started them all at once, since most end at their first request."""
        for head, rest in self.each(lambda stream: (list(itertools.islice(stream, 1)), stream), streams):
            yield from head
            yield from rest
