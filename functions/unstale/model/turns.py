"""Fair shares."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def in_turns(items: Iterable[T], owner: Callable[[T], Hashable]) -> Iterator[T]:
    """Each owner's first item, then each one's second, and so on."""
    queues: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        queues[owner(item)].append(item)
    return (item for turn in zip_longest(*queues.values()) for item in turn if item is not None)
