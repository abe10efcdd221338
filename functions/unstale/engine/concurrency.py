"""How requests share threads and runs."""

import contextvars
import itertools
import sys
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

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


@dataclass
class _Flight(Generic[T]):
    """The run that is under way for a key, and the one that waits behind it."""

    running: Future[T]
    next: Future[T] | None = None


class SingleFlight(Generic[T]):
    """For each key, one run at a time. Callers that arrive during it share the next."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._flights: dict[Hashable, _Flight[T]] = {}

    def run(self, key: Hashable, work: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            flight = self._flights.setdefault(key, _Flight(mine))
            ahead = flight.running
            if ahead is not mine:
                flight.next = flight.next or mine
            shared = flight.next or mine
        if shared is not mine:
            return shared.result()
        if ahead is not mine:
            wait([ahead])
            with self._lock:
                flight.running, flight.next = mine, None
        try:
            result = work()
        except BaseException as error:
            self._leave(key, flight)
            mine.set_exception(error)
            raise
        self._leave(key, flight)
        mine.set_result(result)
        return result

    def _leave(self, key: Hashable, flight: _Flight[T]) -> None:
        with self._lock:
            if flight.next is None:
                del self._flights[key]
