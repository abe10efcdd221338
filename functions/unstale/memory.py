"""Has glibc give back the memory that a long-running process has freed. Elsewhere these calls do nothing."""

import ctypes

_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None)


def share_one_heap() -> None:
    """Only one thread runs Python at a time, so a heap for each would only keep freed memory apart."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
