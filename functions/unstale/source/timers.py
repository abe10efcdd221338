"""Wakes each object at the time in its `unstale.dev/due`, and now and then until its `unstale.dev/poll-until`."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from unstale.formats.values import parse_time
from unstale.model.errors import BadValue
from unstale.model.kinds import Kind
from unstale.model.refs import Ref

# The server's clock may lag behind ours, so a time that stays in place is repeated at doubling distances.
# Once it is long past, it is left to the sweeps.
FIRST_REPEAT_SECONDS = 5.0
LONG_PAST_SECONDS = 120.0
POLL_SECONDS = 15.0


class _Timer(NamedTuple):
    """When to send the next event, and the times in the annotation and the label."""

    rings_at: float
    due: float
    poll_until: float


class Timers:
    """`ring_due` calls `ring` for each object that is due, or `poll`. Thread-safe, and holds at most `size` timers."""

    def __init__(
        self,
        size: int,
        ring: Callable[[Ref], None],
        clock: Callable[[], float] = time.time,
        *,
        poll: Callable[[Ref], None] | None = None,
    ) -> None:
        self.dropped = 0
        self._size = size
        self._ring, self._poll = ring, poll or ring
        self._clock = clock
        self._lock = threading.Lock()
        self._timers: dict[Ref, _Timer] = {}

    @property
    def count(self) -> int:
        return len(self._timers)

    def set(self, ref: Ref, annotation: str | None, label: str = "") -> None:
        """For a time that has passed, the caller sends the first event itself."""
        try:
            due = parse_time(annotation).timestamp() if annotation else 0
        except BadValue:
            due = 0
        poll_until = float(label) if label.isascii() and label.isdecimal() else 0
        with self._lock:
            if (known := self._timers.get(ref)) is None or known[1:] != (due, poll_until):
                self._wind(ref, due, poll_until)

    def forget(self, kind: Kind, namespace: str) -> None:
        """An empty namespace means all of them."""
        with self._lock:
            for ref in list(self._timers):
                if ref.kind == kind and namespace in ("", ref.namespace):
                    del self._timers[ref]

    def ring_due(self) -> None:
        with self._lock:
            now = self._clock()
            for ref, timer in list(self._timers.items()):
                if timer.rings_at <= now:
                    (self._ring if now - LONG_PAST_SECONDS * 2 < timer.due <= now else self._poll)(ref)
                    self._wind(ref, timer.due, timer.poll_until)

    def _wind(self, ref: Ref, due: float, poll_until: float) -> None:
        now = self._clock()
        moments = [now + POLL_SECONDS] if now < poll_until else []
        if now - due <= LONG_PAST_SECONDS:
            moments.append(due if due > now else now + max(FIRST_REPEAT_SECONDS, now - due))
        if not moments:
            self._timers.pop(ref, None)
            return
        self._timers[ref] = _Timer(min(moments), due, poll_until)
        if self.count > self._size:
            # The namespace with the most timers loses its latest, so that no tenant can crowd out another's timers.
            [(fullest, _)] = Counter(each.namespace for each in self._timers).most_common(1)
            its_own = (pair for pair in self._timers.items() if pair[0].namespace == fullest)
            del self._timers[max(its_own, key=lambda pair: pair[1])[0]]
            self.dropped += 1
