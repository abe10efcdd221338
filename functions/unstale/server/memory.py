"""Gives freed memory back to the system, which the C library by itself does not do after a large request."""

import ctypes
import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A shorter request cannot have held much.
LARGE_REQUEST_SECONDS = 0.1
_M_ARENA_MAX = -8


def _from_glibc(name: str) -> Callable[..., int]:
    return getattr(ctypes.CDLL(None), name, lambda *arguments: 0)


def share_one_heap() -> None:
    """Only one thread runs Python at a time, so a heap for each would only keep freed memory apart."""
    _from_glibc("mallopt")(_M_ARENA_MAX, 1)


def collect_seldom() -> None:
    """A page of a list makes tens of thousands of objects and no cycle, so the usual rate only wastes time."""
    gc.set_threshold(50_000)


class Housekeeper:
    """Tidies up when the last request ends, so that it slows none."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._untidy = False
        self._trim = _from_glibc("malloc_trim")

    @contextmanager
    def during_request(self) -> Iterator[None]:
        began = time.monotonic()
        with self._lock:
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                self._untidy |= time.monotonic() - began > LARGE_REQUEST_SECONDS
                if due := self._untidy and not self._running:
                    self._untidy = False
            if due:
                gc.collect()
                self._trim(0)
