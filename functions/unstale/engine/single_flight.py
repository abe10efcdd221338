"""Lets concurrent requests for the same thing share one run that starts after all of them arrived."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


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
