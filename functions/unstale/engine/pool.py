"""Bounded concurrency that can be nested."""

import contextvars
import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class WorkerPool:
    """Threads that all requests share. The caller works too, so a busy pool slows it down but never blocks it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._executor = ThreadPoolExecutor(max(count, 1), thread_name_prefix="worker")

    def each(self, work: Callable[[T], R], items: Iterable[T], *, at_once: int = sys.maxsize) -> list[R]:
        todo = list(items)
        if len(todo) < 2:
            return [work(item) for item in todo]
        results: dict[int, R] = {}
        turns = itertools.count()

        def drain() -> None:
            while (turn := next(turns)) < len(todo):
                results[turn] = work(todo[turn])

        workers = [self._offer(drain) for _ in range(min(self._count, len(todo), at_once) - 1)]
        try:
            drain()
        finally:
            # A cancelled worker never started, and the others are waited for.
            wait(workers := [future for future in workers if not future.cancel()])
        while workers:
            workers.pop().result()
        return [results[turn] for turn in range(len(todo))]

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
        """If no worker has started on it by the time it is needed, the caller cancels it and does the work."""
        return (
            self._executor.submit(contextvars.copy_context().run, work, *arguments)
            if self._count
            else Future()
        )


def _head(stream: Iterator[T]) -> list[T]:
    return list(itertools.islice(stream, 1))
