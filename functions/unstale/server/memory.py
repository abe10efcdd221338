"""Collects garbage, and gives freed memory back to the system, which the C library by itself does not do."""

import ctypes
import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A shorter request cannot have held much.
LARGE_REQUEST_SECONDS = 0.1
COLLECT_SECONDS = 0.25
_M_ARENA_MAX = -8


def _from_glibc(name: str) -> Callable[..., int]:
    return getattr(ctypes.CDLL(None), name, lambda *arguments: 0)


def share_one_heap() -> None:
    """Only one thread runs Python at a time, so a heap for each would only keep freed memory apart."""
    _from_glibc("mallopt")(_M_ARENA_MAX, 1)


def collect_by_the_clock() -> None:
    """Leaves it to the housekeeper. A count of objects is a poor measure here: a page of a list makes tens of
    thousands and no garbage, while one caught error can tie up a megabyte in a few."""
    gc.set_threshold(50_000)


class Housekeeper:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._running = 0
        self._untidy = False
        self._collect_at = 0.0
        self._trim = _from_glibc("malloc_trim")

    def collect_if_due(self) -> None:
        """For the end of each piece of work, since that is when it leaves its garbage."""
        if (began := self._clock()) >= self._collect_at:
            self._collect_at = began + COLLECT_SECONDS
            gc.collect()
            # Many large requests at once make it slow, and it must not take more than a tenth of their time.
            self._collect_at = began + max(COLLECT_SECONDS, 10 * (self._clock() - began))

    @contextmanager
    def during_request(self) -> Iterator[None]:
        """Gives memory back when the last request ends, so that it slows none."""
        began = self._clock()
        with self._lock:
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                self._untidy |= self._clock() - began > LARGE_REQUEST_SECONDS
                if due := self._untidy and not self._running:
                    self._untidy = False
            if due:
                gc.collect()
                self._trim(0)
            else:
                self.collect_if_due()
