"""Waiting for a condition, never for a time, and the errors of everything that runs on this machine."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class LocalError(Exception):
    """A program is missing or did not start, or something expected did not happen. The message says which."""


class CannotStart(LocalError):
    """A program did not come up, so nothing that needs it is worth trying."""


def wait_for(condition: Callable[[], Result | None], what: str, seconds: float = 60) -> Result:
    """The first true value of `condition`. `what` completes "waiting for ..."."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        if waited > seconds:
            raise LocalError(f"gave up after {seconds:g} s of waiting for {what}")
        time.sleep(min(0.2, 0.005 + waited / 10))
    return result
