"""What a check says."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

MAX_NAMED = 5


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILURE = "failure"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    message: str
    remedy: str = ""


def ok(message: str) -> Finding:
    return Finding(Verdict.OK, message)


def warning(message: str, remedy: str) -> Finding:
    return Finding(Verdict.WARNING, message, remedy)


def failure(message: str, remedy: str) -> Finding:
    return Finding(Verdict.FAILURE, message, remedy)


def some(items: Iterable[object]) -> str:
    """The first few, and how many more there are."""
    names = list(dict.fromkeys(map(str, items)))
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more
