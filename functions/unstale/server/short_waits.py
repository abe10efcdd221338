"""Spends a short wait inside the request, for the event sources that have no timers."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from unstale.model.outcomes import Report

# What is left of a request after the wait, for the work itself.
SECONDS_TO_WORK = 5.0


class ShortWaits:
    """Lets only some requests wait at once, so that the others still get their turn."""

    def __init__(self, at_once: int) -> None:
        self._places = threading.BoundedSemaphore(at_once)

    def see_through(self, reconcile: Callable[[float], Report], seconds: float) -> Report:
        """`reconcile` is given the seconds that it may take. With no slot or time left, the sender tries again."""
        deadline = time.monotonic() + seconds
        report = reconcile(seconds)
        while report.again_in is not None and not report.retry:
            in_time = time.monotonic() + report.again_in + SECONDS_TO_WORK < deadline
            if not (in_time and self._places.acquire(blocking=False)):
                return replace(report, retry="a short wait has not ended yet")
            try:
                time.sleep(report.again_in)
            finally:
                self._places.release()
            report = reconcile(deadline - time.monotonic())
        return report
