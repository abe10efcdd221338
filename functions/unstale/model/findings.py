"""What one of the checks of `doctor` says."""

from dataclasses import dataclass
from enum import StrEnum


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
