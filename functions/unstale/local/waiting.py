"""Waiting for a condition, never for a time."""

import time
from collections.abc import Callable
from typing import TypeVar

from unstale.local.errors import LocalError

Result = TypeVar("Result")


def wait_for(condition: Callable[[], Result | None], what: str, seconds: float = 60) -> Result:
    """The first true value of `condition`. `what` completes "waiting for ..."."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        if waited > seconds:
            raise LocalError(f"gave up after {seconds:g} s of waiting for {what}")
        time.sleep(min(0.2, 0.005 + waited / 10))
    return result
