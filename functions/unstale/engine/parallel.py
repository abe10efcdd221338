"""Bounded concurrency that can be nested."""

import contextvars
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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
        helping = [self._offer(drain) for _ in range(wanted)]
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
            coming = self._offer(next, stream, None)
            yield item
            item = next(stream, None) if coming.cancel() else coming.result()

    def chain(self, streams: Iterable[Iterator[T]]) -> Iterator[T]:
        """One stream after another. All start at once, since most end at their first request."""
        first, *others = list(streams) or [iter(())]
        heads = deque(self._offer(_head, stream) for stream in others)
        try:
            yield from first
            for stream in others:
                head = heads.popleft()
                yield from () if head.cancel() else head.result()
                yield from stream
        finally:
            for head in heads:
                head.cancel()

    def _offer(self, work: Callable[..., R], *arguments: object) -> Future[R]:
        """Whoever can still cancel it has to do the work itself."""
        return (
            self._executor.submit(contextvars.copy_context().run, work, *arguments)
            if self._count
            else Future()
        )


def _head(stream: Iterator[T]) -> list[T]:
    return list(itertools.islice(stream, 1))
