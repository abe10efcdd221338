"""Lets concurrent requests for the same thing share one run that starts after all of them arrived."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass
class _Line(Generic[T]):
    running: Future[T]
    next: Future[T] | None = None


class Merger(Generic[T]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines: dict[Hashable, _Line[T]] = {}

    def run(self, key: Hashable, work: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            line = self._lines.setdefault(key, _Line(mine))
            ahead = line.running
            if ahead is not mine:
                line.next = line.next or mine
            shared = line.next or mine
        if shared is not mine:
            return shared.result()
        if ahead is not mine:
            wait([ahead])
            with self._lock:
                line.running, line.next = mine, None
        try:
            result = work()
        except BaseException as error:
            self._leave(key, line)
            mine.set_exception(error)
            raise
        self._leave(key, line)
        mine.set_result(result)
        return result

    def _leave(self, key: Hashable, line: _Line[T]) -> None:
        with self._lock:
            if line.next is None:
                del self._lines[key]
