"""Wording that messages share."""

from collections.abc import Iterable

MAX_NAMED = 5


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def some(items: Iterable[object]) -> str:
    """The first few, and how many more there are."""
    names = list(dict.fromkeys(map(str, items)))
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


def sized(name: str, nodes: int | None) -> str:
    return name if nodes is None else f"{name} ({counted(nodes, 'node')})"
