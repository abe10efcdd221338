"""Looks again at a running rollout if no event does, as with the event sources that have no timers."""

import itertools
import time
from collections.abc import Callable, Iterable

from unstale.logs import log_bug
from unstale.model.hints import MAX_BATCH, Hints
from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref
from unstale.status.bursts import Bursts

# Longer than `unstale watch` takes, so that beside it nothing is looked at twice.
SILENCE_SECONDS = 25.0
TICK_SECONDS = 5.0


class Polls:
    """It remembers only where to look, and for as long as the process lives."""

    def __init__(self, functions: Iterable[str], reconcile: Callable[[Ref, Hints], object]) -> None:
        self._nowhere = dict.fromkeys(functions, frozenset[Ref]())
        self._reconcile = reconcile
        # Each change to it is one atomic step.
        self._last_seen: dict[tuple[str, Ref], float] = {}
        self._ticks = Bursts(self._tick, TICK_SECONDS, TICK_SECONDS)

    def on_outcome(self, outcome: Outcome) -> None:
        if outcome.target and outcome.is_polled:
            self._last_seen[outcome.function, outcome.target] = time.monotonic()
            self._ticks.request()
        elif outcome.target:
            self._last_seen.pop((outcome.function, outcome.target), None)

    def _tick(self) -> None:
        silent = (
            key for key, seen in self._last_seen.copy().items() if time.monotonic() - seen >= SILENCE_SECONDS
        )
        while batch := [*itertools.islice(silent, MAX_BATCH)]:
            look_at = self._nowhere.copy()
            for function, ref in batch:
                self._last_seen.pop((function, ref), None)
                look_at[function] |= {ref}
            try:
                self._reconcile(batch[0][1], Hints(look_at, frozenset(ref for _, ref in batch)))
            except Exception as error:
                log_bug(error)
        if self._last_seen:
            self._ticks.request()
