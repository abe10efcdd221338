"""A cache for slow, pure functions, which all the threads of a fan-out call at once."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

F = TypeVar("F", bound=Callable[..., Any])


def remembered(size: int) -> Callable[[F], F]:
    """Like `lru_cache`, except that those who come during the first call wait for it, and do not repeat it."""
    return cast(Callable[[F], F], cached(LRUCache(size), condition=threading.Condition()))
