"""Runs a job once for each burst of requests for it."""

import threading
import time
from collections.abc import Callable

LONGEST_REST_SECONDS = 30.0


class Bursts:
    """The job runs in a thread that lives only while there is work, and never twice at once. It must not raise."""

    def __init__(self, job: Callable[[], None], quiet: float, longest: float) -> None:
        """A burst ends after `quiet` seconds without a request, or `longest` seconds after its first."""
        self._job = job
        self._quiet, self._longest = quiet, longest
        self._changed = threading.Condition()
        # The times of the first and the last request that wait.
        self._waiting: tuple[float, float] | None = None
        self._running = self._hurried = False

    def request(self) -> None:
        with self._changed:
            now = time.monotonic()
            self._waiting = self._waiting[0] if self._waiting else now, now
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="bursts", daemon=True).start()

    def hurry(self) -> None:
        """For the end of the process: no burst is waited for any more."""
        with self._changed:
            self._hurried = True
            self._changed.notify_all()

    def wait(self, seconds: float) -> None:
        """Until there is no work left, or for this long."""
        with self._changed:
            self._changed.wait_for(lambda: not self._running, seconds)

    def _run(self) -> None:
        rested = 0.0
        while self._burst_has_ended(rested):
            began = time.monotonic()
            self._job()
            # Under requests that never stop, a slow job takes only about half of the time.
            rested = time.monotonic() + min(time.monotonic() - began, LONGEST_REST_SECONDS)

    def _burst_has_ended(self, rested: float) -> bool:
        with self._changed:
            while self._waiting:
                first, last = self._waiting
                left = max(rested, min(first + self._longest, last + self._quiet)) - time.monotonic()
                if left <= 0 or self._hurried:
                    self._waiting = None
                    return True
                self._changed.wait(left)
            self._running = False
            self._changed.notify_all()
            return False
