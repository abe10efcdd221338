"""Gives freed memory back to the system, which the C library by itself does not do after a large request."""

import ctypes
import time
from typing import Any

_M_ARENA_MAX = -8
# Shorter requests cannot have held much.
LARGE_REQUEST_SECONDS = 0.1


def _from_glibc(name: str) -> Any:
    return getattr(ctypes.CDLL(None), name, lambda *arguments: 0)


_trim = _from_glibc("malloc_trim")


def share_one_heap() -> None:
    """Only one thread runs Python at a time, so a heap for each would only keep freed memory apart."""
    _from_glibc("mallopt")(_M_ARENA_MAX, 1)


def give_back(request_began: float) -> None:
    if time.monotonic() - request_began > LARGE_REQUEST_SECONDS:
        _trim(0)
