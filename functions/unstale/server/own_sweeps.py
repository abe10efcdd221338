"""Catches up at a start, for the event sources that ask for no sweep then and give up on an event."""

import logging
import threading
import time
from collections.abc import Callable

from unstale.engine.sweep import UNASKED
from unstale.logs import log, log_bug
from unstale.model.errors import ClusterError

# The first leaves `unstale watch` the time to ask. The others give a source five minutes to start.
WAITS = (5.0, 15.0, *[30.0] * 10)


class OwnSweeps:
    """In a new installation it sweeps until the ledger shows a sweep that followed an event from a source.

    A source reports nothing of what came before it, so only such a sweep leaves no gap. Each earlier one writes
    the ledger, which gives the source something to report as soon as it runs.
    """

    def __init__(self, sweep: Callable[[str], object], is_new: Callable[[], bool]) -> None:
        self._sweep = sweep
        self._is_new = is_new
        self._heard = threading.Event()

    def on_event(self) -> None:
        self._heard.set()

    def run(self, was_away: bool) -> None:
        """With `was_away`, events may have been lost before this start, so it sweeps at least once."""
        # After the last wait, only a source that has come at last brings one more sweep.
        for seconds in (*WAITS, None):
            if seconds and self._heard.is_set():
                time.sleep(seconds)
            else:
                self._heard.wait(seconds)
            try:
                if not (was_away or self._is_new()):
                    return
                self._sweep("first event" if self._heard.is_set() else UNASKED)
                was_away = False
            except ClusterError as error:
                log(logging.WARNING, "cannot tell whether a first sweep is due", cause=str(error))
            except Exception as error:
                log_bug(error)
