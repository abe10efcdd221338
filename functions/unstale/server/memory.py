"""Gives freed memory back to the system, which the C library by itself does not do."""

import ctypes
from collections.abc import Callable

_M_ARENA_MAX = -8


def _from_glibc(name: str) -> Callable[..., int]:
    return getattr(ctypes.CDLL(None), name, lambda *arguments: 0)


def share_one_heap() -> None:
    """Only one thread runs Python at a time, so a heap for each would only keep freed memory apart."""
    _from_glibc("mallopt")(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    _from_glibc("malloc_trim")(0)
