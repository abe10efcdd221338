"""Sets up the heap and the garbage collector for a process that runs long."""

import ctypes
import gc
from collections.abc import Callable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BLOCK_BYTES = 512 << 10
_SPARE_HEAP_BYTES = 4 << 20
# Parsed JSON is many small objects and has no cycles. At Python's default of 700, each page is searched many times.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def _from_glibc(name: str) -> Callable[..., int]:
    return getattr(ctypes.CDLL(None), name, lambda *arguments: 0)


def keep_heap_small() -> None:
    set_option = _from_glibc("mallopt")
    # Only one thread runs Python at a time, so a heap for each would only keep freed memory apart.
    set_option(_M_ARENA_MAX, 1)
    # orjson reserves a dozen times what it needs. Outside the heap, what it does not touch costs nothing.
    set_option(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
    # Setting that also fixes this one, at a value so low that the heap would shrink and grow for each page.
    set_option(_M_TRIM_THRESHOLD, _SPARE_HEAP_BYTES)


def collect_seldom() -> None:
    """Call this once all code is loaded."""
    # Code is never garbage, so the collector need not visit it again.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()


def trim_heap() -> None:
    """Gives freed memory back to the system, which the C library by itself does not do."""
    _from_glibc("malloc_trim")(0)
